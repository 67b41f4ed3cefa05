"""Towns in regions that cyclones reach, and major cities worldwide, from GeoNames."""

import re
from functools import cache, lru_cache
from typing import NamedTuple
from unicodedata import normalize

import numpy as np
import pandas as pd

from engine.core.geodesy import compute_distance_km, format_position
from engine.core.track import Track
from engine.utils.paths import ASSETS

CREDIT = "Places from GeoNames (CC BY 4.0)."
TIME_ZONE_RADIUS_KM = 150
KM_PER_LOG10_POPULATION = 12.0  # a tenfold population offsets this much additional distance
SEARCH_RADIUS_DEG = 4.0
MIN_CITY_SEPARATION_KM = 22.0
MIN_CITY_POPULATION, MAX_CITY_DISTANCE_KM, MAX_CITIES = 400_000, 200.0, 3
# The size of each lookup cache. A table of sites is looked up on every redraw and every poll.
MAX_CACHED_PLACES = 16_384
_ABBREVIATIONS = {"st": "saint", "ste": "sainte", "ft": "fort", "pt": "port", "mt": "mount"}


class Place(NamedTuple):
    """A town or an arbitrary point, with its IANA time zone."""

    name: str
    lat: float
    lon: float
    zone: str = "UTC"
    population: int = 0
    other_match_count: int = 0  # the number of other towns that matched the query

    @property
    def short_name(self) -> str:
        """The name without its region, such as "Tampa"."""
        return self.name.partition(", ")[0]

    def to_local_time(self, time: pd.Timestamp) -> pd.Timestamp:
        """Convert a naive UTC `time` to this place's time zone."""
        return time.tz_localize("UTC").tz_convert(self.zone)


@cache
def load_towns() -> pd.DataFrame:
    """Return the table of towns, sorted by descending population.

    Columns: name, region (a country, or a state of the US or Australia), state (its abbreviation),
    country, countrycode, lat, lon, population, zone, coastal, and title ("Tampa, Florida").
    """
    table = pd.read_csv(ASSETS / "towns.csv.gz", keep_default_na=False, engine="pyarrow")
    return table.assign(
        title=table.name.where(table.name == table.region, table.name + ", " + table.region)
    )


def normalize_place_name(name: str) -> str:
    """Remove accents, case, punctuation and abbreviations: "St. Lucía" gives "saintlucia"."""
    words = re.findall(
        r"[^\W_]+", re.sub("[\u0300-\u036f]", "", normalize("NFKD", name)).casefold()
    )
    return "".join(_ABBREVIATIONS.get(word, word) for word in words)


@lru_cache(MAX_CACHED_PLACES)
def get_town(row: int) -> Place:
    """Return the `Place` in `row` of `load_towns()`."""
    table = load_towns()
    title, lat, lon, zone = (table[name].iat[row] for name in ("title", "lat", "lon", "zone"))
    return Place(title, float(lat), float(lon), zone, int(table.population.iat[row]))


def find_nearest_town(lat: float, lon: float, coastal: bool = False) -> tuple[Place, float] | None:
    """Return the nearest town, favouring larger ones, and its distance in km.

    If `coastal`, only coastal towns qualify. Return None if no town is within `SEARCH_RADIUS_DEG`
    of `lat`.
    """
    table = load_towns()
    lats, lons, population = (table[name].to_numpy() for name in ("lat", "lon", "population"))
    rows = np.flatnonzero(
        (abs(lats - lat) < SEARCH_RADIUS_DEG) & (table.coastal.to_numpy() >= coastal)
    )
    if not len(rows):
        return None
    distances_km = compute_distance_km(lat, lon, lats[rows], lons[rows])
    best_index = np.argmin(
        distances_km - KM_PER_LOG10_POPULATION * np.log10(np.maximum(population[rows], 100))
    )
    return get_town(int(rows[best_index])), float(distances_km[best_index])


def find_cities_along(track: Track) -> list[Place]:
    """Return up to `MAX_CITIES` major cities near `track`, ranked by size and proximity."""
    cities = load_towns()[
        : np.count_nonzero(load_towns().population.to_numpy() >= MIN_CITY_POPULATION)
    ]
    lat, lon = (cities[name].to_numpy()[:, None] for name in ("lat", "lon"))
    distances_km = compute_distance_km(lat, lon, track.lat, track.lon).min(axis=1)
    ranked = np.argsort(
        -cities.population.to_numpy() / (distances_km + MAX_CITY_DISTANCE_KM / 4) ** 2
    )
    selected: list[Place] = []
    for city in map(get_town, ranked[distances_km[ranked] < MAX_CITY_DISTANCE_KM]):
        if all(
            compute_distance_km(city.lat, city.lon, other.lat, other.lon) > MIN_CITY_SEPARATION_KM
            for other in selected
        ):
            selected.append(city)
    return selected[:MAX_CITIES]


@lru_cache(MAX_CACHED_PLACES, typed=True)
def make_point(lat: float, lon: float, name: str = "") -> Place:
    """Return a `Place` with a nearby town's time zone, or else the nautical time zone."""
    nautical_zone = f"Etc/GMT{-round(((lon + 180) % 360 - 180) / 15):+d}"
    nearest = find_nearest_town(lat, lon)
    zone = nearest[0].zone if nearest and nearest[1] < TIME_ZONE_RADIUS_KM else nautical_zone
    return Place(name or format_position(lat, lon), lat, lon, zone)
