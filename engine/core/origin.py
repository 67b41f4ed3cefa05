"""The explicit provenance of a forecast, which is never inferred from labels or values."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, get_args

import pandas as pd

from engine.exceptions import EyewallError

OriginKind = Literal[
    "run",  # a model's fields, through all four stages
    "analysis",  # fields of the analysed atmosphere, which are not a forecast
    "guidance",  # a track that a model or an aid published
    "official",  # a warning centre's forecast
    "blend",  # combined from its parents
    "edited",  # edited by a forecaster
    "simulated",  # synthetic fields
]
FixKind = Literal[
    "observed",
    "corrected",  # a forecaster overrode the observed fix, giving a what-if forecast
    "typed",  # the storm's only fix was entered by the user
    "none",  # a disturbance with no fix yet, located by a model
]
EYEWALL = "Eyewall"
_SUFFIX_BY_KIND = {"guidance": "tracks", "analysis": "analyses"}


@dataclass(frozen=True)
class Origin:
    """The source and kind of a forecast.

    Attributes:
        model: The model's name.
        kind: "run", "analysis", "guidance", "official", "blend", "edited" or "simulated".
        cycle: The source's initial time. For an early aid, it precedes the forecast's cycle.
        fix: The kind of initial fix: "observed", "corrected", "typed" or "none".
        parents: The origins of the forecasts from which this one was derived.
        author: The forecaster who edited the forecast, or "Eyewall".

    Raises:
        EyewallError: If `kind` or `fix` is not one of those values.
    """

    model: str
    kind: OriginKind
    cycle: pd.Timestamp
    fix: FixKind = "observed"
    parents: tuple[Origin, ...] = ()
    author: str = EYEWALL

    def __post_init__(self) -> None:
        if self.kind not in get_args(OriginKind) or self.fix not in get_args(FixKind):
            raise EyewallError(
                f"Invalid origin with kind='{self.kind}' and fix='{self.fix}'; kind must be one of"
                f" {get_args(OriginKind)}, and fix one of {get_args(FixKind)}."
            )

    @property
    def is_what_if(self) -> bool:
        """Whether the fix was overridden and the forecast is not a forecaster's edit."""
        return self.fix == "corrected" and self.kind != "edited"

    @property
    def lineage(self) -> list[Origin]:
        """This origin, followed by all its ancestors, depth first."""
        return [self, *(ancestor for parent in self.parents for ancestor in parent.lineage)]

    def get_display_name(self, cycle: pd.Timestamp) -> str:
        """Return the model's name as it appears in outputs.

        Args:
            cycle: The forecast's cycle.

        Returns:
            `model`, with " early" appended if `cycle` is not the source's cycle.
        """
        return self.model if cycle == self.cycle else f"{self.model} early"


def make_unique_names(
    names_and_kinds: Iterable[tuple[str, OriginKind]],
) -> dict[tuple[str, OriginKind], str]:
    """Map each (name, kind) to a display name, adding a suffix where kinds share a name.

    For example, IFS guidance becomes "IFS tracks" if there is also an IFS run.
    """
    pairs = set(names_and_kinds)
    duplicates = {
        name
        for name, kind in pairs
        for other_name, other_kind in pairs
        if name == other_name and kind != other_kind
    }
    return {
        (name, kind): f"{name} {_SUFFIX_BY_KIND.get(kind, '')}".strip()
        if name in duplicates
        else name
        for name, kind in pairs
    }
