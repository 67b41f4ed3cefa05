"""Intermediate outputs of the centre refiner and the intensity network."""

from typing import NamedTuple

import numpy as np

from engine.core.track import Track


class NetworkDiagnostics(NamedTuple):
    """The networks' inputs and outputs at one lead.

    Maps are (row, column) on `lat` and `lon`. The regions tile the same patch at a lower
    resolution.
    """

    raw: Track
    centred: Track  # the refiner's centre, with the intensity of its region
    refined: Track  # the same after smoothing along the track
    lat: np.ndarray
    lon: np.ndarray
    pressure_hpa: np.ndarray
    prior: np.ndarray
    centre_density: np.ndarray
    entropy_nats: float
    region_wind_ms: np.ndarray
    region_pressure_hpa: np.ndarray
    selected_region: np.ndarray  # row and column
