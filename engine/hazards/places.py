"""Point outlooks, and the selection of the towns that are most exposed."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

from engine.core.geodesy import KM_PER_DEGREE, compute_distance_km
from engine.core.track import Track
from engine.core.units import PROBABILITY_PERIOD_H, STRIKE_RADIUS_KM
from engine.geography.towns import Place, get_town, load_towns
from engine.hazards.sampling import Realisations
from engine.utils.array_backend import ArrayBackend

MIN_TIMING_PROBABILITY = 0.02  # below this, too few samples bring the wind to estimate its timing
MIN_EXPOSURE_PROBABILITY = 0.05  # gale probability at which a town is listed as exposed
MIN_TOWN_SEPARATION_KM = 55.0  # within this distance, only the largest town is a candidate
MAX_CANDIDATES, TOP_TOWN_COUNT, TOWNS_PER_LANDFALL, MAX_CITIES = 120, 5, 2, 5
MIN_CITY_POPULATION = 200_000  # such a city is always listed if a less exposed town is
LANDFALL_RADIUS_KM = 200.0
PLACE_BATCH_SIZE = 12
RANKING_SAMPLES = slice(None, None, 4)


class WindProbability(NamedTuple):
    """The probability and timing of one wind threshold at one place.

    Times are percentiles over the samples that bring the wind: `earliest` is the 10th of onset,
    `likeliest` the median onset and `ends` the median end. `ends` is None if the wind outlasts the
    forecast in most of them.
    """

    threshold_kt: int
    chance: float
    earliest: pd.Timestamp | None
    likeliest: pd.Timestamp | None
    ends: pd.Timestamp | None = None
    by_period: tuple[float, ...] = ()  # the probability in each 12 h period from the cycle


class Outlook(NamedTuple):
    """The closest approach, strike probability and wind probabilities at one place."""

    place: Place
    closest_km: float
    closest_time: pd.Timestamp
    strike_chance: float
    winds: tuple[WindProbability, ...]


def _compute_distance_and_quadrant(
    lat: torch.Tensor, lon: torch.Tensor, to_lat: torch.Tensor | float, to_lon: torch.Tensor | float
) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the distance in km from each centre to a point, and the quadrant that contains it.

    The equirectangular approximation is accurate enough within a storm's wind radii.
    """
    delta_lon, north = to_lon - lon, to_lat - lat
    east = (delta_lon - 360 * (delta_lon / 360).round()) * ((lat + to_lat) * (np.pi / 360)).cos()
    is_west, is_south = east < 0, north < 0
    quadrant = (2 * is_west.byte() + (is_west ^ is_south).byte()).long()
    return KM_PER_DEGREE * (east * east + north * north).sqrt(), quadrant


def compute_outlook(realisations: Realisations, place: Place) -> Outlook:
    """Return the closest approach to `place`, and the probability and timing of each wind."""
    distances_km, quadrant = _compute_distance_and_quadrant(
        realisations.lat, realisations.lon, place.lat, place.lon
    )
    winds = tuple(
        _compute_wind_probability(
            kt, distances_km < radii_km.gather(2, quadrant[..., None])[..., 0], realisations.track
        )
        for kt, radii_km in realisations.radii_km.items()
    )
    fine_track = realisations.track.resample_every(0.25)
    track_distances_km = compute_distance_km(fine_track.lat, fine_track.lon, place.lat, place.lon)
    strike_probability = float(
        ((distances_km <= STRIKE_RADIUS_KM) & (realisations.wind_ms > 0)).any(1).float().mean()
    )
    return Outlook(
        place,
        float(track_distances_km.min()),
        pd.Timestamp(fine_track.time[track_distances_km.argmin()]),
        strike_probability,
        winds,
    )


def _compute_wind_probability(
    threshold_kt: int, exceeds_threshold: torch.Tensor, track: Track
) -> WindProbability:
    """Summarise `exceeds_threshold`, a (sample, step) mask, as a probability and its timing."""
    hits, period = (
        exceeds_threshold[exceeds_threshold.any(1)].float(),
        np.ceil(track.lead_h / PROBABILITY_PERIOD_H).clip(min=1),
    )
    period_mask = (
        ArrayBackend(torch, exceeds_threshold.device)
        .to_device(period[:, None] == np.unique(period))
        .float()
    )
    by_period = ((hits @ period_mask) > 0).sum(0).cpu().numpy() / len(exceeds_threshold)
    times: list = [None] * 3
    if (probability := len(hits) / len(exceeds_threshold)) >= MIN_TIMING_PROBABILITY:
        onset_steps, steps_from_end = (
            mask.argmax(1).cpu().numpy() for mask in (hits, hits.flip(1))
        )
        steps = [
            *np.quantile(onset_steps, [0.1, 0.5], method="lower"),
            np.quantile(len(track) - steps_from_end, 0.5, method="higher"),
        ]
        times = [
            pd.Timestamp(track.time[int(step)]) if step < len(track) else None for step in steps
        ]
    return WindProbability(
        threshold_kt, probability, times[0], times[1], times[2], tuple(by_period.tolist())
    )


def find_exposed_towns(
    realisations: Realisations, landfall_points: Sequence[tuple[float, float]]
) -> list[Outlook]:
    """Return outlooks for the most exposed towns, in order of decreasing exposure.

    The selection is the top towns overall, the top towns near each of `landfall_points`, and the
    exposed cities.
    """
    rows = _select_candidate_towns(realisations)
    lat, lon, population = (
        load_towns()[name].to_numpy()[rows] for name in ("lat", "lon", "population")
    )
    probabilities = _estimate_wind_probabilities(realisations, lat, lon)
    order = [
        index
        for index in np.argsort(-probabilities.sum(axis=1), kind="stable")
        if probabilities[index, 0] >= MIN_EXPOSURE_PROBABILITY / 2
    ]
    selected = order[:TOP_TOWN_COUNT]
    for point in landfall_points:
        is_near = compute_distance_km(*point, lat, lon) < LANDFALL_RADIUS_KM
        selected += [index for index in order if is_near[index]][:TOWNS_PER_LANDFALL]
    selected += [index for index in order if population[index] >= MIN_CITY_POPULATION][:MAX_CITIES]
    min_probability = probabilities[selected, 0].min(initial=1)
    selected += [
        index
        for index in order
        if population[index] >= MIN_CITY_POPULATION and probabilities[index, 0] >= min_probability
    ]
    outlooks = [
        compute_outlook(realisations, get_town(rows[index])) for index in dict.fromkeys(selected)
    ]
    outlooks.sort(key=lambda outlook: -sum(wind.chance for wind in outlook.winds))
    return [outlook for outlook in outlooks if outlook.winds[0].chance >= MIN_EXPOSURE_PROBABILITY]


def _estimate_wind_probabilities(
    realisations: Realisations, lat: np.ndarray, lon: np.ndarray
) -> np.ndarray:
    """Return (place, threshold) probabilities from `RANKING_SAMPLES` at every second step."""
    subsample, to_device = (
        (RANKING_SAMPLES, slice(None, None, 2)),
        ArrayBackend(torch, realisations.lat.device).to_device,
    )
    centres = realisations.lat[subsample][..., None], realisations.lon[subsample][..., None]
    radii_km = [radii[subsample].contiguous() for radii in realisations.radii_km.values()]
    probabilities = [np.empty((0, len(radii_km)))]
    for start in range(0, len(lat), PLACE_BATCH_SIZE):
        batch = slice(start, start + PLACE_BATCH_SIZE)
        distances_km, quadrant = _compute_distance_and_quadrant(
            *centres, to_device(lat[batch]), to_device(lon[batch])
        )
        exceeds_threshold = [
            (distances_km < radii.gather(2, quadrant)).any(1) for radii in radii_km
        ]
        probabilities.append(torch.stack(exceeds_threshold, dim=-1).float().mean(0).cpu().numpy())
    return np.concatenate(probabilities)


def _select_candidate_towns(realisations: Realisations) -> np.ndarray:
    """Return the row indices of towns near the track, at least `MIN_TOWN_SEPARATION_KM` apart."""
    track = realisations.track[::3]
    lat, lon, population = (load_towns()[name].to_numpy() for name in ("lat", "lon", "population"))
    search_radius_km = (
        100 + track.required_spread.cone_km + np.nan_to_num(track.radii_km[:, 0]).max(axis=1)
    )
    margin_deg = 2 * search_radius_km.max() / KM_PER_DEGREE
    east = (lon - track.lon[0] + 180) % 360 - 180
    track_east = np.unwrap(track.lon, period=360) - track.lon[0]
    in_bounds = (lat > track.lat.min() - margin_deg) & (lat < track.lat.max() + margin_deg)
    rows = np.flatnonzero(
        in_bounds & (east > track_east.min() - margin_deg) & (east < track_east.max() + margin_deg)
    )
    cells = np.floor(np.array([lat[rows], lon[rows]]) * 2 * KM_PER_DEGREE / MIN_TOWN_SEPARATION_KM)
    rows = rows[np.sort(np.unique(cells[0] * 1e4 + cells[1], return_index=True)[1])]
    distances_km = compute_distance_km(lat[rows, None], lon[rows, None], track.lat, track.lon)
    exposure = (
        track.wind_ms**2 / search_radius_km * np.exp(-2 * (distances_km / search_radius_km) ** 2)
    ).max(axis=1)
    priority = exposure * np.maximum(population[rows], 100) ** 0.3
    top_indices = np.sort(np.argsort(-priority)[: 5 * MAX_CANDIDATES])
    rows, priority = rows[top_indices], priority[top_indices]
    is_close = (
        compute_distance_km(lat[rows, None], lon[rows, None], lat[rows], lon[rows])
        < MIN_TOWN_SEPARATION_KM
    )
    is_selected = np.ones(len(rows), bool)
    for index in range(len(rows)):
        is_selected[index + 1 :] &= ~(is_selected[index] & is_close[index, index + 1 :])
    return rows[is_selected][np.argsort(-priority[is_selected])[:MAX_CANDIDATES]]
