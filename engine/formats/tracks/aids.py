"""Grouping of guidance tracks into forecasts, and matching of forecasts to storms."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from itertools import compress

import pandas as pd

from engine.core.ensemble import compute_central_track, is_start_near_fix
from engine.core.forecast import Forecast
from engine.core.origin import Origin
from engine.core.storm import Storm
from engine.core.track import Track
from engine.formats.tracks.identity import StormIndex
from engine.model_registry import make_origin

type Aid = tuple[Origin, list[Track]]  # every stage and member of one forecast
type MatchedForecast = tuple[Forecast, Storm]  # a forecast, and its storm's complete track


def group_aids(tracks: Iterable[Track]) -> list[Aid]:
    """Group `tracks` by storm, model, origin and cycle.

    A group without an origin is a run if it has a refined stage, and guidance otherwise.
    """
    groups: dict[tuple, list[Track]] = defaultdict(list)
    for track in deduplicate_guidance(tracks):
        groups[track.storm, track.model, track.origin, track.cycle].append(track)
    aids = []
    for (_, model, origin, _), group in groups.items():
        is_run = any(track.stage == "refined" for track in group)
        origin = origin or make_origin(model, group[0].base_time, "run" if is_run else "guidance")
        aids.append((origin, group))
    return aids


def deduplicate_guidance(tracks: Iterable[Track]) -> list[Track]:
    """Return one track per storm, model, origin, stage, cycle and member.

    The track that ends latest wins, and then the last in `tracks`.
    """
    track_by_key: dict[tuple, Track] = {}
    for track in tracks:
        key = (track.storm, track.model, track.origin, track.stage, track.cycle, track.member)
        if key not in track_by_key or track.time[-1] >= track_by_key[key].time[-1]:
            track_by_key[key] = track
    return list(track_by_key.values())


def match_aids(aids: Iterable[Aid], storms: Iterable[Storm]) -> list[tuple[Aid, Storm]]:
    """Pair each aid with its storm, dropping aids that match none of `storms`.

    If a model tracks one storm under two ids, such as its number and an invest's, the aid with the
    storm's own id wins, and otherwise the one with more tracks.
    """
    index = StormIndex(storms)
    matched: dict[tuple, tuple[Aid, Storm]] = {}
    for origin, tracks in aids:
        first = min(tracks, key=lambda track: track.time[0])
        if storm := index.find_by_track(first):
            key = (storm, origin, first.cycle)
            existing = matched[key][0][1] if key in matched else None
            if (
                existing is None
                or first.storm == storm.id
                or _has_priority(tracks, existing, storm)
            ):
                matched[key] = (origin, tracks), storm
    return list(matched.values())


def _has_priority(tracks: list[Track], existing: list[Track], storm: Storm) -> bool:
    return existing[0].storm != storm.id and len(tracks) > len(existing)


def build_forecast(aid: Aid, storm_at_cycle: Storm | None) -> Forecast:
    """Build a forecast of `storm_at_cycle` from `aid`, or of a disturbance if that is None.

    A central track in the file, as in Eyewall's exports, is used instead of the members' mean.
    """
    origin, all_tracks = aid
    tracks = (
        _filter_members_near_storm(all_tracks, storm_at_cycle) if storm_at_cycle else all_tracks
    )
    dropped_count = len(all_tracks) - len(tracks)
    notes = (f"{dropped_count} of {len(all_tracks)} members follow other lows, and are left out.",)
    by_stage: dict[str, list[Track]] = defaultdict(list)
    for track in tracks:
        by_stage[track.stage or "raw"].append(track)
    central, ensemble = {}, {}
    for stage, group in by_stage.items():
        members = tuple(track for track in group if track.member is not None)
        central_tracks = [track for track in group if track.member is None]
        central[stage] = central_tracks[-1] if central_tracks else compute_central_track(members)
        ensemble[stage] = members if len(members) > 1 else ()
    storm = storm_at_cycle or Storm.from_disturbance(tracks[0].storm, central.values())
    if origin.fix != "observed":  # the file records the fix's kind but not its values
        storm = replace(storm, fix=origin.fix)
    return Forecast(storm, central, origin, ensemble, notes if dropped_count else ())


def _filter_members_near_storm(tracks: list[Track], storm: Storm) -> list[Track]:
    """Drop the members that start far from `storm`, unless that would drop all of them.

    A centre's tracker may assign a storm's number to members' lows in another basin.
    """
    if len(tracks) == 1 or any(track.member is None for track in tracks):
        return tracks
    is_near = is_start_near_fix(tracks, storm.make_initial_fix(tracks[0].base_time))
    return list(compress(tracks, is_near)) or tracks


def match_forecasts(
    aids: Sequence[Aid], saved_forecasts: Sequence[Forecast], storms: Sequence[Storm]
) -> list[MatchedForecast]:
    """Return each aid and saved forecast that matches one of `storms`, paired with that storm."""

    @cache
    def get_storm_at_cycle(storm: Storm, cycle: pd.Timestamp) -> Storm | None:
        return storm.known_at(cycle) if storm.has_fix_for(cycle) else None

    pairs = [
        (build_forecast(aid, get_storm_at_cycle(storm, aid[1][0].base_time)), storm)
        for aid, storm in match_aids(aids, storms)
    ]
    index = StormIndex(storms if saved_forecasts else ())
    return pairs + [
        (forecast, storm)
        for forecast in saved_forecasts
        if (storm := index.find_by_forecast(forecast))
    ]
