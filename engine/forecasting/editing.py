"""Editing the points of a forecast.

A draft retains the cone and uncertainty bands of its source forecast, which shift with each point.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from engine.climatology.radii import estimate_wind_radii_km
from engine.climatology.winds import estimate_deficit_hpa
from engine.core.forecast import Forecast
from engine.core.geodesy import format_position, wrap_lon
from engine.core.origin import Origin
from engine.core.track import Track, compute_rapid_probabilities, mask_radii_by_intensity
from engine.core.units import KNOT_MS, MAX_CENTRAL_PRESSURE_HPA, WIND_THRESHOLDS_KT
from engine.exceptions import EyewallError
from engine.hazards.central_track import mask_landfall_fixes, prepend_initial_fix

DRAFT = "Draft"  # the model name and author of an unpublished forecast
POINT_INTERVAL_H = 12
MIN_WIND_KT, MAX_WIND_KT = 5, 200
MAX_TRANSLATION_SPEED_MS = 50.0  # the observed record is about 31 m/s
MAX_RADIUS_KM = 2000.0
MAX_LATITUDE = 80.0


def create_draft(forecast: Forecast) -> Forecast:
    """Return an editable copy of `forecast`.

    Its points are the initial fix, one every 12 h, and the peak, landfalls and end of `forecast`.
    Raise `EyewallError` for analyses, a simulated run, or a track that ends at hour 0.
    """
    if forecast.origin.kind in ("analysis", "simulated"):
        raise EyewallError("A draft cannot start from analyses or a simulated run.")
    if forecast.origin.kind == "edited":
        return replace(
            forecast, origin=replace(forecast.origin, model=DRAFT, author=DRAFT), record=None
        )
    track = prepend_initial_fix(forecast)
    if len(track) == 1:
        raise EyewallError(
            f"The {forecast.model} track ends at hour 0, so it has no point to edit."
        )
    is_selected = (track.lead_h % POINT_INTERVAL_H == 0) | mask_landfall_fixes(track)
    is_selected[[np.nanargmax(track.wind_ms), -1]] = True
    points = replace(
        track[is_selected],
        status=np.r_[["observed"], np.full(is_selected.sum() - 1, "edited")],
        end="",
    )
    origin = Origin(DRAFT, "edited", forecast.cycle, parents=(forecast.origin,), author=DRAFT)
    note = f"It began as {forecast.model}, whose cone and bands it keeps."
    return Forecast(forecast.storm, {"final": points}, origin, correction_notes=(note,))


def edit_point(
    draft: Forecast,
    lead_h: float,
    lat: float | None = None,
    lon: float | None = None,
    wind_ms: float | None = None,
    radii_km: np.ndarray | Sequence[Sequence[float]] | None = None,
) -> Forecast:
    """Return a copy of `draft` with the point at `lead_h` changed.

    `radii_km` has shape (3, 4): 34, 50 and 64 kt by NE, SE, SW and NW. None, or NaN in `radii_km`,
    leaves a value unchanged. Raise `EyewallError` if there is no such point or a value is out of
    range.
    """
    track = draft.best
    if lead_h <= 0 or lead_h not in track.lead_h:
        leads = ", ".join(f"{lead:g}" for lead in track.lead_h[1:])
        raise EyewallError(f"The points that can be edited are at {leads} h. Hour 0 is the fix.")
    index = int(np.flatnonzero(track.lead_h == lead_h)[0])
    track = track[np.arange(len(track))]  # fancy indexing copies the arrays
    if lat is not None or lon is not None:
        track = _move_point(
            track,
            index,
            track.lat[index] if lat is None else lat,
            track.lon[index] if lon is None else lon,
        )
    if wind_ms is not None:
        _set_wind(track, index, wind_ms)
    if radii_km is not None:
        _set_radii(track, index, np.asarray(radii_km, float))
    return replace(draft, tracks={"final": track})


def _move_point(track: Track, index: int, lat: float, lon: float) -> Track:
    if not (abs(lat) <= MAX_LATITUDE and abs(lon) <= 360):
        raise EyewallError(f"A point cannot lie at latitude {lat:g}, longitude {lon:g}.")
    is_target = np.arange(len(track)) == index
    weights = _compute_displacement_weights(track.lead_h, index)
    lats = track.lat + weights * (lat - track.lat[index])
    lons = track.lon + weights * wrap_lon(lon - track.lon[index])
    moved_track = replace(
        track, lat=np.where(is_target, lat, lats), lon=np.where(is_target, lon, lons)
    )
    if (moved_track.speed_ms > np.maximum(track.speed_ms, MAX_TRANSLATION_SPEED_MS)).any():
        raise EyewallError(
            f"No storm is fast enough to be at {format_position(lat, moved_track.lon[index])} at"
            f" {track.lead_h[index]:g} h, given the adjacent points."
            " West and south are negative."
        )
    return moved_track


def _compute_displacement_weights(lead_h: np.ndarray, index: int) -> np.ndarray:
    """Return the fraction of point `index`'s displacement that applies to each point.

    A peak or landfall point moves in proportion with an adjacent 12-hourly point, to avoid a kink.
    """
    is_target, is_regular = np.arange(len(lead_h)) == index, lead_h % POINT_INTERVAL_H == 0
    if not is_regular[index]:
        return is_target.astype(float)
    anchors = is_regular | (lead_h == lead_h[-1])
    return np.interp(lead_h, lead_h[anchors], is_target[anchors])


def _set_wind(track: Track, index: int, wind_ms: float) -> None:
    """Set the wind at `index` in place, and shift the bands and the pressure to match.

    A wind threshold that is newly reached gets climatological radii.
    """
    if not MIN_WIND_KT <= wind_ms / KNOT_MS <= MAX_WIND_KT:
        raise EyewallError(f"A point's wind must be from {MIN_WIND_KT} to {MAX_WIND_KT} kt.")
    spread, previous_ms = track.required_spread, track.wind_ms[index]
    pressure_change_hpa = estimate_deficit_hpa(previous_ms) - estimate_deficit_hpa(wind_ms)
    spread.wind_ms[index] = (spread.wind_ms[index] + wind_ms - previous_ms).clip(min=0)
    spread.pressure_hpa[index] = (spread.pressure_hpa[index] + pressure_change_hpa).clip(
        max=MAX_CENTRAL_PRESSURE_HPA
    )
    track.wind_ms[index] = wind_ms
    track.pressure_hpa[index] = np.minimum(
        track.pressure_hpa[index] + pressure_change_hpa, MAX_CENTRAL_PRESSURE_HPA
    )
    spread.rapid[:] = compute_rapid_probabilities(
        spread.rapid, track.lead_h, spread.wind_ms, track.wind_ms[0]
    )
    radii_km = track.radii_km[index]
    default_km = estimate_wind_radii_km(track.wind_ms[index], track.lat[index])
    radii_km[:] = np.where((radii_km > 0).any(axis=1, keepdims=True), radii_km, default_km[:, None])
    radii_km[:] = mask_radii_by_intensity(
        np.fmin.accumulate(radii_km)[None], track.wind_ms[index : index + 1]
    )[0]


def _set_radii(track: Track, index: int, requested_km: np.ndarray) -> None:
    """Set the radii at `index` in place, adjusting the others so that the radii stay nested."""
    radii_km = track.radii_km[index]
    if (
        requested_km.shape != radii_km.shape
        or (requested_km < 0).any()
        or (requested_km > MAX_RADIUS_KM).any()
    ):
        raise EyewallError(
            f"Radii are for three winds and four quadrants, from 0 to {MAX_RADIUS_KM:.0f} km."
        )
    for row, quadrant in np.argwhere(np.isfinite(requested_km)):
        radius_km, threshold_kt = requested_km[row, quadrant], WIND_THRESHOLDS_KT[row]
        if radius_km > 0 and round(track.wind_ms[index] / KNOT_MS) < threshold_kt:
            raise EyewallError(
                f"At {track.lead_h[index]:g} h the wind is under {threshold_kt} kt,"
                " so it has no such radius."
            )
        column = radii_km[:, quadrant]
        column[:] = (
            *np.fmax(column[:row], radius_km),
            radius_km,
            *np.fmin(column[row + 1 :], radius_km),
        )
