"""Environmental diagnostics and formation outlooks issued by warning centres."""

from typing import NamedTuple

import numpy as np
import pandas as pd


class Environment(NamedTuple):
    """SHIPS diagnostics along a storm's forecast track. Missing values are NaN."""

    cycle: pd.Timestamp
    lead_h: np.ndarray
    shear_ms: np.ndarray  # between 850 and 200 hPa
    sst_c: np.ndarray
    humidity_pct: np.ndarray  # from 700 to 500 hPa


class OutlookArea(NamedTuple):
    """An area in NHC's tropical weather outlook, with its formation probabilities."""

    issued: pd.Timestamp
    name: str
    lat: np.ndarray  # the area's boundary, or the disturbance's position if it has no boundary
    lon: np.ndarray
    in_2_days: float
    in_7_days: float
