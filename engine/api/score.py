"""The `score` and `verification` functions: errors of forecasts against best tracks."""

import logging
from collections.abc import Sequence
from itertools import compress

import pandas as pd

from engine.blending.consensus import compute_consensus
from engine.blending.early import make_early_aid
from engine.catalog.file_contents import ParsedFileCache
from engine.core.units import TimeLike
from engine.evaluation.eligibility import select_scoring_candidates
from engine.evaluation.report import Verification
from engine.evaluation.scores import select_comparable_models
from engine.evaluation.selection import CaseFilter
from engine.exceptions import EyewallError
from engine.forecasting.guidance import (
    GuidanceInput,
    StormsInput,
    check_aid_names,
    find_consensus_groups,
    match_guidance,
)
from engine.forecasting.request import ForecastRequest
from engine.formats.tracks.aids import MatchedForecast
from engine.model_registry import CLIPER, CONSENSUS

log = logging.getLogger("eyewall")
# With more models, as in a full a-deck, the sparse ones would empty the homogeneous sample.
MAX_UNFILTERED_MODELS = 6


def score(
    forecasts: GuidanceInput,
    tracks: StormsInput,
    *,
    by: Sequence[str] = ("lead",),
    models: Sequence[str] = (),
    seasons: Sequence[int] = (),
    basins: Sequence[str] = (),
    start: TimeLike | None = None,
    end: TimeLike | None = None,
    homogeneous: bool = True,
    early_h: float = 0,
    consensus_of: Sequence[str] = (),
) -> pd.DataFrame:
    """Score forecasts against best tracks, by NHC's verification rules.

    Args:
        forecasts: Paths of guidance or of Eyewall's outputs, forecasts, or tracks.
        tracks: Paths of best tracks, or storms from `read_storms`.
        by: The groups: any of `"lead"`, `"basin"`, `"storm"` and `"strength"`.
        models: Score only these models. `"CLIPER"` adds the baseline.
        seasons: Score only these seasons.
        basins: Score only these of `NA`, `EP`, `WP`, `NI`, `SI` and `SP`.
        start: The first cycle, in UTC.
        end: The last cycle, in UTC. A date string includes its whole day.
        homogeneous: Score only the cases that all the models share.
        early_h: Shift each run this many hours later, onto the fix, as an early aid.
        consensus_of: Also score the mean of these aids.

    Returns:
        A row for each model and group, with its mean errors, biases, skill and sample size.

    Raises:
        EyewallError: If an input cannot be read, a model is unknown, or no case is left to score.
    """
    return verification(
        forecasts,
        tracks,
        models=models,
        seasons=seasons,
        basins=basins,
        start=start,
        end=end,
        homogeneous=homogeneous,
        early_h=early_h,
        consensus_of=consensus_of,
    ).scores(by)


def verification(
    forecasts: GuidanceInput,
    tracks: StormsInput,
    *,
    models: Sequence[str] = (),
    seasons: Sequence[int] = (),
    basins: Sequence[str] = (),
    start: TimeLike | None = None,
    end: TimeLike | None = None,
    homogeneous: bool = True,
    early_h: float = 0,
    consensus_of: Sequence[str] = (),
) -> Verification:
    """Compute the errors of forecasts against best tracks, case by case.

    Args:
        forecasts: Paths of guidance or of Eyewall's outputs, forecasts, or tracks.
        tracks: Paths of best tracks, or storms from `read_storms`.
        models: Score only these models. `"CLIPER"` adds the baseline.
        seasons: Score only these seasons.
        basins: Score only these of `NA`, `EP`, `WP`, `NI`, `SI` and `SP`.
        start: The first cycle, in UTC.
        end: The last cycle, in UTC. A date string includes its whole day.
        homogeneous: Score only the cases that all the models share.
        early_h: Shift each run this many hours later, onto the fix, as an early aid.
        consensus_of: Also score the mean of these aids.

    Returns:
        The sample, whose `scores(by)`, `cases()` and `differences(against, by)` return tables.

    Raises:
        EyewallError: If an input cannot be read, a model is unknown, or no case is left to score.
    """
    requested_models = {name.upper() for name in models}
    pairs = _add_derived_forecasts(
        match_guidance(forecasts, tracks), early_h, consensus_of, CLIPER in requested_models
    )
    by_label, notes = select_scoring_candidates(pairs)
    if notes and not by_label:
        raise EyewallError(f"There is no forecast to score. {' '.join(notes)}")
    names = {
        label: {name.upper() for name in (label, first.name, first.source.origin.model)}
        for label, (first, *_) in by_label.items()
    }
    check_aid_names(models, set().union(*names.values()), by_label)
    selected_models = requested_models | ({CONSENSUS.upper()} if consensus_of else set())
    candidates = [
        candidate
        for label, group in by_label.items()
        if not requested_models or selected_models & names[label]
        for candidate in group
    ]
    is_selected = CaseFilter(seasons, basins, start, end).match_cases(
        [(candidate.storm, candidate.source.cycle) for candidate in candidates]
    )
    unfiltered = Verification.from_tracks(
        [
            (candidate.get_track(candidate.source), candidate.storm)
            for candidate in compress(candidates, is_selected)
        ]
    )
    compared_models = []
    if homogeneous and not models and unfiltered.errors.model.nunique() > MAX_UNFILTERED_MODELS:
        compared_models = select_comparable_models(unfiltered.errors)
        if excluded_models := sorted(set(unfiltered.errors.model) - set(compared_models)):
            log.warning(
                "Too few shared cases to compare: %s. --model or --all-cases scores them.",
                ", ".join(excluded_models),
            )
    sample = unfiltered.select_models(compared_models, homogeneous)
    for note in (*notes, *sample.notes):
        log.warning("%s", note)
    return sample


def _add_derived_forecasts(
    pairs: list[MatchedForecast], early_h: float, consensus_of: Sequence[str], with_cliper: bool
) -> list[MatchedForecast]:
    """Return `pairs`, shifted by `early_h`, plus any consensus and CLIPER. None is corrected."""
    if early_h:
        late_pairs, pairs = pairs, []
        for forecast, storm in late_pairs:
            cycle = forecast.cycle + pd.Timedelta(hours=early_h)
            try:
                pairs.append((make_early_aid(forecast, storm, cycle), storm))
            except EyewallError as error:  # expected at the end of every storm
                log.debug("No early aid of %s at %s: %s", forecast.model, cycle, error)
    derived = []
    for indices in find_consensus_groups(pairs, consensus_of) if consensus_of else ():
        members, storm = [pairs[index][0] for index in indices], pairs[indices[0]][1]
        try:
            derived.append((compute_consensus(members), storm))
        except EyewallError as error:
            log.debug("No consensus for %s at %s: %s", storm.id, members[0].cycle, error)
    if with_cliper:
        for storm, cycle in dict.fromkeys((storm, forecast.cycle) for forecast, storm in pairs):
            if storm.has_fix_for(cycle):
                request = ForecastRequest.from_cliper(storm, cycle)
                derived.append((request.open_tracks(ParsedFileCache().read_guidance), storm))
    return pairs + derived
