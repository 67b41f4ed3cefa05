"""Resolve a link's storm, model, cycle and corrected fix to a forecast request."""

from collections.abc import Sequence

import pandas as pd

from engine.catalog.availability import (
    AvailableForecasts,
    EntriesByCycle,
    find_saved_entry,
)
from engine.catalog.track_entries import GeneratedEntry
from engine.core.activity import is_current
from engine.core.catalog_entry import CatalogEntry
from engine.core.storm import Storm
from engine.core.track import Track
from engine.core.units import KNOT_MS, format_cycle, to_utc
from engine.exceptions import EyewallError
from engine.forecasting.request import ForecastRequest
from engine.forecasting.selection import ForecastSelection, select_forecast
from engine.forecasting.service import ForecastService
from engine.model_registry import CONSENSUS, DUTY_FORECAST
from engine.views.guidance import list_aids

MIN_CONSENSUS_AIDS = 2
_ORIGIN_LABELS = {"edited": "published", "blend": "blend", "analysis": "analysis"}


def format_cycle_id(cycle: pd.Timestamp) -> str:
    """Format `cycle` for a URL, as `2022-09-25T06`. Minutes are included unless they are zero."""
    return f"{cycle:%Y-%m-%dT%H:%M}".removesuffix(":00")


def format_model_label(name: str, entry: CatalogEntry) -> str:
    """Return the model selector's label: `name`, followed by the kind of `entry`."""
    if entry.service_label or name in (CONSENSUS, DUTY_FORECAST):
        return name
    kind = _ORIGIN_LABELS.get(entry.origin.kind) or entry.source_label
    return f"{name} · {kind}"


def build_consensus_entries(
    available: AvailableForecasts, aid_names: Sequence[str]
) -> AvailableForecasts:
    """Return a consensus entry for each cycle of any of `aid_names`.

    The result is empty if there are too few names, or if one is not in `available`.
    """
    if len(aid_names) < MIN_CONSENSUS_AIDS or any(name not in available for name in aid_names):
        return {}
    cycles = sorted({cycle for name in aid_names for cycle in available[name]})
    return {CONSENSUS: {cycle: GeneratedEntry.from_blend(CONSENSUS, cycle) for cycle in cycles}}


def resolve_cycle(
    entries: EntriesByCycle, requested_id: str, default: pd.Timestamp
) -> tuple[pd.Timestamp, str]:
    """Return the cycle of `entries` nearest to `requested_id`, and a warning if they differ.

    An empty `requested_id` gives `default`, and an invalid one gives `default` and a warning.
    """
    if not requested_id:
        return default, ""
    for cycle in entries:
        if format_cycle_id(cycle) == requested_id:
            return cycle, ""
    try:
        requested = to_utc(requested_id)
    except EyewallError as error:
        return default, str(error)
    nearest = min(entries, key=lambda cycle: abs(cycle - requested))
    if nearest == requested:
        return nearest, ""
    return nearest, f"This model has no forecast from {format_cycle(requested)}."


def should_follow_default(storm: Storm, default: str, has_edits: bool) -> bool:
    """Return whether a viewer of the previous default model or cycle moves to the new `default`.

    This applies to a current storm, and to any storm once a forecast is published. A corrected fix
    or a draft (`has_edits`) pins the selection.
    """
    return (is_current(storm) or default == DUTY_FORECAST) and not has_edits


def resolve_selection(
    service: ForecastService,
    storm: Storm,
    available: AvailableForecasts,
    name: str,
    cycle: pd.Timestamp,
    consensus_aids: Sequence[str] = (),
) -> ForecastSelection:
    """Select `available[name][cycle]`, or a saved forecast of it if it needs a download.

    Raises `EyewallError` for a consensus if one of `consensus_aids` has no run at `cycle`.
    """
    entries = available[name]
    entry = entries[cycle]
    if name == CONSENSUS and isinstance(entry, GeneratedEntry):
        requests = {aid.name: aid.request for aid in list_aids(service, storm, cycle)}
        if missing := [aid_name for aid_name in consensus_aids if aid_name not in requests]:
            raise EyewallError(f"This cycle has no {', '.join(missing)} for the consensus.")
        members = [requests[aid_name] for aid_name in consensus_aids]
        return ForecastSelection(name, ForecastRequest.from_consensus_members(members))
    if not entry.is_local and (saved_entry := find_saved_entry(available, entry)):
        entries = entries | {cycle: saved_entry}
    return select_forecast(storm, name, entries, cycle)


def format_fix(lat: float, lon: float, wind_ms: float, pressure_hpa: float) -> str:
    """Format a corrected fix for a URL, as `lat,lon,wind_kt,pressure_hpa`."""
    return f"{lat:g},{lon:g},{wind_ms / KNOT_MS:.1f},{pressure_hpa:g}"


def parse_fix(text: str, cycle: pd.Timestamp) -> Track:
    """Parse `format_fix`'s text into one fix at `cycle`, or raise `EyewallError`."""
    try:
        lat, lon, wind_kt, pressure_hpa = map(float, text.split(","))
    except ValueError:
        raise EyewallError(f"'{text}' is not a position, wind and pressure.") from None
    return Storm.from_fix(cycle, lat, lon, wind_kt, pressure_hpa).track
