"""The central track for hazards: it starts at the fix and holds its intensity to each coast."""

from dataclasses import replace

import numpy as np

from engine.climatology.winds import INLAND_DECAY_PER_H
from engine.core.forecast import Forecast
from engine.core.quantiles import MEDIAN_INDEX
from engine.core.track import Track
from engine.core.units import HOUR, KNOT_MS
from engine.geography.land import is_land

FINE_STEP_H = 0.25
FIX_SPREAD_DIVISOR = 3.0  # the fix's intensity band is the first lead's divided by this
TREND_WINDOW_H, MAX_TREND_MS = (
    12,
    5 * KNOT_MS,
)  # the wind trend over this window continues to the coast, up to this total change
DECAY_OFFSETS_H = (2.0, 5.0)  # hours after a landfall at which fixes are inserted


def build_hazard_track(forecast: Forecast) -> Track:
    """Return the final track with the initial fix and the landfall fixes inserted."""
    return insert_landfall_fixes(prepend_initial_fix(forecast), forecast.storm.track)


def prepend_initial_fix(forecast: Forecast) -> Track:
    """Return the final track from the cycle on, with the observed fix as hour 0."""
    track = forecast.best
    if track.start == forecast.cycle:
        has_fix_at_cycle = forecast.storm.track.stop == forecast.cycle
        if len(track) == 1 or track.status[0] == "observed" or not has_fix_at_cycle:
            return track
        track = track[1:]
    fix = forecast.storm.make_initial_fix(forecast.cycle).fill_missing_from(forecast.best[:1])
    spread = track.required_spread[np.r_[0, : len(track)]]
    for band, observed in ((spread.wind_ms, fix.wind_ms), (spread.pressure_hpa, fix.pressure_hpa)):
        band[0] = np.maximum(observed + (band[0] - band[0, MEDIAN_INDEX]) / FIX_SPREAD_DIVISOR, 0)
    for scale_km in (spread.along_km, spread.cross_km, spread.cone_km):
        scale_km[0] /= 2
    spread.rapid[0] = np.nan
    return replace(fix.concatenate_with(track), spread=spread)


def insert_landfall_fixes(track: Track, observed_track: Track) -> Track:
    """Insert fixes where `track` weakens across a coast, so that it weakens only over land.

    The first forecast fix after a landfall has already decayed inland, so linear interpolation to
    it would weaken the storm while it is still at sea. `observed_track` supplies the wind trend for
    a landfall in the first `TREND_WINDOW_H` hours.
    """
    is_weakening, lead_h = np.diff(track.wind_ms) < 0, track.lead_h
    crossings_h = {
        index: crossing_h
        for index, crossing_h in _find_coast_crossings_h(track).items()
        if is_weakening[index]
    }
    added_h = [
        crossing_h + offset_h
        for index, crossing_h in crossings_h.items()
        for offset_h in (0, *DECAY_OFFSETS_H)
        if crossing_h + offset_h < lead_h[index + 1]
    ]
    times = np.union1d(track.time, track.base_time.to_datetime64() + np.array(added_h) * HOUR)
    dense = track.interpolate_to(times) or track
    for index, crossing_h in crossings_h.items():
        rows = (dense.lead_h > lead_h[index]) & (dense.lead_h < lead_h[index + 1])
        decay_factors = np.exp(
            -INLAND_DECAY_PER_H * (np.r_[dense.lead_h[rows], lead_h[index + 1]] - crossing_h)
        )
        gain_ms = _compute_wind_trend_ms_h(
            observed_track.to_one_minute_wind().concatenate_with(track), track.time[index]
        ) * (crossing_h - lead_h[index])
        gain_ms = np.clip(gain_ms, max(-MAX_TREND_MS, np.diff(track.wind_ms)[index]), MAX_TREND_MS)
        _interpolate_intensity(
            dense,
            rows,
            track[index : index + 2],
            (decay_factors[:-1] - decay_factors[-1]) / (1 - decay_factors[-1]),
            gain_ms,
        )
    return dense


def mask_landfall_fixes(track: Track) -> np.ndarray:
    """Return a mask of the fixes that determine a landfall's intensity.

    These are the fixes on either side of the coast and, where the storm weakens across it, the fix
    at the start of the trend window.
    """
    offshore_indices = np.array(list(_find_coast_crossings_h(track)), int)
    lead_h = track.lead_h
    weakening_indices = offshore_indices[np.diff(track.wind_ms)[offshore_indices] < 0]
    return np.isin(
        lead_h,
        np.r_[
            lead_h[weakening_indices] - TREND_WINDOW_H,
            lead_h[offshore_indices],
            lead_h[offshore_indices + 1],
        ],
    )


def _find_coast_crossings_h(track: Track) -> dict[int, float]:
    """Map the index of each offshore fix whose segment crosses land to the last offshore lead."""
    fine_track, crossings_h = track.resample_every(FINE_STEP_H), {}
    is_over_land, fine_h, lead_h = (
        is_land(fine_track.lat, fine_track.lon),
        fine_track.lead_h,
        track.lead_h,
    )
    for index in range(len(track) - 1):
        in_segment = (fine_h >= lead_h[index]) & (fine_h <= lead_h[index + 1])
        if is_over_land[in_segment].any() and not is_over_land[in_segment][0]:
            crossings_h[index] = fine_h[in_segment][is_over_land[in_segment].argmax() - 1]
    return crossings_h


def _compute_wind_trend_ms_h(track: Track, time: np.datetime64) -> float:
    recent = track.interpolate_to(time - np.array([TREND_WINDOW_H, 0]) * HOUR)
    return float(np.nan_to_num(np.diff(recent.wind_ms).sum())) / TREND_WINDOW_H if recent else 0.0


def _interpolate_intensity(
    dense: Track, rows: np.ndarray, endpoints: Track, fraction: np.ndarray, gain_ms: float
) -> None:
    """Set the intensity, bands and radii of `dense[rows]` in place, between two `endpoints`.

    `fraction` is 0 at the inland endpoint and 1 at the offshore one. `gain_ms` is added to the
    offshore wind.
    """

    def interpolate_values(values: np.ndarray) -> np.ndarray:
        return values[1] + np.multiply.outer(fraction, values[0] - values[1])

    spread, offsets_ms = (
        dense.required_spread,
        endpoints.required_spread.wind_ms - endpoints.wind_ms[:, None],
    )
    widest_offsets_ms = np.where(
        abs(offsets_ms[0]) > abs(offsets_ms[1]), offsets_ms[0], offsets_ms[1]
    )
    dense.wind_ms[rows] = interpolate_values(endpoints.wind_ms) + fraction * gain_ms
    spread.wind_ms[rows] = np.sort(dense.wind_ms[rows, None] + widest_offsets_ms).clip(min=0)
    spread.pressure_hpa[rows] = interpolate_values(endpoints.required_spread.pressure_hpa)
    for name in ("pressure_hpa", "radii_km"):
        getattr(dense, name)[rows] = interpolate_values(getattr(endpoints, name))
