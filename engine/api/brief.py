"""The `brief` function: briefings as image, animation or HTML files."""

import logging
import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from engine.api.blend import blend
from engine.api.correct import correct
from engine.catalog.availability import select_default_cycle
from engine.catalog.track_entries import GeneratedEntry
from engine.config import Settings, load_settings
from engine.core.catalog_entry import CatalogEntry
from engine.core.forecast import Forecast
from engine.core.storm import Storm, find_storms_by_name
from engine.core.units import TimeLike, format_cycle, to_utc
from engine.exceptions import EyewallError
from engine.forecasting.guidance import GuidanceInput, StormsInput, match_guidance
from engine.forecasting.request import ForecastRequest
from engine.forecasting.selection import ForecastSelection, get_truth_after
from engine.forecasting.service import ForecastService
from engine.formats.exports.write import check_suffix
from engine.formats.files import Paths, resolve_paths
from engine.geography import towns
from engine.geography.towns import Place
from engine.model_registry import BLEND
from engine.plotting.briefing import Briefing, MapStyle
from engine.plotting.map_data import MapData
from engine.plotting.style import get_palette
from engine.products.formatting.units import Units
from engine.remote.http_client import ServiceError
from engine.remote.registry import list_forecast_credits, list_track_credits
from engine.remote.storm_names import find_archived_storms
from engine.storage.forecasts import ForecastStore
from engine.utils.paths import write_bytes_atomic
from engine.views.map_view import collect_map_data

log = logging.getLogger("eyewall")
FORMATS = {
    ".png": "PNG",
    ".pdf": "PDF",
    ".svg": "SVG",
    ".gif": "Animation",
    ".html": "Offline page",
}
DEFAULT_STYLE = MapStyle()


def build_briefing(
    map_data: MapData,
    dark: bool,
    units: Units,
    style: MapStyle = DEFAULT_STYLE,
    animated: bool = False,
) -> Briefing:
    """Return the briefing of `map_data`, with the credits for all of its data sources."""
    aid_credits = list_track_credits(*(aid.track for aid in map_data.aids))
    credits = [
        *list_forecast_credits(map_data.hazards.forecast, *map_data.references),
        *aid_credits,
        towns.CREDIT,
    ]
    return Briefing.from_map_data(
        map_data, list(dict.fromkeys(credits)), get_palette(dark), units, style, animated
    )


def render_briefing(
    map_data: MapData, suffix: str, dark: bool, units: Units, style: MapStyle = DEFAULT_STYLE
) -> bytes:
    """Return the contents of a briefing file in the format that `suffix` names."""
    briefing = build_briefing(map_data, dark, units, style, animated=suffix in (".gif", ".html"))
    if suffix == ".html":
        return briefing.to_page_html().encode()
    from engine.plotting import briefing_figure

    return (
        briefing_figure.render_animation(briefing)
        if suffix == ".gif"
        else briefing_figure.render_image(briefing, suffix[1:])
    )


def brief(
    forecast: Forecast,
    path: str | os.PathLike[str],
    units: str = "",
    dark: bool = False,
    device: str = "auto",
    places: Sequence[Place | str] = (),
    *,
    layers: Collection[str] = DEFAULT_STYLE.layers,
    shading: str = DEFAULT_STYLE.shading,
    extent: Sequence[float] | None = None,
    truth: Storm | bool = False,
    data: Paths = (),
) -> None:
    """Write a forecast's briefing: its map, headline figures and key messages.

    Args:
        forecast: A calibrated forecast.
        path: A `.png`, `.pdf`, `.svg`, `.gif` (animated) or `.html` (self-contained) file.
        units: Display units, as for `--units`: `"mph,nmi"`.
        dark: Use the dark theme.
        device: `"auto"`, `"cpu"`, `"cuda"`, `"cuda:1"` or `"mps"`.
        places: Town names, `"LAT,LON"` strings or `Place` objects to mark and report on.
        layers: Any of `observed`, `cone`, `radii`, `raw`, `fields`, `members`, `official`, `aids`,
            `earlier` and `neighbours`.
        shading: One of `none`, `density`, `strike`, `34`, `50`, `64`, `earliest`, `likeliest` and
            `rain`.
        extent: West, east, south and north, in degrees. By default the map fits the forecast.
        truth: The complete storm, to draw its verifying track, or True to find it in `data`.
        data: Paths from which to draw other aids, cycles and storms, and the run's fields.

    Raises:
        EyewallError: If an option is invalid, `data` has nothing for a requested layer, or the
            file cannot be written.
    """
    suffix, style = check_suffix(Path(path), tuple(FORMATS)), MapStyle(layers, shading, extent)
    settings = load_settings()
    display_units = Units.from_spec(settings.units, units)
    map_data = build_map_data(settings, forecast, style, truth, places, data, device)
    write_bytes_atomic(Path(path), render_briefing(map_data, suffix, dark, display_units, style))


def build_map_data(
    settings: Settings,
    forecast: Forecast,
    style: MapStyle,
    truth: Storm | bool = False,
    places: Sequence[Place | str] = (),
    data: Paths = (),
    device: str = "auto",
) -> MapData:
    """Return the map data for `forecast`, with the context for `style` read from `data`.

    Raise `EyewallError` if `data` has nothing for a layer, the shading or `truth`.
    """
    from engine.hazards.hazards import Hazards

    map_data, storm = MapData(hazards := Hazards(forecast, device)), truth
    if data or truth is True:
        service = ForecastService.from_settings(settings, resolve_paths(data))
        view = _find_view(service, forecast)
        map_data = replace(
            collect_map_data(service, view, forecast, [*style.layers, style.shading]),
            hazards=hazards,
        )
        storm = view.storm if truth is True else truth
    verifying_track = get_truth_after(storm, forecast.cycle) if isinstance(storm, Storm) else None
    if truth and not verifying_track:
        raise EyewallError(
            f"The tracks given have no fix after {format_cycle(forecast.cycle)} to draw."
        )
    layer_data = {
        "fields": map_data.fields,
        "rain": map_data.rain,
        "aids": map_data.aids,
        "earlier": map_data.earlier_forecasts,
    }
    if missing_layers := [
        name for name in (*style.layers, style.shading) if not layer_data.get(name, True)
    ]:
        raise EyewallError(
            f"The files given have nothing to draw as '{missing_layers[0]}' for this forecast."
        )
    return replace(
        map_data, truth=verifying_track, places=[hazards.at(place).place for place in places]
    )


def _find_view(service: ForecastService, forecast: Forecast) -> ForecastSelection:
    """Return `forecast`'s selection in the catalog, or an unnamed one if it is not listed."""
    origin, storm = forecast.origin, forecast.storm
    try:
        storm = service.get_storm(storm.id, [forecast.cycle])
    except EyewallError as error:
        log.debug("Using the forecast's own record of storm %s: %s", storm.id, error)
    for name, cycles in service.list_forecasts(storm).items():
        if (entry := cycles.get(origin.cycle)) and (entry.origin.model, entry.origin.kind) == (
            origin.model,
            origin.kind,
        ):
            return ForecastSelection(
                name, ForecastRequest(storm, entry, target_cycle=forecast.cycle)
            )
    return ForecastSelection("", ForecastRequest(storm, GeneratedEntry(origin, forecast.cycle)))


def get_local_forecast(
    settings: Settings, query: str, tracks: Sequence[Path], cycle: TimeLike | None
) -> Forecast:
    """Return a storm's latest saved forecast, or else the best that needs no download."""
    service = ForecastService.from_settings(settings, resolve_paths(tracks))
    start = None if cycle is None else to_utc(cycle)
    try:
        if not find_storms_by_name(service.storms.values(), query):
            find_archived_storms(settings, query)
        storm = service.get_storm(query, [start] if start else [])
    except EyewallError as error:
        load_errors = ForecastStore(settings.data_directory).list_load_errors()
        sentences = [str(error), *load_errors[:3]]
        if isinstance(error, ServiceError):
            sentences.insert(0, f"No storm at hand is called '{query}'.")
        raise EyewallError(" ".join(sentences)) from error
    available = [
        cycles
        for cycles in service.list_forecasts(storm).values()
        if start is None or start in cycles
    ]
    entries = (
        entry for cycles in available for entry in cycles.values() if start in (None, entry.cycle)
    )
    if saved_entries := [entry for entry in entries if entry.is_saved]:
        newest = max(saved_entries, key=_get_saved_sort_key)
        request = ForecastRequest(storm, newest)
        return service.get_forecast(request if start else request.shift_to_latest_fix())
    if not available:
        cycle_label = format_cycle(start or storm.track.start)
        raise EyewallError(
            f"{storm.title} has no forecast at {cycle_label}; give a run with --fields or --model."
        )
    request = ForecastRequest(
        storm, available[0][start or select_default_cycle(storm, available[0])]
    )
    return service.get_forecast(request if start else request.shift_to_latest_fix())


def _get_saved_sort_key(entry: CatalogEntry) -> tuple:
    """Rank saved entries by cycle and, within a cycle, by latest publication. Analyses are last."""
    published = (entry.precedence.saved,) if entry.origin.kind == "edited" else ()
    return entry.origin.kind != "analysis", entry.cycle, published, entry.precedence


def compute_guidance_forecast(
    guidance: GuidanceInput,
    tracks: StormsInput,
    storm: str | None,
    model: str | None,
    **options: Any,
) -> Forecast:
    """Return the latest forecast of `model`, or of the only model, or else the latest blend."""
    pairs = match_guidance(guidance, tracks)
    selected_storms = (
        set(find_storms_by_name({matched_storm for _, matched_storm in pairs}, storm))
        if storm
        else {matched_storm for _, matched_storm in pairs}
    )
    if len(storm_ids := sorted({matched_storm.id for matched_storm in selected_storms})) > 1:
        raise EyewallError(f"The guidance holds {', '.join(storm_ids[:6])}; choose with --storm.")
    models = {
        forecast.model.upper()
        for forecast, matched_storm in pairs
        if matched_storm in selected_storms
    }
    selected_model = model.upper() if model else BLEND.upper() if len(models) > 1 else ""
    if selected_model == BLEND.upper() and selected_model not in models:
        return blend(guidance, tracks, storm=storm, **options)[-1]
    return correct(
        guidance,
        tracks,
        storm=storm,
        models=[model or selected_model] if selected_model else [],
        **options,
    )[-1]
