"""Tropical cyclogenesis areas, from the fraction of ensemble members that form a storm."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from engine.core.geodesy import compute_distance_km, from_cartesian, to_cartesian_km
from engine.core.track import Track
from engine.geography.land import is_land

OUTLOOK_PERIODS_H = (48, 168)
# A member's low counts as a storm once it has gales and is deep enough to exclude trade winds.
GENESIS_WIND_MS, GENESIS_PRESSURE_HPA = 17.0, 1006.0
GENESIS_LAT_RANGE_DEG = (5.0, 35.0)
AREA_RADIUS_KM = 800.0
SAME_LOW_KM = 300.0
MIN_MEMBER_FRACTION = 0.1


class FormationArea(NamedTuple):
    """A genesis area, with the fraction of members that form a storm in it by each period."""

    lat: float
    lon: float
    in_2_days: float
    in_7_days: float
    median_time: pd.Timestamp


class _GenesisEvent(NamedTuple):
    member: int  # index over all ensembles
    lat: float
    lon: float
    lead_h: float


def find_formation_areas(
    members: Sequence[Track], storms: Collection[Track]
) -> list[FormationArea]:
    """Return the genesis areas in one cycle's `members`, in order of decreasing probability.

    `storms` holds the member tracks that follow an existing storm, which are excluded. ECMWF
    assigns each member's new lows the next free numbers, so lows are clustered by position.
    """
    member_indices = {
        key: index
        for index, key in enumerate(
            dict.fromkeys((member.model, member.member) for member in members)
        )
    }
    existing_tracks = defaultdict(list)
    for track in storms:
        existing_tracks[track.model, track.member].append(track)
    events = [
        _GenesisEvent(
            member_indices[member.model, member.member],
            member.lat[index],
            member.lon[index],
            member.lead_h[index],
        )
        for member in members
        if (index := _find_genesis_index(member)) is not None
        and not any(
            _is_same_low(member, other) for other in existing_tracks[member.model, member.member]
        )
    ]
    return (
        _cluster_genesis_events(events, len(member_indices), members[0].base_time) if events else []
    )


def _find_genesis_index(track: Track) -> int | None:
    is_storm = (track.wind_ms >= GENESIS_WIND_MS) & (track.pressure_hpa <= GENESIS_PRESSURE_HPA)
    is_storm &= track.lead_h <= OUTLOOK_PERIODS_H[-1]
    if not is_storm.any():
        return None
    index = int(is_storm.argmax())
    lat, lon = track.lat[index : index + 1], track.lon[index : index + 1]
    return (
        index
        if GENESIS_LAT_RANGE_DEG[0] <= abs(lat[0]) <= GENESIS_LAT_RANGE_DEG[1]
        and not is_land(lat, lon)[0]
        else None
    )


def _is_same_low(track: Track, other: Track) -> bool:
    _, indices, other_indices = np.intersect1d(
        track.time, other.time, assume_unique=True, return_indices=True
    )
    return bool(
        (
            compute_distance_km(
                track.lat[indices],
                track.lon[indices],
                other.lat[other_indices],
                other.lon[other_indices],
            )
            < SAME_LOW_KM
        ).any()
    )


def _cluster_genesis_events(
    events: list[_GenesisEvent], member_count: int, cycle: pd.Timestamp
) -> list[FormationArea]:
    """Cluster `events` greedily, around the unassigned event with the most members nearby."""
    member, lat, lon, lead_h = map(np.array, zip(*events))
    is_near = compute_distance_km(lat[:, None], lon[:, None], lat, lon) < AREA_RADIUS_KM
    membership, is_unassigned, areas = (
        member[:, None] == np.arange(member_count),
        np.ones(len(events), bool),
        [],
    )
    while (
        fractions := (((is_near & is_unassigned) @ membership).mean(axis=1) * is_unassigned)
    ).max() >= MIN_MEMBER_FRACTION:
        in_cluster = is_near[fractions.argmax()] & is_unassigned
        centroid = from_cartesian(to_cartesian_km(lat[in_cluster], lon[in_cluster]).mean(axis=0))
        in_2_days, in_7_days = (
            len(set(member[in_cluster & (lead_h <= period_h)])) / member_count
            for period_h in OUTLOOK_PERIODS_H
        )
        median_time = cycle + pd.Timedelta(hours=float(np.median(lead_h[in_cluster])))
        areas.append(
            FormationArea(float(centroid[0]), float(centroid[1]), in_2_days, in_7_days, median_time)
        )
        is_unassigned &= ~in_cluster
    return areas
