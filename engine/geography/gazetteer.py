"""Resolve a town's name, or coordinates, to a `Place`."""

from collections import defaultdict
from difflib import get_close_matches
from functools import cache, lru_cache

import numpy as np
import pandas as pd

from engine.core.geodesy import compute_distance_km, wrap_lon
from engine.core.track import Track
from engine.exceptions import EyewallError
from engine.geography.towns import (
    MAX_CACHED_PLACES,
    Place,
    get_town,
    load_towns,
    make_point,
    normalize_place_name,
)
from engine.utils.paths import ASSETS

THREAT_RADIUS_KM = 900.0  # if no match is this near the track, the most populous match is selected
KM_PER_LOG10_POPULATION = 200.0  # a tenfold population offsets this much distance from the track
PRIMARY_NAME_WEIGHT = 50  # a match on an alternate name has its population divided by this
MAX_SUGGESTIONS = 3
NEARBY_MARGIN_DEG, MAX_NEARBY_TOWNS = 8.0, 3000
_COUNTRY_ALIASES = {"usa": "us", "uk": "gb"}


def find_place(query: str, track: Track | None = None) -> Place:
    """Resolve `query`: "LAT,LON", or a town such as "Naples", "Naples, FL" or "Naples, Italy".

    Among several matches, select the one that `track` threatens, or else the most populous. Raises
    `EyewallError`, with spelling suggestions, if nothing matches.
    """
    try:
        lat, lon = map(float, query.split(","))
    except ValueError:
        lat = lon = np.nan
    if abs(lat) <= 90 and abs(lon) <= 360:
        return make_point(lat, lon)
    if not len(populations := _find_candidates(query)):
        raise EyewallError(
            f"'{query}' is neither a town that Eyewall knows nor a point such as 26.6,-81.9."
            + _format_suggestions(query, track)
        )
    return get_town(_select_candidate(populations, track))._replace(
        other_match_count=len(populations) - 1
    )


@lru_cache(MAX_CACHED_PLACES)
def _find_candidates(query: str) -> pd.Series:
    """Return the population of each town that matches `query`, indexed by row.

    The full query is tried as a name first. Then ever more trailing words are tried as a state or
    country. The result is shared between callers, and must not be modified.
    """
    words = query.replace(",", " ").split()
    for word_count in range(len(words), 0, -1):
        key, region_key = (
            normalize_place_name(" ".join(part))
            for part in (words[:word_count], words[word_count:])
        )
        populations = _match_name(key)
        if region_key and len(populations):
            regions = load_towns().loc[
                populations.index, ["region", "state", "country", "countrycode"]
            ]
            populations = populations[
                (
                    regions.map(normalize_place_name)
                    == _COUNTRY_ALIASES.get(region_key, region_key)
                ).any(axis=1)
            ]
        if len(populations):
            return populations
    return pd.Series(dtype=float)


def _match_name(key: str) -> pd.Series:
    """Return the populations of the towns named `key`, with or without "City", by row.

    A town that matches only by an alternate name is down-weighted by `PRIMARY_NAME_WEIGHT`.
    """
    primary_rows = (
        [*_build_name_index().get(key, ()), *_build_name_index().get(f"{key}city", ())]
        if key
        else []
    )
    is_alternate = _load_alternate_names().str.contains(f" {key} ", regex=False) & bool(key)
    population = load_towns().population
    return population[primary_rows].combine_first(population[is_alternate] / PRIMARY_NAME_WEIGHT)


def _select_candidate(populations: pd.Series, track: Track | None) -> int:
    if track is not None and len(populations) > 1:
        table, resampled_track = load_towns().loc[populations.index], track.resample_every(3)
        lat, lon = table.lat.to_numpy()[:, None], table.lon.to_numpy()[:, None]
        distances_km = compute_distance_km(lat, lon, resampled_track.lat, resampled_track.lon).min(
            axis=1
        )
        cost_km = distances_km - KM_PER_LOG10_POPULATION * np.log10(populations.clip(lower=10))
        if (distances_km < THREAT_RADIUS_KM).any():
            return int(cost_km[distances_km < THREAT_RADIUS_KM].idxmin())
    return int(populations.index[populations.to_numpy().argmax()])


def _format_suggestions(query: str, track: Track | None) -> str:
    matches = _find_similar_names(normalize_place_name(query.partition(",")[0]))
    titles = [get_town(_select_candidate(_find_candidates(name), track)).name for name in matches]
    return f" Did you mean {' or '.join(titles)}?" if titles else ""


@lru_cache(MAX_CACHED_PLACES)
def _find_similar_names(key: str) -> tuple[str, ...]:
    candidates = [
        name
        for name in _build_name_index()
        if abs(len(name) - len(key)) <= 2 and name[:1] == key[:1]
    ]
    return tuple(get_close_matches(key, candidates, MAX_SUGGESTIONS, cutoff=0.8))


@cache
def _build_name_index() -> dict[str, list[int]]:
    rows = defaultdict(list)
    for row, name in enumerate(load_towns().name.tolist()):
        rows[
            name.lower() if name.isascii() and name.isalpha() else normalize_place_name(name)
        ].append(row)
    return dict(rows)


@cache
def _load_alternate_names() -> pd.Series:
    """Return each town's normalized alternate names, each delimited by spaces."""
    table = pd.read_csv(ASSETS / "spellings.csv.gz", keep_default_na=False, skip_blank_lines=False)
    return " " + table.spellings + " "


def list_nearby_town_titles(track: Track) -> list[str]:
    """Return the titles of the most populous towns within `NEARBY_MARGIN_DEG` of `track`."""
    table, resampled_track = load_towns(), track.resample_every(12)
    table = table[
        table.lat.between(
            resampled_track.lat.min() - NEARBY_MARGIN_DEG,
            resampled_track.lat.max() + NEARBY_MARGIN_DEG,
        )
    ]
    lon_distance_deg = abs(wrap_lon(table.lon.to_numpy()[:, None] - resampled_track.lon)).min(
        axis=1
    )
    return (
        table.title[lon_distance_deg < NEARBY_MARGIN_DEG]
        .drop_duplicates()[:MAX_NEARBY_TOWNS]
        .tolist()
    )
