"""Gridded fields of a model run or a series of analyses, decoded lazily."""

import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from engine.core import limits
from engine.core.grid import Grid
from engine.core.units import format_cycle
from engine.exceptions import EyewallError

LEVELS_HPA = (850, 700, 500)
SURFACE_WIND = ("u10", "v10")
STEERING_WINDS = tuple(f"{name}{level}" for level in LEVELS_HPA for name in "uv")
UPPER_AIR = tuple(f"{name}{level}" for name in "ztuvwq" for level in LEVELS_HPA)
VARIABLES = ("msl", *SURFACE_WIND, "t2m", "d2m", "sp", "tcw", "tcwv", *UPPER_AIR)
RAIN = ("tp", "tp6")  # metres; tp is accumulated as in its file, and tp6 over the previous 6 h
UNNAMED_MODEL = "Unnamed model"

type Plane = np.ndarray | Callable[[], np.ndarray]


@dataclass(frozen=True)
class PartialDecoder:
    """A plane decoder that is faster when it may skip the rows south of a given row."""

    decode: Callable[[int], np.ndarray]

    def __call__(self) -> np.ndarray:
        """Decode every row."""
        return self.decode(0)


def decode_plane(plane: Plane, first_row: int = 0) -> np.ndarray:
    """Return the rows of `plane` from `first_row` northward. It may include earlier rows."""
    if isinstance(plane, PartialDecoder):
        return plane.decode(first_row)
    return plane if isinstance(plane, np.ndarray) else plane()


class PlaneKey(NamedTuple):
    """The variable, valid time and ensemble member that identify one plane."""

    variable: str
    time: pd.Timestamp
    member: int = 0


@dataclass(frozen=True, eq=False)
class Fields:
    """A model run, or a series of analyses, as two-dimensional planes on one grid.

    Only sea-level pressure (`msl`) is required.

    Attributes:
        model: The model's name.
        cycle: The initial time, in naive UTC.
        grid: The regular latitude-longitude grid of every plane.
        planes: Values by `PlaneKey`, in SI units. Each is an array of shape (row, column), or a
            function that decodes one. The variable names are those of `VARIABLES` and `RAIN`.
        analysis: Whether the planes are analyses, rather than a forecast.
        files: The source files.
        notes: Warnings that arose while the files were read.
        read_report: A description of which source field supplied each variable.
        identity: A cache key, which must change whenever the values may have changed.
        close: A function that closes any files that decoding has left open.

    Raises:
        EyewallError: If there is no `msl` plane, a variable is unknown, there are too many members,
            or an array's shape is not the grid's.
    """

    model: str
    cycle: pd.Timestamp
    grid: Grid
    planes: Mapping[PlaneKey, Plane]
    analysis: bool = False
    files: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    read_report: str = ""
    identity: str = field(default_factory=lambda: uuid.uuid4().hex)
    close: Callable[[], None] = lambda: None

    def __post_init__(self) -> None:
        if not self.times:
            raise EyewallError(f"{self.title} has no sea-level pressure field.")
        if unknown_variables := self.variables - {*VARIABLES, *RAIN}:
            raise EyewallError(
                f"Unknown variable '{min(unknown_variables)}';"
                f" expected one of {', '.join(VARIABLES)}."
            )
        limits.check_size_limit(len(self.members), limits.MAX_MEMBERS, f"members in {self.title}")
        shape = (self.grid.rows, self.grid.cols)
        if any(
            isinstance(plane, np.ndarray) and plane.shape != shape for plane in self.planes.values()
        ):
            raise EyewallError(f"Every plane of {self.title} must have the grid's shape, {shape}.")

    @cached_property
    def times(self) -> tuple[pd.Timestamp, ...]:
        """The sorted valid times, from `cycle` on, that have sea-level pressure."""
        return tuple(
            sorted(
                time
                for time in {key.time for key in self.planes if key[0] == "msl"}
                if time >= self.cycle
            )
        )

    @cached_property
    def members(self) -> tuple[int, ...]:
        """The sorted member numbers. A deterministic run has one."""
        return tuple(sorted({key.member for key in self.planes if key.variable == "msl"}))

    @cached_property
    def variables(self) -> frozenset[str]:
        """The variables that have at least one plane."""
        return frozenset(key.variable for key in self.planes)

    @property
    def title(self) -> str:
        """A phrase for messages, such as "the IFS run of 2022-09-25 00Z"."""
        return (
            f"the {self.model} {'analysis from' if self.analysis else 'run of'}"
            f" {format_cycle(self.cycle)}"
        )

    def has_variables(
        self, variables: tuple[str, ...], time: pd.Timestamp, member: int = 0
    ) -> bool:
        """Check that several planes are present.

        Args:
            variables: The variable names.
            time: The valid time.
            member: The member number.

        Returns:
            True if every variable has a plane for `time` and `member`.
        """
        return all((variable, time, member) in self.planes for variable in variables)

    def read_plane(self, key: PlaneKey) -> np.ndarray:
        """Decode one plane, then close any files that were opened.

        Args:
            key: A key of `planes`.

        Returns:
            The values, with shape (row, column).

        Raises:
            KeyError: If `key` is not in `planes`.
        """
        try:
            return decode_plane(self.planes[key])
        finally:
            self.close()

    def with_start_time(self, cycle: pd.Timestamp) -> Fields:
        """Treat a series of analyses as a run that starts at `cycle`.

        Args:
            cycle: The new initial time.

        Returns:
            Fields with the same planes, whose leads count from `cycle`.
        """
        return self if cycle == self.cycle else replace(self, cycle=cycle)
