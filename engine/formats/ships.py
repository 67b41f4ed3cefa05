"""Reader for NHC's SHIPS text: shear, sea surface temperature and humidity along a track."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from engine.core.environment import Environment
from engine.core.units import KNOT_MS, to_utc
from engine.exceptions import EyewallError
from engine.formats.files import read_text

_CYCLE_PATTERN = re.compile(r"(\d\d)/(\d\d)/(\d\d) +(\d\d) UTC")
_ROW_LABELS = ("TIME (HR)", "SHEAR (KT)", "SST (C)", "700-500 MB RH")


def read_ships(path: Path) -> Environment:
    """Read the first table of a SHIPS file. Cells marked N/A become NaN.

    Raises:
        EyewallError: If the cycle or a required row is missing or truncated.
    """
    text = read_text(path)
    rows = [re.search(rf"^ *{re.escape(name)}(.+)", text, re.MULTILINE) for name in _ROW_LABELS]
    cells = [row[1].split() for row in rows if row]
    if not (date := _CYCLE_PATTERN.search(text)) or None in rows or len(set(map(len, cells))) > 1:
        raise EyewallError(f"{path} is not a SHIPS text file, or is cut short.")
    lead_h, shear_kt, sst_c, humidity_pct = (
        np.asarray(pd.to_numeric(row, errors="coerce"), float) for row in cells
    )
    month, day, year, hour = date.groups()
    return Environment(
        to_utc(f"20{year}{month}{day}{hour}"), lead_h, shear_kt * KNOT_MS, sst_c, humidity_pct
    )
