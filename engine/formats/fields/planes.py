"""The index that every field reader returns: plane metadata with lazy decoders."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from engine.core.fields import decode_plane
from engine.core.grid import Grid
from engine.exceptions import EyewallError

_MIN_FILL_VALUE = 1e9  # larger values mark missing data
_PRESSURE_SAMPLE_SIZE = 16  # points per axis


class PlaneEntry(NamedTuple):
    """The metadata and lazy reader of one 2-D field in a file."""

    model: str
    cycle: pd.Timestamp | None  # None if the file has only valid times
    time: pd.Timestamp
    member: int
    variable: str
    rank: int  # of the variable's alias; the lowest is preferred
    grid: Grid
    file: str
    read: Callable[[], np.ndarray]  # (row, column) on `grid`, in the file's units
    factor: float = 1.0  # from the file's units to SI
    source_name: str = ""  # the variable's name and units in the file

    def decode(self, first_row: int) -> np.ndarray:
        """Decode at least the rows from `first_row` northwards, in SI units.

        The unit of pressure is inferred from its magnitude, because files often label hPa as Pa.

        Raises:
            EyewallError: If a pressure is implausible in both units.
        """
        plane, factor = decode_plane(self.read, first_row), self.factor
        if self.variable in ("msl", "sp"):
            row_stride, column_stride = (size // _PRESSURE_SAMPLE_SIZE + 1 for size in plane.shape)
            sample = plane[::row_stride, ::column_stride]
            valid_values = sample[(sample > 0) & (sample < _MIN_FILL_VALUE)]
            median = np.median(valid_values) if len(valid_values) else np.nan
            factor = 100 if 500 < median < 1200 else 1
            if median * factor < 50_000 or median * factor > 120_000:
                raise EyewallError(
                    f"Pressure in {self.file} reads {median:g}, which is neither Pa nor hPa."
                )
        return plane if factor == 1 else plane * np.float32(factor)


class FileIndex(NamedTuple):
    """The planes of one file."""

    entries: list[PlaneEntry]
    is_truncated: bool = False
    close: Callable[[], None] | None = None  # closes any handle that decoding leaves open
    unused_variables: tuple[str, ...] = ()  # the file's unsupported variables
