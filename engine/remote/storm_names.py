"""Names and ATCF ids for the shipped best-track archive, downloaded once from IBTrACS."""

import json
import logging
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from engine.climatology.best_tracks import load_archived_storms
from engine.config import Settings
from engine.core.storm import ATCF_ID, Storm, find_storms_by_name
from engine.remote.feeds import StormFeedClient
from engine.remote.http_client import HttpClient, OfflineError, ServiceError
from engine.utils.paths import compute_fingerprint, write_bytes_atomic

FIRST_SEASON = 1980
NAMES_FILENAME = "storm-names.json"  # in the data directory: {storm id: [name, *ATCF ids]}

logger = logging.getLogger("eyewall")


def has_storm_names(settings: Settings) -> bool:
    """Return whether the names have been downloaded and are readable."""
    return load_named_archive(settings) is not load_archived_storms()


def load_named_archive(settings: Settings) -> tuple[Storm, ...]:
    """Return the archived storms, with names and ATCF ids if those have been downloaded."""
    path = settings.data_directory / NAMES_FILENAME
    if not path.exists():
        return load_archived_storms()
    return _apply_storm_names(path, compute_fingerprint(path))


@lru_cache(1)
def _apply_storm_names(path: Path, _fingerprint: str) -> tuple[Storm, ...]:
    storms = load_archived_storms()
    try:
        names = json.loads(path.read_bytes())
        labels = (names.get(storm.id, [""]) for storm in storms)
        return tuple(
            replace(storm, name=name, aliases=tuple(atcf_ids))
            for storm, (name, *atcf_ids) in zip(storms, labels)
        )
    except (OSError, ValueError) as error:
        logger.warning("Cannot read the names of past storms from %s: %s", path, error)
        return storms


def fetch_storm_names(settings: Settings) -> None:
    """Download the names into the data directory, or raise `ServiceError`."""
    try:
        contents = StormFeedClient(HttpClient(settings), cache=None).fetch_ibtracs(FIRST_SEASON)
    except OfflineError:
        raise OfflineError(
            "The names of past storms come from IBTrACS, and cannot be fetched while Eyewall is"
            " offline."
        ) from None
    except ServiceError as error:
        raise ServiceError(f"The names of past storms cannot be fetched: {error}") from error
    names: dict[str, tuple[str, ...]] = {}
    for _, storm in contents.storms:
        storm_ids = (storm.id, *storm.aliases)
        names |= dict.fromkeys(storm_ids, (storm.name, *filter(ATCF_ID.fullmatch, storm_ids)))
    write_bytes_atomic(settings.data_directory / NAMES_FILENAME, json.dumps(names).encode())


def find_archived_storms(settings: Settings, query: str) -> list[Storm]:
    """Return the archived storms whose name or id is `query`, downloading the names if needed."""
    matches = find_storms_by_name(load_named_archive(settings), query)
    if matches or has_storm_names(settings):
        return matches
    fetch_storm_names(settings)
    return find_storms_by_name(load_named_archive(settings), query)
