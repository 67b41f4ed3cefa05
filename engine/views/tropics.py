"""The overview of the tropics: current storms, their forecasts, and genesis areas."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from engine.core.activity import is_invest
from engine.core.storm import Storm
from engine.core.track import Track
from engine.core.units import get_utc_now
from engine.forecasting.service import ForecastService
from engine.formats.tracks.fixes import is_reused_id
from engine.formats.tracks.identity import StormIndex
from engine.hazards.formation import FormationArea, find_formation_areas
from engine.model_registry import get_model_info
from engine.plotting.tropics import FormationOutlook, TropicsData
from engine.remote.cache import DownloadCache
from engine.remote.nhc_products import load_cached_outlook
from engine.views.error_logging import log_and_skip

MAX_RUN_AGE = pd.Timedelta(hours=30)


def load_tropics(service: ForecastService, download_cache: DownloadCache) -> TropicsData:
    """Load the overview from local and cached data, with no network request."""
    forecasts = {}
    for storm in (storms := service.current_storms):
        with log_and_skip(f"the forecast of {storm.id}"):
            forecasts[storm.id] = service.get_forecast(service.select_best_forecast(storm).request)
    key = "genesis", service.catalog.identity, get_utc_now().floor("h")
    return TropicsData(
        storms,
        forecasts,
        load_cached_outlook(download_cache),
        service.get_or_compute(key, partial(_compute_genesis_guidance, service)),
    )


def _compute_genesis_guidance(service: ForecastService) -> FormationOutlook | None:
    """Find genesis areas in the latest ensembles that track new lows, as ECMWF's do."""
    entries = [
        unmatched.entry
        for unmatched in service.catalog.unmatched_guidance
        if get_utc_now() - unmatched.entry.cycle < MAX_RUN_AGE
        and _has_genesis_tracks(unmatched.entry.origin.model)
    ]
    if not entries:
        return None
    cycle = max(entry.cycle for entry in entries)
    files = {file for entry in entries if entry.cycle == cycle for file in entry.files}
    members = [
        track
        for file in sorted(files)
        for track in service.read_guidance(Path(file))
        if track.cycle == cycle and _has_genesis_tracks(track.model)
    ]
    models = tuple(sorted({track.model for track in members}))
    member_count = len({(track.model, track.member) for track in members})
    return FormationOutlook(
        models, cycle, member_count, find_genesis_areas(members, service.current_storms)
    )


def _has_genesis_tracks(model: str) -> bool:
    return get_model_info(model).provider == "ECMWF" and model.endswith(" ENS")


def find_genesis_areas(members: Sequence[Track], storms: Sequence[Storm]) -> list[FormationArea]:
    """Return the genesis areas in one cycle's `members`, excluding the numbered `storms`."""
    index = StormIndex(storm for storm in storms if not is_invest(storm))
    existing = [
        track for track in members if not is_reused_id(track.storm) or index.find_by_track(track)
    ]
    return find_formation_areas(members, existing)
