"""Vectorized operations on a batch give the same results as on each track."""

from dataclasses import replace

import numpy as np
import pytest

import engine
from engine.core.ensemble import stack_tracks
from engine.core.geodesy import wrap_lon
from engine.core.track_batch import TrackBatch
from engine.exceptions import EyewallError
from tests.support.storms import (
    make_aid,
    make_straight_storm,
)

STORM = make_straight_storm(lon=-176, hours=72)  # crosses 180 degrees
AID = make_aid(STORM)
SPARSE_AID = replace(AID, wind_ms=np.where(np.arange(len(AID)) % 4 == 1, np.nan, AID.lead_h + 20))
TRACKS = [AID, AID[3:], AID[:1], SPARSE_AID[np.array([0, 1, 2, 6, 7, 11])]]
BATCH = TrackBatch.from_tracks(TRACKS)


def test_stack_tracks_matches_individual_interpolation():
    times = AID.resample_every(2).time
    actual = stack_tracks(TRACKS, times)
    for row, track in enumerate(TRACKS):
        expected, in_range = track.interpolate_to(times), np.isfinite(actual["lat"][row])
        assert times[in_range].tolist() == expected.time.tolist()
        assert wrap_lon(actual["lon"][row, in_range] - expected.lon) == pytest.approx(0, abs=1e-9)
        assert actual["wind_ms"][row, in_range] == pytest.approx(expected.wind_ms, nan_ok=True)


def test_batch_round_trips_tracks():
    actual = BATCH.to_tracks({"model": str(index)} for index in range(4))
    assert [track.signature for track in actual] == [track.signature for track in TRACKS]


@pytest.mark.parametrize(
    ("change", "message"),
    [({"time": BATCH.time[::-1]}, "times must rise"), ({"lat": BATCH.lat + 80}, "latitude")],
)
def test_batch_rejects_invalid_fixes(change, message):
    with pytest.raises(EyewallError, match=message):
        replace(BATCH, **change).to_tracks([{}] * 4)


def test_batched_correction_matches_individual_correction():
    models = ("AVNO", "BAMD", "OFCL", "X")
    aids = [track.with_labels(model=model) for track, model in zip(TRACKS, models)]
    for actual in engine.correct(aids, [STORM]):
        (expected,) = engine.correct([actual.first], [STORM])
        assert actual.best.spread.wind_ms == pytest.approx(expected.best.spread.wind_ms, abs=1e-3)
