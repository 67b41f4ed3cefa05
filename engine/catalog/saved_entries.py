"""Whether a saved forecast still follows from the current inputs.

A saved forecast stands in for a run that is no longer available. It must not stand in for an input
that a user has removed or corrected.
"""

import logging
from pathlib import Path

import numpy as np

from engine.core.activity import is_current
from engine.core.catalog_entry import CatalogEntry
from engine.core.geodesy import wrap_lon
from engine.core.storm import POSITION_TOLERANCE_DEG, WIND_TOLERANCE_KT, Storm
from engine.core.units import KNOT_MS
from engine.exceptions import EyewallError
from engine.storage.forecasts import load_forecast
from engine.storage.uploads import RemovedInputs

logger = logging.getLogger("eyewall")


def has_fix_changed(saved_storm: Storm, storm: Storm) -> bool:
    """Return whether the last fix of `saved_storm` is missing from `storm`, or differs there.

    Only observed fixes are compared, since no input contains a fix that a forecaster entered.
    """
    if not saved_storm.fix == storm.fix == "observed":
        return False
    expected = saved_storm.track[-1:].to_one_minute_wind()
    if not (matches := storm.track.time == expected.time[0]).any():
        return True
    actual = storm.track[matches].to_one_minute_wind()
    offsets_deg = actual.lat[0] - expected.lat[0], wrap_lon(actual.lon[0] - expected.lon[0])
    has_same_wind = np.allclose(
        actual.wind_ms, expected.wind_ms, rtol=0, atol=WIND_TOLERANCE_KT * KNOT_MS, equal_nan=True
    )
    return not has_same_wind or bool(max(map(abs, offsets_deg)) > POSITION_TOLERANCE_DEG)


def is_latest_cycle(entry: CatalogEntry, storm: Storm) -> bool:
    """Return whether `entry` would be displayed as the present forecast of `storm`."""
    return is_current(storm) and entry.cycle >= storm.track.stop


def can_recalibrate(entry: CatalogEntry, storm: Storm) -> bool:
    """Return whether the saved `entry` has a model's own track, which is independent of the fix."""
    return (
        entry.origin.kind in ("run", "guidance", "official")
        and entry.origin.cycle == entry.cycle
        and "raw" in entry.stages
        and storm.has_fix_for(entry.cycle)
    )


def has_removed_source(entry: CatalogEntry, removed_inputs: RemovedInputs) -> bool:
    """Return whether Eyewall computed `entry` from a run or guidance in a removed upload."""
    return entry.origin.kind != "edited" and any(
        map(removed_inputs.contains_source, entry.origin.lineage)
    )


def is_withdrawn(entry: CatalogEntry, storm: Storm, removed_inputs: RemovedInputs) -> bool:
    """Return whether `entry` is a saved forecast that must not be listed for `storm`.

    That is so if its source was removed, or if it would be the present forecast although its fix
    has changed and it cannot be recalibrated. A publication is withdrawn only if its fix was
    later than all that remain, and a past storm keeps what was issued in real time. No file is
    deleted, so restoring the input restores the entry.
    """
    if not entry.is_saved:
        return False
    if has_removed_source(entry, removed_inputs):
        return is_current(storm) or not (entry.precedence.scored and entry.precedence.real_time)
    if not is_latest_cycle(entry, storm) or can_recalibrate(entry, storm):
        return False
    try:
        saved_storm = load_forecast(Path(entry.files[0])).storm
    except EyewallError as error:  # the next scan reports the file
        logger.debug("Cannot open the saved forecast %s: %s", entry.name, error)
        return True
    if entry.origin.kind == "edited" and storm.has_fix_for(entry.cycle):
        return saved_storm.fix == "observed" and saved_storm.track.stop > storm.track.stop
    return not storm.has_fix_for(entry.cycle) or has_fix_changed(saved_storm, storm)
