"""Reading or fetching guidance, and matching it to storms."""

import logging
import os
from collections.abc import Iterable, Sequence

import pandas as pd

from engine.blending.early import MAX_RUN_AGE_H
from engine.catalog.feeds import create_feed_client
from engine.catalog.storm_lookup import resolve_storm
from engine.config import Settings
from engine.core.activity import is_current
from engine.core.forecast import Forecast
from engine.core.storm import Storm, find_storm
from engine.core.track import Track
from engine.core.units import HOUR, TimeLike, format_cycle, to_utc
from engine.exceptions import EyewallError
from engine.formats.tracks.aids import MatchedForecast, group_aids, match_aids, match_forecasts
from engine.formats.tracks.fixes import TrackFileContents
from engine.formats.tracks.read import read_storms, read_tracks
from engine.remote import model_tracks
from engine.remote.feed_client import filter_successes, run_concurrently
from engine.remote.feeds import StormFeedClient

logger = logging.getLogger("eyewall")

MAX_REPORTED_STORMS = 5

type GuidanceItem = str | os.PathLike[str] | Track | Forecast
type GuidanceInput = GuidanceItem | Iterable[GuidanceItem]
type StormsItem = str | os.PathLike[str] | Storm
type StormsInput = StormsItem | Iterable[StormsItem] | None


def match_guidance(guidance: GuidanceInput, tracks: StormsInput) -> list[MatchedForecast]:
    """Return each forecast in `guidance` paired with its storm.

    Storms come from `tracks` or, if that is empty, from the fixes in `guidance`. Raise
    `EyewallError` if there is no forecast, or none matches a storm.
    """
    items = _to_list(guidance)
    embedded_storms, aid_tracks, forecasts = read_tracks(
        [item for item in items if not isinstance(item, Track | Forecast)]
    )
    aids = group_aids(aid_tracks + [item for item in items if isinstance(item, Track)])
    forecasts += [item for item in items if isinstance(item, Forecast)]
    if not (aids or forecasts):
        raise EyewallError("The guidance files contain observed fixes only, and no forecast.")
    if tracks:
        pairs = match_forecasts(aids, forecasts, _load_storms(tracks))
    else:
        pairs = match_forecasts(aids, [], embedded_storms)
        pairs += [(forecast, forecast.storm) for forecast in forecasts]
    if not pairs:
        labels = {members[0].storm for _, members in aids}
        labels |= {forecast.storm.id for forecast in forecasts}
        label_list = ", ".join(sorted(labels)[:MAX_REPORTED_STORMS])
        raise EyewallError(
            f"The tracks given (--tracks) have no fixes for the storms forecast ({label_list})."
        )
    if len(pairs) < (total_count := len(aids) + len(forecasts)):
        logger.info(
            "%d of %d forecasts are of systems that the tracks do not hold, and are left out.",
            total_count - len(pairs),
            total_count,
        )
    return pairs


def _to_list(items: object) -> list:
    return list(items) if isinstance(items, Iterable) and not isinstance(items, str) else [items]


def get_forecast_names(forecast: Forecast) -> set[str]:
    """Return the upper-case names that select `forecast`, such as "IFS" and "IFS FINAL"."""
    labels = (track.label for track in forecast.tracks.values())
    return {name.upper() for name in (forecast.origin.model, forecast.model, *labels)}


def check_aid_names(
    requested: Sequence[str], valid_names: Iterable[str], display_names: Iterable[str]
) -> None:
    """Raise `EyewallError` if a `requested` name is not in `valid_names`, which are upper case.

    The message lists `display_names` as the choices.
    """
    valid_names = set(valid_names)
    for name in requested:
        if name.upper() not in valid_names:
            choices = ", ".join(sorted(set(display_names)))
            raise EyewallError(f"There is no aid '{name}'; there are {choices}.")


def find_consensus_groups(
    forecasts: Sequence[tuple[Forecast, Storm]], names: Sequence[str]
) -> list[list[int]]:
    """Return the indices into `forecasts` for each storm and cycle that has all of `names`."""
    requested = dict.fromkeys(name.upper() for name in names)
    groups: dict[tuple, dict[str, int]] = {}
    for index, (forecast, storm) in enumerate(forecasts):
        for name in requested.keys() & get_forecast_names(forecast):
            groups.setdefault((storm.id, forecast.cycle), {})[name] = index
    complete_groups = [
        [group[name] for name in requested]
        for group in groups.values()
        if len(group) == len(requested) > 1
    ]
    if not complete_groups:
        raise EyewallError(
            f"A consensus needs two or more aids, and no cycle has all of {', '.join(names)}."
        )
    return complete_groups


def fetch_guidance(
    settings: Settings, query: str, cycle: TimeLike | None = None, tracks: StormsInput = None
) -> tuple[list[Track], Storm, pd.Timestamp]:
    """Fetch the guidance for storm `query` within `MAX_RUN_AGE_H` of `cycle`.

    Return the tracks, the storm and the cycle, which defaults to the time of the storm's last fix.
    """
    feeds = create_feed_client(settings)
    cycles = [] if cycle is None else [to_utc(cycle)]
    if tracks:
        storm = find_storm(_load_storms(tracks), query, cycles)
    else:
        storm = resolve_storm(settings, query, cycles, feeds)
    start = cycles[0] if cycles else storm.track.stop
    recent_tracks = [
        track
        for contents in fetch_storm_guidance(settings, feeds, storm, start)
        for track in contents.guidance
        if abs(track.base_time - start) <= MAX_RUN_AGE_H * HOUR
    ]
    candidates = {candidate.id: candidate for candidate in (*feeds.current_storms, storm)}
    storm_tracks = [
        track
        for (_, aid_tracks), matched_storm in match_aids(
            group_aids(recent_tracks), candidates.values()
        )
        if matched_storm is storm
        for track in aid_tracks
    ]
    if not storm_tracks:
        message = f"There is no guidance for {storm.title} at {format_cycle(start)}."
        raise EyewallError(" ".join([message, *dict.fromkeys(feeds.notes)]))
    feeds.log_notes()
    return storm_tracks, storm, start


def fetch_storm_guidance(
    settings: Settings, feeds: StormFeedClient, storm: Storm, cycle: pd.Timestamp
) -> list[TrackFileContents]:
    """Fetch the model tracks for `cycle`, the storm's a-deck and the current official forecasts."""
    model_feeds = (
        *model_tracks.PRIMARY_FEEDS,
        *model_tracks.list_secondary_feeds(settings, [storm]),
    )
    is_live = is_current(storm) and cycle >= storm.track.stop
    model_contents, deck = run_concurrently(
        [
            lambda: model_tracks.fetch_tracks(feeds, model_feeds, cycle),
            lambda: [feeds.fetch_recent_aids(storm) if is_live else feeds.fetch_deck("a", storm)],
        ]
    )
    if isinstance(deck, EyewallError):
        feeds.notes.append(f"The a-deck of {storm.title} is missing: {deck}")
    results = filter_successes([model_contents, deck])
    return [contents for result in results for contents in result] + feeds.advisories


def _load_storms(tracks: StormsInput) -> list[Storm]:
    items = _to_list(tracks)
    storms = [item for item in items if isinstance(item, Storm)]
    paths = [item for item in items if not isinstance(item, Storm)]
    return storms + read_storms(paths) if paths or not storms else storms
