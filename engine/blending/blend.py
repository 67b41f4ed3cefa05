"""The Eyewall blend: one forecast, with pooled members, from several corrected forecasts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from engine.blending import combine
from engine.blending.components import ComponentArrays, has_intensity_forecast
from engine.blending.paths import interpolate_to_leads
from engine.blending.pool import pool_members
from engine.blending.selection import filter_near_fix
from engine.blending.weights import DEFAULT_SPREAD_PARAMETERS, LEADS_H, BlendSettings, BlendWeights
from engine.core.forecast import BlendShare, Forecast
from engine.core.geodesy import from_cartesian
from engine.core.origin import Origin
from engine.core.track import Spread, Track, compute_rapid_probabilities, mask_radii_by_intensity
from engine.core.units import HOUR, MAX_CENTRAL_PRESSURE_HPA, format_cycle
from engine.model_registry import BLEND


def blend_forecasts(forecasts: Sequence[Forecast], weights: BlendWeights) -> Forecast:
    """Blend the corrected `forecasts` of one storm and cycle.

    Early aids must be made with `shift_position=False`, since the blend applies its own offset.
    """
    components = filter_near_fix(forecasts)
    notes = [
        f"{component.origin.model}: {note}"
        for component in components
        for note in component.source_notes
    ]
    notes += [
        f"{forecast.origin.model} is left out: its low is far from this storm."
        for forecast in forecasts
        if forecast not in components
    ]
    origin = Origin(
        BLEND,
        "blend",
        components[0].cycle,
        parents=tuple(component.origin for component in components),
    )
    first = components[0]
    shares: tuple[BlendShare, ...]
    if len(components) == 1 and first.origin.cycle == first.cycle:
        central = first.best
        members = first.members
        shares = (BlendShare(1.0, 1.0, len(first.members)),)
    else:
        central, members, shares = _combine_components(components, weights)
    runs = (
        f"{component.origin.model} of {format_cycle(component.origin.cycle)}"
        for component in components
    )
    return Forecast(
        first.storm,
        {"final": central},
        origin,
        {"final": members},
        tuple(notes),
        first.correction_notes if len(components) == 1 else _collect_shared_notes(components),
        {**first.provenance, "run": ", ".join(runs)},
        shares=shares,
    )


def _collect_shared_notes(components: Sequence[Forecast]) -> tuple[str, ...]:
    """Return the correction notes common to all `components`, and one if none has a wind."""
    shared = [
        note
        for note in components[0].correction_notes
        if all(note in component.correction_notes for component in components)
    ]
    if not any(map(has_intensity_forecast, components)):
        shared.append(
            "These models forecast only a track, so the intensity is climatology's along it."
        )
    return tuple(shared)


def _combine_components(
    components: Sequence[Forecast], weights: BlendWeights
) -> tuple[Track, tuple[Track, ...], tuple[BlendShare, ...]]:
    arrays, settings = ComponentArrays.from_forecasts(components), weights.settings
    model_errors = weights.stack_model_errors(
        np.array([[component.origin.model for component in components]])
    )
    if len(components) == 1:  # a single component needs no gain or variance reduction
        settings = replace(
            settings, change_gain=0, cone=DEFAULT_SPREAD_PARAMETERS, band=DEFAULT_SPREAD_PARAMETERS
        )
    track = combine.blend_positions(arrays, model_errors, settings)
    wind = combine.blend_winds(arrays, model_errors, settings)
    central = _build_central_track(components, arrays, track, wind, settings)
    track_shares, wind_shares = (
        np.nanmean(mean.weights[0, :, 1 : max(len(central), 2)], axis=1) for mean in (track, wind)
    )
    shares = tuple(
        BlendShare(float(track_share), float(wind_share), len(component.members))
        for track_share, wind_share, component in zip(track_shares, wind_shares, components)
    )
    corrections_km = combine.compute_corrections_km(arrays, model_errors, settings)
    return central, pool_members(components, shares, corrections_km[0], central), shares


def _build_central_track(
    components: Sequence[Forecast],
    arrays: ComponentArrays,
    track: combine.WeightedMean,
    wind: combine.WeightedMean,
    settings: BlendSettings,
) -> Track:
    """Return the blend's central track, which continues until the last component ends."""
    scales_km = track.average_values(arrays.scales_km)
    quantile_offsets_ms = wind.average_values(arrays.wind_offsets_ms)
    cone_factor = combine.compute_cone_factor(track, arrays, scales_km[..., 0], settings.cone)
    band_factor = combine.compute_band_factor(wind, arrays, quantile_offsets_ms, settings.band)
    lead_count = int(np.isfinite(track.value[0, :, 0]).sum())

    def trim_leads(values: np.ndarray) -> np.ndarray:
        return values[0, :lead_count]

    wind_ms = trim_leads(wind.value)[:, 0]
    pressure_hpa = trim_leads(wind.average_values(arrays.pressure_hpa[..., None]))[:, 0].clip(
        max=MAX_CENTRAL_PRESSURE_HPA
    )
    storm, cycle = components[0].storm, components[0].cycle
    is_observed = storm.fix != "none" and storm.track.stop == cycle
    fix = storm.make_initial_fix(cycle)
    for values, observed in ((wind_ms, fix.wind_ms[0]), (pressure_hpa, fix.pressure_hpa[0])):
        values[0] = observed if is_observed and observed > 0 else values[0]
    cone_km, along_km, cross_km = trim_leads(scales_km * cone_factor[..., None]).clip(min=1).T
    quantiles_ms = np.sort(
        wind_ms[:, None] + trim_leads(quantile_offsets_ms * band_factor[..., None])
    ).clip(min=0)
    rapid = trim_leads(wind.average_values(arrays.rapid[..., None]))[:, 0].clip(0, 1)
    offsets_hpa = trim_leads(
        wind.average_values(arrays.pressure_offsets_hpa) * band_factor[..., None]
    )
    spread = Spread(
        quantiles_ms,
        np.sort(pressure_hpa[:, None] + offsets_hpa).clip(max=MAX_CENTRAL_PRESSURE_HPA),
        along_km,
        cross_km,
        cone_km,
        compute_rapid_probabilities(rapid, LEADS_H[:lead_count], quantiles_ms, wind_ms[0]),
    )
    radii_km = _average_radii(components, track.weights[0] + wind.weights[0], fix)
    return Track(
        cycle.to_datetime64() + LEADS_H[:lead_count] * HOUR,
        *from_cartesian(track.value[0, :lead_count]),
        wind_ms,
        pressure_hpa,
        np.array(["observed" if is_observed else "blend", *["blend"] * (lead_count - 1)]),
        mask_radii_by_intensity(radii_km[:lead_count], wind_ms),
        cycle=cycle,
        stage="final",
        spread=spread,
    )


def _average_radii(components: Sequence[Forecast], weights: np.ndarray, fix: Track) -> np.ndarray:
    """Return the radii (lead, threshold, quadrant): the weighted mean of those available.

    At hour 0, the radii of `fix` take precedence.
    """
    radii = np.array(
        [
            interpolate_to_leads(component.best.radii_km, component.best.lead_h)
            for component in components
        ]
    )
    valid_weights = np.nan_to_num(weights)[..., None, None] * np.isfinite(radii)
    total = valid_weights.sum(axis=0)
    mean = np.nansum(valid_weights * radii, axis=0) / np.where(total > 0, total, np.nan)
    mean[0] = np.where(np.isnan(fix.radii_km[0]), mean[0], fix.radii_km[0])
    return mean
