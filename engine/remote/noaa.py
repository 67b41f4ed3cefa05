"""NOAA's GFS and AIGFS."""

from itertools import pairwise

import pandas as pd

from engine.core.fields import LEVELS_HPA
from engine.core.units import to_utc
from engine.remote.http_client import ByteRange
from engine.remote.indexed_grib import IndexedService

_UPPER_AIR_VARIABLES = {"HGT": "z", "TMP": "t", "UGRD": "u", "VGRD": "v", "VVEL": "w", "SPFH": "q"}
_VARIABLE_NAMES = {
    ("PRMSL", "mean sea level"): "msl",
    ("UGRD", "10 m above ground"): "u10",
    ("VGRD", "10 m above ground"): "v10",
    ("TMP", "2 m above ground"): "t2m",
    ("DPT", "2 m above ground"): "d2m",
    ("PRES", "surface"): "sp",
    ("PWAT", "entire atmosphere (considered as a single layer)"): "tcwv",
    **{
        (code, f"{level} mb"): f"{name}{level}"
        for code, name in _UPPER_AIR_VARIABLES.items()
        for level in LEVELS_HPA
    },
}


class NoaaService(IndexedService):
    """The base class for NOAA's models."""

    credit = (
        "Data from NOAA's National Centers for Environmental Prediction, modified by Eyewall and"
        " not endorsed by NOAA."
    )

    def parse_index(self, index_text: str) -> dict[str, ByteRange]:
        """Parse a wgrib2 inventory. It lists only offsets, so the last message has no length."""
        rows = [line.split(":") for line in index_text.splitlines() if line.strip()]
        offsets = sorted({int(row[1]) for row in rows})
        lengths = {start: end - start for start, end in pairwise(offsets)}
        return {
            _VARIABLE_NAMES[row[3], row[4]]: (int(row[1]), lengths.get(int(row[1])))
            for row in rows
            if (row[3], row[4]) in _VARIABLE_NAMES
        }


class GfsService(NoaaService):
    """GFS, NOAA's physical model."""

    name, title, url_key, first_cycle = "gfs", "GFS", "GFS", to_utc("2021-01-01")
    model = title

    def get_step_paths(self, cycle: pd.Timestamp, lead: int) -> list[tuple[str, str]]:
        """Return the step's single GRIB file and its index."""
        atmos = "atmos/" if cycle >= to_utc("2021-03-22T12") else ""
        path = f"gfs.{cycle:%Y%m%d/%H}/{atmos}gfs.t{cycle:%H}z.pgrb2.0p25.f{lead:03d}"
        return [(path, f"{path}.idx")]


class AigfsService(NoaaService):
    """AIGFS, NOAA's machine-learned model."""

    name, title, url_key, first_cycle = "aigfs", "AIGFS", "AIGFS", to_utc("2025-12-17")
    model = title
    fetches_steering_winds = False  # NOMADS allows 120 requests a minute

    def get_step_paths(self, cycle: pd.Timestamp, lead: int) -> list[tuple[str, str]]:
        """Return the step's surface and pressure-level GRIB files and their indexes."""
        directory = f"aigfs.{cycle:%Y%m%d/%H}/model/atmos/grib2"
        paths = [
            f"{directory}/aigfs.t{cycle:%H}z.{kind}.f{lead:03d}.grib2" for kind in ("sfc", "pres")
        ]
        return [(path, f"{path}.idx") for path in paths]
