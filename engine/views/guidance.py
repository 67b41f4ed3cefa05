"""The guidance of one cycle: its groups, line styles, default selection and errors."""

import logging
from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import pandas as pd

from engine.blending.early import make_early_aid
from engine.catalog.availability import AvailableForecasts, EntriesByCycle
from engine.catalog.track_entries import GeneratedEntry
from engine.core.catalog_entry import CatalogEntry
from engine.core.forecast import FULL_LENGTH_H, Forecast
from engine.core.storm import Storm
from engine.core.units import format_cycle
from engine.evaluation.errors import compute_case_errors
from engine.evaluation.scores import compare_with_median_model
from engine.forecasting.request import ForecastRequest
from engine.forecasting.service import ForecastService
from engine.model_registry import DUTY_FORECAST, get_model_info, is_registered
from engine.plotting.map_data import TrackLine
from engine.plotting.style import Dash, get_line_style
from engine.views.error_logging import log_and_skip

MAX_RUN_AGE_H = 12  # maximum age of a run that is used as an early aid
# The groups in display order, with the number of aids of each that are visible by default.
DEFAULT_COUNT_BY_GROUP = {
    "Official": 3,
    "Consensus": 1,
    "Models": 6,
    "Ensembles": 3,
    "Statistical": 1,
    "Other": 0,
    "Simple": 0,
    "Climatology": 0,
}
MIN_DEFAULT_AIDS = 4  # a smaller default selection is filled up from any group
DEFAULT_ENSEMBLE_COUNT = 2  # ensembles whose members are visible by default


class Aid(NamedTuple):
    """One aid of a storm at one cycle. `colour` and `dash` are the same at every cycle."""

    name: str
    group: str
    colour: str
    dash: Dash
    request: ForecastRequest
    is_default: bool

    @property
    def age_h(self) -> float:
        """The age of the run at the requested cycle. It is positive for an early aid."""
        return (self.request.cycle - self.request.source.cycle) / pd.Timedelta(hours=1)

    @property
    def description(self) -> str:
        """The cycle of the run, and its age if it is an early aid."""
        text = f"The run of {format_cycle(self.request.source.cycle)}"
        return f"{text}, {self.age_h:g} h old, shifted onto the fix" if self.age_h else text


def list_aids(service: ForecastService, storm: Storm, cycle: pd.Timestamp) -> list[Aid]:
    """Return the aids of `storm` at `cycle`, sorted by group and then by typical track error.

    At most one product of each model has `is_default` set.
    """
    available = _filter_guidance(service.list_forecasts(storm))
    models = {name: next(iter(cycles.values())).origin.model for name, cycles in available.items()}
    ranked_names = sorted(available, key=lambda name: _get_sort_key(models[name]))
    runs = {name: run for name in ranked_names if (run := _find_latest_run(available[name], cycle))}
    default_names = _select_default_aids(
        {name: models[name] for name in sorted(runs, key=lambda name: runs[name].cycle != cycle)},
        ranked_names,
    )
    # Styles are assigned from all cycles' aids, so that they do not depend on `cycle`.
    priority_names = _select_default_aids(
        {name: models[name] for name in ranked_names}, ranked_names
    )
    line_styles = {
        name: get_line_style(index)
        for index, name in enumerate(
            sorted(ranked_names, key=lambda name: name not in priority_names)
        )
    }
    return [
        Aid(
            name,
            _get_group(models[name]),
            *line_styles[name],
            ForecastRequest(storm, run, target_cycle=cycle),
            name in default_names,
        )
        for name, run in runs.items()
    ]


def _filter_guidance(available: AvailableForecasts) -> AvailableForecasts:
    """Return the runs, aids and official forecasts that are real and need no download."""

    def is_guidance(entry: CatalogEntry) -> bool:
        is_real = (
            entry.origin.kind in ("run", "guidance", "official")
            and entry.origin.cycle == entry.cycle
        )
        return is_real and not isinstance(entry, GeneratedEntry) and entry.is_local

    filtered = {
        name: {cycle: entry for cycle, entry in cycles.items() if is_guidance(entry)}
        for name, cycles in available.items()
        if name != DUTY_FORECAST
    }
    return {name: cycles for name, cycles in filtered.items() if cycles}


def _find_latest_run(entries: EntriesByCycle, cycle: pd.Timestamp) -> CatalogEntry | None:
    """Return the latest run, at most `MAX_RUN_AGE_H` old, that extends beyond `cycle`."""
    earliest_cycle = cycle - pd.Timedelta(hours=MAX_RUN_AGE_H)
    run_cycles = [
        run_cycle
        for run_cycle, entry in entries.items()
        if earliest_cycle <= run_cycle <= cycle < entry.last_valid_time
    ]
    return entries[max(run_cycles)] if run_cycles else None


def _get_group(model: str) -> str:
    """Return the key of `DEFAULT_COUNT_BY_GROUP` to which `model` belongs."""
    model_info = get_model_info(model)
    if not is_registered(model):
        return "Other"
    if model_info.role == "model":
        return "Ensembles" if model_info.atcf_members else "Models"
    return model_info.role.capitalize()


def _get_sort_key(model: str) -> tuple:
    model_info = get_model_info(model)
    ids = [model_info.model, *model_info.aids.split()]
    id_index = ids.index(model) if model in ids else len(ids)
    return (
        list(DEFAULT_COUNT_BY_GROUP).index(_get_group(model)),
        model_info.track_km,
        model_info.model,
        id_index,
        model,
    )


def _select_default_aids(models: dict[str, str], ranked_names: Sequence[str]) -> set[str]:
    """Return the names of the aids that are visible by default.

    `models` maps aid names to model ids. The first product of each model is a candidate, and each
    group contributes its first candidates in `ranked_names`.
    """
    name_by_model = {get_model_info(model).model: name for name, model in reversed(models.items())}
    names = [name for name in ranked_names if name in name_by_model.values()]
    counts: Counter[str] = Counter()
    default_names = set()
    for name in names:
        counts[group := _get_group(models[name])] += 1
        if counts[group] <= DEFAULT_COUNT_BY_GROUP[group]:
            default_names.add(name)
    others = [name for name in names if name not in default_names]
    return default_names | set(others[: max(MIN_DEFAULT_AIDS - len(default_names), 0)])


def load_uncorrected_aid(service: ForecastService, request: ForecastRequest) -> Forecast:
    """Load an aid as its file has it, or a run's forecast, truncated to `FULL_LENGTH_H`.

    A run from an earlier cycle is shifted onto the fix at `request.cycle`.
    """
    if request.reads_fields:
        aid = service.get_forecast(request._replace(target_cycle=None))
    else:
        aid = service.open_tracks(request)
    if aid.cycle != request.cycle:
        aid = make_early_aid(aid, request.get_storm_at_cycle(), request.cycle)
    return aid.truncate_to_lead(FULL_LENGTH_H)


def has_members(service: ForecastService, aid: Aid) -> bool:
    """Return whether `aid` is an ensemble, or False if it cannot be opened."""
    with log_and_skip(f"aid {aid.name}"):
        if aid.request.reads_fields:
            fields = service.get_fields(aid.request)
            return fields is not None and len(fields.members) > 1
        return bool(service.open_tracks(aid.request).members)
    return False


def select_ensembles(service: ForecastService, aids: Sequence[Aid]) -> list[Aid]:
    """Return the ensembles in `aids`, with `is_default` on the first `DEFAULT_ENSEMBLE_COUNT`."""
    ensembles = [aid for aid in aids if has_members(service, aid)]
    return [
        aid._replace(is_default=index < DEFAULT_ENSEMBLE_COUNT)
        for index, aid in enumerate(ensembles)
    ]


def align_initial_fix(aids: Sequence[Aid], forecast: Forecast) -> list[Aid]:
    """Return `aids` with requests that start from the corrected fix of `forecast`, if any."""
    fix = forecast.storm.track[-1:] if forecast.origin.is_what_if else None
    return [aid._replace(request=aid.request._replace(fix=fix)) for aid in aids]


def make_track_line(
    forecast: Forecast,
    name: str,
    colour: str,
    dash: Dash,
    corrected: bool,
    include_members: bool = False,
) -> TrackLine:
    """Return a line of the last stage of `forecast` if `corrected`, or else of its first."""
    member_tracks = forecast.members if corrected else next(iter(forecast.ensemble.values()), ())
    return TrackLine(
        name,
        colour,
        dash,
        forecast.best if corrected else forecast.first,
        member_tracks if include_members else (),
    )


def load_track_lines(
    service: ForecastService,
    aids: Sequence[Aid],
    corrected: bool = False,
    include_members: bool = False,
) -> list[TrackLine]:
    """Return a line for each of `aids`, omitting those that cannot be opened."""
    lines = []
    for aid in aids:
        with log_and_skip(f"aid {aid.name}"):
            forecast = (
                service.get_forecast(aid.request)
                if corrected
                else load_uncorrected_aid(service, aid.request)
            )
            lines.append(
                make_track_line(
                    forecast, aid.name, aid.colour, aid.dash, corrected, include_members
                )
            )
    return lines


def rank_aids(service: ForecastService, storm: Storm, cycle: pd.Timestamp) -> pd.DataFrame:
    """Rank the uncorrected aids of `storm` by their errors at valid times up to `cycle`."""
    errors = service.get_or_compute(
        ("aids' errors", storm, service.catalog.identity),
        partial(_compute_aid_errors, service, storm),
    )
    valid_time = pd.to_datetime(errors.cycle) + pd.to_timedelta(errors.lead_h, "h")
    return compare_with_median_model(
        errors[(valid_time <= cycle) & errors.lead_h.between(1, FULL_LENGTH_H)]
    )


def _compute_aid_errors(service: ForecastService, storm: Storm) -> pd.DataFrame:
    pairs = []
    for name, cycles in _filter_guidance(service.list_forecasts(storm)).items():
        for entry in cycles.values():
            if not entry.has_stored_tracks:
                continue
            with log_and_skip(f"{name} of {entry.cycle} in the ranking", logging.WARNING):
                track = service.open_tracks(ForecastRequest(storm, entry)).first
                pairs.append((track.with_labels(model=name, stage=""), storm))
    return compute_case_errors(pairs)
