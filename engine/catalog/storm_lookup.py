"""Looking up a storm when the user supplies no tracks."""

import logging
import re
from collections.abc import Sequence

import pandas as pd

from engine.catalog.case_studies import load_case_storms
from engine.config import Settings
from engine.core.storm import Storm, find_storm, find_storms_by_name
from engine.core.units import get_utc_now
from engine.exceptions import EyewallError
from engine.formats.tracks.identity import merge_storms
from engine.remote.feeds import StormFeedClient
from engine.remote.http_client import ServiceError
from engine.remote.storm_names import load_named_archive

logger = logging.getLogger("eyewall")

IBTRACS_LAG = pd.Timedelta(days=10)  # how far IBTrACS may lag behind the warning centres


def resolve_storm(
    settings: Settings, query: str, cycles: Sequence[pd.Timestamp], feeds: StormFeedClient
) -> Storm:
    """Return the storm whose name or ID is `query` and that is active at one of `cycles`.

    The search order is the bundled archive, the live feeds, the b-deck and IBTrACS. If `cycles` is
    empty, the storm must be current. Raise `EyewallError` if none is found.
    """
    bundled_storms = [
        *find_storms_by_name(load_case_storms(), query),
        *find_storms_by_name(load_named_archive(settings), query),
    ]
    if matches := [storm for storm in bundled_storms if any(map(storm.is_active_at, cycles))]:
        return matches[0]
    try:
        return _fetch_storm(query, cycles, feeds)
    except ServiceError as error:
        raise EyewallError(
            f"Give the tracks of '{query}' with --tracks, since they cannot be fetched: {error}"
        ) from error


def _fetch_storm(query: str, cycles: Sequence[pd.Timestamp], feeds: StormFeedClient) -> Storm:
    if not cycles or get_utc_now() - max(cycles) < IBTRACS_LAG:
        if matches := find_storms_by_name(feeds.fetch_current_storms(), query):
            return find_storm(matches, query, cycles)
        if not cycles:
            message = f"No active storm is named '{query}'; for a past storm, give its cycle."
            raise EyewallError(
                " ".join([message, *dict.fromkeys(feeds.unavailable_basins.values())])
            )
    if re.fullmatch(r"[A-Za-z]{2}\d{6}", query):
        try:
            if storms := merge_storms([feeds.fetch_deck("b", query).storms]):
                return storms[0]
        except ServiceError as error:
            logger.debug("No b-deck for %s, so trying IBTrACS: %s", query, error)
    archive = feeds.fetch_ibtracs(min(cycles).year)
    return find_storm(merge_storms([archive.storms]), query, cycles)
