"""Selection of the forecasts to score: one real forecast for each storm, model and cycle."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from engine.core.catalog_entry import CatalogEntry
from engine.core.forecast import Forecast
from engine.core.origin import make_unique_names
from engine.core.storm import Storm
from engine.core.track import Track


@dataclass(frozen=True)
class ScoringCandidate[Source: (Forecast, CatalogEntry)]:
    """One `stage` of a forecast, with the `name` it is scored under and the verifying `storm`."""

    source: Source
    storm: Storm
    name: str
    stage: str

    def get_track(self, forecast: Forecast) -> Track:
        """Return this stage's track from `forecast`, which is `source` once loaded."""
        return forecast.tracks[self.stage or "raw"].with_labels(model=self.name)


def select_scoring_candidates[Source: (Forecast, CatalogEntry)](
    pairs: Iterable[tuple[Source, Storm]],
) -> tuple[dict[str, list[ScoringCandidate[Source]]], list[str]]:
    """Return candidates by label, such as "IFS final", and a note for each kind of exclusion.

    Analyses and forecasts computed only for viewing are never scored. A what-if forecast is scored
    only if its model has no other forecast. Among reruns, the one with the highest precedence is
    selected.
    """
    scorable_pairs = [
        (source, storm) for source, storm in pairs if source.record is None or source.record.scored
    ]
    forecast_pairs = [
        (source, storm) for source, storm in scorable_pairs if source.origin.kind != "analysis"
    ]
    models_with_observed_fix = {
        source.origin.model for source, _ in forecast_pairs if not source.origin.is_what_if
    }
    eligible_pairs = [
        (source, storm)
        for source, storm in forecast_pairs
        if not source.origin.is_what_if or source.origin.model not in models_with_observed_fix
    ]
    names = make_unique_names(
        (source.origin.get_display_name(source.cycle), source.origin.kind)
        for source, _ in eligible_pairs
        if any(source.stages)
    )
    preferred: dict[tuple, ScoringCandidate[Source]] = {}
    for source, storm in eligible_pairs:
        name = source.origin.get_display_name(source.cycle)
        for stage in source.stages:
            candidate = ScoringCandidate(
                source, storm, names[name, source.origin.kind] if stage else name, stage
            )
            key = (candidate.name, stage, storm, source.cycle)
            if key not in preferred or source.precedence >= preferred[key].source.precedence:
                preferred[key] = candidate
    by_label = defaultdict(list)
    for candidate in preferred.values():
        by_label[f"{candidate.name} {candidate.stage}".strip()].append(candidate)
    notes = [
        f"Not scored: {count} from {reason}."
        for count, reason in (
            (
                len(scorable_pairs) - len(forecast_pairs),
                "analyses, which show what happened and are not forecasts",
            ),
            (len(forecast_pairs) - len(eligible_pairs), "a corrected fix, as a what-if"),
        )
        if count
    ]
    return dict(by_label), notes + build_hindsight_notes(preferred.values())


def build_hindsight_notes(candidates: Iterable[ScoringCandidate]) -> list[str]:
    """Return a note if any edited forecast among `candidates` was not published in real time."""
    late_count = sum(
        source.origin.kind == "edited"
        and source.record is not None
        and not source.record.is_real_time(source.cycle)
        for source in (candidate.source for candidate in candidates)
    )
    if not late_count:
        return []
    return [f"Published over a day after their cycle, perhaps with hindsight: {late_count}."]
