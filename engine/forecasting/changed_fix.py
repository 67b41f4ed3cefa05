"""Marking a stored forecast or draft as history once its initial fix has changed."""

from dataclasses import replace

from engine.catalog.saved_entries import has_fix_changed
from engine.core.forecast import Forecast
from engine.core.storm import Storm
from engine.core.units import format_cycle
from engine.products.formatting.phrases import CHANGED_FIX_KEY


def mark_if_fix_changed(forecast: Forecast, storm: Storm) -> Forecast:
    """Return `forecast`, with a caveat if `storm` no longer has the fix that it started from."""
    if not has_fix_changed(forecast.storm, storm):
        return forecast
    fix_time = format_cycle(forecast.storm.track.stop)
    return replace(forecast, provenance={**forecast.provenance, CHANGED_FIX_KEY: fix_time})
