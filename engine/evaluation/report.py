"""The result of a verification: case errors and the scores derived from them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from engine.climatology.cliper import forecast_cliper_batch
from engine.core.storm import Storm
from engine.core.track import Track
from engine.evaluation.errors import compute_case_errors
from engine.evaluation.scores import (
    CASE_COLUMNS,
    compute_paired_differences,
    select_homogeneous_sample,
    summarise_errors,
)
from engine.exceptions import EyewallError
from engine.utils.arguments import validate_arguments


class Verification(NamedTuple):
    """Forecast errors against best tracks, as returned by `engine.verification`.

    Attributes:
        errors: A row for each model, storm, cycle and lead that verifies.
        baseline: The same for CLIPER from the same cycles, against which skill is measured.
    """

    errors: pd.DataFrame
    baseline: pd.DataFrame

    @classmethod
    def from_tracks(cls, pairs: Sequence[tuple[Track, Storm]]) -> Verification:
        """Verify each track in `pairs` against its storm's best track."""
        errors = compute_case_errors(pairs)
        cases = errors[["storm", "cycle"]].drop_duplicates()
        verified = set(zip(cases.storm, cases.cycle))
        cycles_by_storm: dict[Storm, dict[pd.Timestamp, None]] = defaultdict(dict)
        for track, storm in pairs:
            if (storm.id, track.base_time) in verified:
                cycles_by_storm[storm][track.base_time] = None
        baselines = (
            (baseline_track, storm)
            for storm, cycles in cycles_by_storm.items()
            for baseline_track in forecast_cliper_batch(storm, list(cycles))
        )
        return cls(errors, compute_case_errors(baselines))

    def select_models(self, models: Sequence[str] = (), homogeneous: bool = True) -> Verification:
        """Return the verification restricted to `models`.

        Args:
            models: Model labels, such as "IFS final". Empty selects all.
            homogeneous: Retain only the cases that all of the models forecast.

        Raises:
            EyewallError: If no case remains.
        """
        errors = self.errors[self.errors.model.isin(models)] if models else self.errors
        if errors.empty:
            raise EyewallError(
                "No forecast that was chosen verifies: its storm must have tropical fixes at its"
                " cycle and at a valid time."
            )
        selected = select_homogeneous_sample(errors) if homogeneous else errors
        if selected.empty:
            raise EyewallError(
                f"The {errors.model.nunique()} models share no case; choose fewer, or score each"
                " on all its own cases."
            )
        return self._replace(errors=selected)

    @validate_arguments
    def scores(self, by: Sequence[str] = ("lead",)) -> pd.DataFrame:
        """Summarise the errors. Skill is NaN for simulated runs.

        Args:
            by: Groupings, from "lead", "basin", "storm" and "strength".

        Returns:
            A row for each model and group: mean errors, biases, coverage, skill against CLIPER and
                95% intervals.

        Raises:
            EyewallError: If `by` names an unknown grouping.
        """
        table = summarise_errors(self.errors, by, self.baseline)
        simulated = table.model.isin(self.errors.model[self.errors.simulated.astype(bool)])
        table.loc[simulated, table.columns.str.endswith("skill_pct")] = float("nan")
        return table

    def cases(self) -> pd.DataFrame:
        """Return a row for each model, storm, cycle and lead. Errors are forecast minus truth."""
        rows = self.errors.drop(columns=["has_status"]).sort_values(["model", *CASE_COLUMNS])
        return rows.reset_index(drop=True)

    @validate_arguments
    def differences(self, against: str, by: Sequence[str] = ("lead",)) -> pd.DataFrame:
        """Compare each model's absolute errors with those of `against`, on shared cases.

        Args:
            against: The reference model's label, matched case-insensitively.
            by: Groupings, as for `scores`.

        Returns:
            A row for each other model and group: mean differences in track and wind error (negative
                is better) and their 95% intervals.

        Raises:
            EyewallError: If no other model shares a case with `against`, or `by` names an unknown
                grouping.
        """
        labels = {label.upper(): label for label in set(self.errors.model)}
        return compute_paired_differences(self.errors, labels.get(against.upper(), against), by)

    @property
    def notes(self) -> list[str]:
        """Caveats to show with the scores."""
        notes = []
        if unclassified := self.errors.storm[~self.errors.has_status.astype(bool)].nunique():
            notes.append(
                f"The truth has no stage for {unclassified} of the storms, so their every fix"
                " counts as tropical."
            )
        if self.errors.simulated.any():
            notes.append("Errors of simulated runs are a demonstration, and say nothing of skill.")
        return notes
