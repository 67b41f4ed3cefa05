"""Pool every component's members, so that the blend preserves multimodal scenarios."""

from collections.abc import Sequence

import numpy as np

from engine.blending.paths import compute_member_weights, interpolate_to_leads, to_cartesian_path_km
from engine.core.forecast import BlendShare, Forecast
from engine.core.geodesy import from_cartesian
from engine.core.track import Track
from engine.core.units import MAX_CENTRAL_PRESSURE_HPA

MIN_POOLED_WEIGHT = 0.01  # a component with a smaller track weight contributes no members
STORM_END_REASONS = ("dissipated", "absorbed")


def pool_members(
    components: Sequence[Forecast],
    shares: Sequence[BlendShare],
    corrections_km: np.ndarray,
    central: Track,
) -> tuple[Track, ...]:
    """Return each component's corrected members, or its single run, weighted by its share.

    A member that reaches the end of its run is extended parallel to `central`. A member whose storm
    dissipates or is absorbed is not extended.
    """
    fix, pooled = central[:1], list[Track]()
    central_state = _build_state_array(central, fix)[: len(central)]
    for component, share, correction_km in zip(components, shares, corrections_km):
        if share.track < MIN_POOLED_WEIGHT:
            continue
        members = component.members or (component.best,)
        run_end = max(member.time[-1] for member in members)
        correction = np.pad(_fill_forward(correction_km), ((0, 0), (0, 2)))[: len(central)]
        uncorrected_members = component.ensemble.get(component.uncorrected_stage, members)
        for member, weight in zip(
            members, share.track * compute_member_weights(uncorrected_members, fix)
        ):
            state = _build_state_array(member, fix)[: len(central)] + correction
            state[0] = central_state[0]
            last = int(np.isfinite(state[:, 0]).sum()) - 1
            if member.time[-1] == run_end and member.end not in STORM_END_REASONS:
                state[last:] = state[last] + central_state[last:] - central_state[last]
            else:
                state = state[: last + 1]
            wind_ms, pressure_hpa = state[:, 3:].clip(0, MAX_CENTRAL_PRESSURE_HPA).T
            pooled.append(
                Track(
                    central.time[: len(state)],
                    *from_cartesian(state[:, :3]),
                    wind_ms,
                    pressure_hpa,
                    radii_km=interpolate_to_leads(member.radii_km, member.lead_h)[: len(state)],
                    cycle=central.cycle,
                    member=len(pooled),
                    weight=float(weight),
                    stage="final",
                )
            )
    return tuple(pooled) if len(pooled) > 1 else ()


def _build_state_array(track: Track, fix: Track) -> np.ndarray:
    """Return the Cartesian position, wind and pressure, with shape (lead, 5)."""
    intensity = np.column_stack([track.wind_ms, track.pressure_hpa])
    return np.hstack(
        [to_cartesian_path_km(track, fix), interpolate_to_leads(intensity, track.lead_h)]
    )


def _fill_forward(values: np.ndarray) -> np.ndarray:
    """Replace the trailing NaN rows of `values` (lead, n) by the last finite row."""
    last = int(np.isfinite(values[:, 0]).sum()) - 1
    return values[np.minimum(np.arange(len(values)), last)]
