"""ECMWF open data: AIFS and IFS, including their historical path layouts."""

import json
from abc import abstractmethod

import pandas as pd

from engine.core.units import to_utc
from engine.formats.fields.variables import identify_variable
from engine.remote.http_client import ByteRange
from engine.remote.indexed_grib import IndexedService


class EcmwfService(IndexedService):
    """The base class for ECMWF's open-data models."""

    url_key = "ECMWF"
    delay_h = 5.0
    credit = (
        "Based on data and products of the European Centre for Medium-Range Weather Forecasts"
        " (ECMWF), modified by Eyewall. © ECMWF, www.ecmwf.int, under CC BY 4.0"
        " (creativecommons.org/licenses/by/4.0). ECMWF accepts no liability for any error or"
        " omission in the data, their availability, or any loss arising from their use."
    )

    @abstractmethod
    def get_directory(self, cycle: pd.Timestamp) -> str:
        """Return the path below the cycle's directory. Its last component is the stream."""

    def get_step_paths(self, cycle: pd.Timestamp, lead: int) -> list[tuple[str, str]]:
        """Return the step's single GRIB file and its index."""
        directory = self.get_directory(cycle)
        stream = directory.rpartition("/")[2]
        stem = f"{cycle:%Y%m%d/%H}z/{directory}/{cycle:%Y%m%d%H}0000-{lead}h-{stream}-fc"
        return [(f"{stem}.grib2", f"{stem}.index")]

    def parse_index(self, index_text: str) -> dict[str, ByteRange]:
        """Parse an index in JSON Lines, with one object for each GRIB message."""
        byte_ranges: dict[str, ByteRange] = {}
        for row in map(json.loads, filter(str.strip, index_text.splitlines())):
            level = int(row["levelist"]) if row["levtype"] == "pl" else None
            if row["levtype"] in ("sfc", "pl") and (
                variable := identify_variable(row["param"], level)
            ):
                byte_ranges[variable[0]] = int(row["_offset"]), int(row["_length"])
        return byte_ranges


class AifsService(EcmwfService):
    """AIFS, ECMWF's machine-learned model."""

    name, title, first_cycle = "aifs", "AIFS", to_utc("2024-04-01")
    model = title

    def get_directory(self, cycle: pd.Timestamp) -> str:
        """Return the directory, which changed when AIFS became operational in February 2025."""
        if cycle < to_utc("2025-02-24T06"):
            return "aifs/0p25/oper"
        if cycle < to_utc("2025-02-25T06"):
            return "aifs-single/0p25/experimental/oper"
        return "aifs-single/0p25/oper"


class IfsService(EcmwfService):
    """IFS, ECMWF's physical model."""

    name, title, first_cycle = "ifs", "IFS", to_utc("2023-01-18")
    model = title

    def get_directory(self, cycle: pd.Timestamp) -> str:
        """Return the directory for the resolution and stream that were in use at `cycle`."""
        stream = "scda" if cycle.hour % 12 and cycle < to_utc("2026-05-12T06") else "oper"
        if cycle >= to_utc("2024-02-28T06"):
            return f"ifs/0p25/{stream}"
        return f"0p25/{stream}" if cycle >= to_utc("2024-02-01") else f"0p4-beta/{stream}"
