"""The position, time, intensity and probability of landfalls on mainlands and small islands."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch.nn import functional

from engine.core.geodesy import compute_distance_km, format_position
from engine.core.track import Track
from engine.geography.land import is_land, is_near_island
from engine.geography.towns import Place, find_nearest_town
from engine.hazards.central_track import FINE_STEP_H
from engine.hazards.sampling import STEP_H, Realisations
from engine.utils.array_backend import ArrayBackend

MIN_OFFSHORE_H = 6  # minimum time at sea before a return to land counts as another landfall
# A sampled landfall matches the central track's within `MATCH_DISTANCE_KM` plus this many cone
# radii, unless another of the central track's landfalls is nearer.
MATCH_CONE_RADII, MATCH_DISTANCE_KM = 2.5, 50.0
MATCH_WINDOW_H = 12
MAX_TOWN_DISTANCE_KM = 150


class Landfall(NamedTuple):
    """A landfall of the central track.

    `chance`, `window` and `wind_range_ms` are statistics of the samples that make landfall nearby.
    """

    lat: float
    lon: float
    time: pd.Timestamp
    wind_ms: float
    place: str  # the nearest coastal town's name, or the position if none is close
    chance: float
    window: tuple[pd.Timestamp, pd.Timestamp]  # 10th and 90th percentiles
    wind_range_ms: tuple[float, float]
    on_island: bool = False
    town: Place | None = None  # the town that `place` names

    @property
    def town_km(self) -> float:
        """The distance to `town`, or infinity if there is none."""
        return (
            float(compute_distance_km(self.lat, self.lon, *self.town[1:3])) if self.town else np.inf
        )


def _mask_coast_crossings(is_over_land: torch.Tensor, min_offshore_steps: int) -> torch.Tensor:
    """Mask the land steps that follow `min_offshore_steps` at sea, along the last axis.

    Near the start of the track, it is enough that every earlier step is at sea.
    """
    land_count, steps = (
        is_over_land.cumsum(-1),
        torch.arange(is_over_land.shape[-1], device=is_over_land.device),
    )
    lagged_land_count = functional.pad(land_count, (min_offshore_steps + 1, 0))[..., : len(steps)]
    return is_over_land & (land_count - lagged_land_count == 1) & (steps > 0)


def _mask_landfalls(
    lat: torch.Tensor, lon: torch.Tensor, step_h: float
) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the masks of mainland landfalls and of small-island landfalls.

    They are separate so that an island does not hide a mainland landfall just beyond it.
    """
    backend, min_offshore_steps = ArrayBackend(torch, lat.device), round(MIN_OFFSHORE_H / step_h)
    is_on_island = is_near_island(lat, lon, backend)
    return _mask_coast_crossings(
        is_land(lat, lon, backend) & ~is_on_island, min_offshore_steps
    ), _mask_coast_crossings(is_on_island, min_offshore_steps)


def find_landfalls(realisations: Realisations, central_track: Track) -> list[Landfall]:
    """Return the landfalls of `central_track` in time order, with statistics of `realisations`."""
    fine_track = central_track.resample_every(FINE_STEP_H)
    central_masks = _mask_landfalls(
        torch.from_numpy(fine_track.lat), torch.from_numpy(fine_track.lon), FINE_STEP_H
    )
    sample_masks = _mask_landfalls(realisations.lat, realisations.lon, STEP_H)
    landfalls = []
    for on_island, central_mask, sample_mask in zip((False, True), central_masks, sample_masks):
        sample_indices, step_indices = (sample_mask & (realisations.wind_ms > 0)).nonzero().T
        tensors = (
            sample_indices,
            step_indices,
            realisations.lat[sample_indices, step_indices],
            realisations.lon[sample_indices, step_indices],
            realisations.wind_ms[sample_indices, step_indices - 1],
        )
        sample, step, lat, lon, wind_ms = (tensor.cpu().numpy() for tensor in tensors)
        lead_h, steps = realisations.track.lead_h[step], np.flatnonzero(central_mask)
        distance_matrix_km = compute_distance_km(
            lat, lon, fine_track.lat[steps, None], fine_track.lon[steps, None]
        )
        for index, distances_km in zip(steps, distance_matrix_km):
            cones_km = MATCH_CONE_RADII * fine_track.required_spread.cone_km[index]
            is_match = distances_km < MATCH_DISTANCE_KM + np.minimum(
                cones_km, distance_matrix_km.min(axis=0)
            )
            is_match &= (
                abs(lead_h - fine_track.lead_h[index])
                < MATCH_WINDOW_H + fine_track.lead_h[index] / 4
            )
            nearest_first = np.flatnonzero(is_match)[np.argsort(distances_km[is_match])]
            matches = nearest_first[np.unique(sample[nearest_first], return_index=True)[1]]
            probability = len(matches) / len(realisations.lat)
            landfalls.append(
                _build_landfall(
                    fine_track, int(index), lead_h[matches], wind_ms[matches], probability
                )._replace(on_island=on_island)
            )
    return sorted(landfalls, key=lambda landfall: landfall.time)


def _build_landfall(
    fine_track: Track, index: int, lead_h: np.ndarray, wind_ms: np.ndarray, probability: float
) -> Landfall:
    """Build the landfall at `fine_track[index]` from the matching samples' leads and winds."""

    def compute_range(values: np.ndarray, central_value: float) -> tuple[float, float]:
        low, high = (
            np.quantile(values, [0.1, 0.9]) if len(values) else (central_value, central_value)
        )
        return float(min(low, central_value)), float(max(high, central_value))

    lat, lon, intensity_ms = (
        fine_track.lat[index],
        fine_track.lon[index],
        float(fine_track.wind_ms[index - 1 : index + 1].max()),
    )
    start, end = (
        fine_track.base_time + pd.Timedelta(hours=hours)
        for hours in compute_range(lead_h, fine_track.lead_h[index])
    )
    nearest = find_nearest_town(lat, lon, coastal=True)
    town = nearest[0] if nearest and nearest[1] < MAX_TOWN_DISTANCE_KM else None
    place = town.name if town else format_position(lat, lon)
    return Landfall(
        lat,
        lon,
        pd.Timestamp(fine_track.time[index]),
        intensity_ms,
        place,
        probability,
        (start, end),
        compute_range(wind_ms, intensity_ms),
        town=town,
    )


def compute_landfall_probability(realisations: Realisations) -> float:
    """Return the fraction of `realisations` whose centre makes landfall anywhere."""
    landfall_mask = torch.logical_or(*_mask_landfalls(realisations.lat, realisations.lon, STEP_H))
    return int((landfall_mask & (realisations.wind_ms > 0)).any(1).sum()) / len(landfall_mask)
