"""Data for the case studies, and the tracks that a forecast's errors are compared with."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from engine.catalog.case_studies import CaseStudy
from engine.climatology.cliper import forecast_cliper
from engine.core.catalog_entry import CatalogEntry
from engine.core.forecast import Forecast
from engine.core.storm import Storm
from engine.core.track import Track
from engine.forecasting.service import ForecastService
from engine.products.formatting.units import Units
from engine.views.error_logging import log_and_skip
from engine.views.guidance import list_aids, load_uncorrected_aid

MAX_AIDS = 5
# Errors are averaged over the leads that all tracks share, so a short aid would truncate the
# comparison. An aid must cover this fraction of the forecast's length.
MIN_LENGTH_FRACTION = 0.6


def select_case_storms(case: CaseStudy, storms: Mapping[str, Storm]) -> dict[str, Storm]:
    """Return the storms of `case` that are in `storms`, by id."""
    storm_ids = (case_storm["id"] for case_storm in case.storms)
    return {storm_id: storms[storm_id] for storm_id in storm_ids if storm_id in storms}


def list_key_cycles(case: CaseStudy, storms: Mapping[str, Storm]) -> list[pd.Timestamp]:
    """Return the cycles of `case` at which any of `storms` is active."""
    return [
        cycle
        for cycle in case.cycles
        if any(storm.is_active_at(cycle) for storm in storms.values())
    ]


def list_cycle_entries(
    service: ForecastService, storm: Storm, cycle: pd.Timestamp
) -> dict[str, CatalogEntry]:
    """Return the entries of `storm` at `cycle` by model name, with the default model first."""
    return {
        name: entries[cycle]
        for name, entries in service.list_forecasts(storm).items()
        if cycle in entries
    }


def format_case_narrative(case: CaseStudy, storms: Mapping[str, Storm], units: Units) -> str:
    """Return `case.description` with each storm's peak wind filled in from its loaded track."""
    peak_winds = {
        case_storm["id"]: units.format_wind(
            np.fmax.reduce(storms[case_storm["id"]].track.to_one_minute_wind().wind_ms)
        )
        for case_storm in case.storms
        if case_storm["id"] in storms
    }
    return case.description.format_map(
        {case_storm["id"]: "its peak" for case_storm in case.storms} | peak_winds
    )


def collect_comparison_tracks(
    service: ForecastService, storm: Storm, forecast: Forecast
) -> list[Track]:
    """Return the tracks whose errors are plotted together.

    These are the first and last stages of `forecast`, up to `MAX_AIDS` of the cycle's default aids
    without correction, and CLIPER.
    """
    tracks, cycle = [forecast.best, forecast.first], forecast.cycle
    for aid in list_aids(service, storm, cycle):
        with log_and_skip(f"aid {aid.name}"):
            if aid.is_default and not aid.age_h and aid.request.origin != forecast.origin:
                track = load_uncorrected_aid(service, aid.request).first
                if track.lead_h[-1] >= MIN_LENGTH_FRACTION * forecast.hours:
                    tracks.append(track.with_labels(model=aid.name, stage=""))
    selected = [*list(dict.fromkeys(tracks))[: MAX_AIDS + 2], forecast_cliper(storm, cycle)]
    return list({track.label: track for track in selected}.values())
