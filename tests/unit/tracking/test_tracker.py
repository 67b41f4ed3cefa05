from dataclasses import replace

import numpy as np
import pytest

from engine.core.fields import STEERING_WINDS, PlaneKey
from engine.core.grid import Grid
from engine.core.storm import Storm
from engine.simulation.vortex import Resolution
from engine.tracking.tracker import track_storms
from tests.support.storms import (
    CYCLE,
    SURFACE_VARIABLES,
    compute_track_error_km,
    make_run,
    make_straight_storm,
    make_track,
)

GLOBAL_GRID = Grid(-90, 0, 0.5, 0.5, 361, 720)


def track_first_member(run, *storms):
    """Return the raw track of each storm in the first member of `run`."""
    return [
        members[0] for members in track_storms(run, [storm.known_at(CYCLE) for storm in storms])
    ]


@pytest.mark.parametrize("variables", [("msl",), SURFACE_VARIABLES + STEERING_WINDS])
@pytest.mark.parametrize(
    ("lat", "lon", "east"), [(20, 176, 1), (20, -176, -1), (-35, 4, -1), (-15, 178, 0.8)]
)
def test_track_crosses_longitude_wrap_in_either_hemisphere(lat, lon, east, variables):
    storm = make_straight_storm(lat, lon, 0.3 * np.sign(lat), east)
    (track,) = track_first_member(make_run(storm, grid=GLOBAL_GRID, variables=variables), storm)
    assert (len(track), track.end, set(track.status)) == (9, "run ended", {"tracked"})
    assert compute_track_error_km(track, storm).max() < 45


@pytest.mark.parametrize("wind_ms", [25, 50])
def test_dissipating_storm_does_not_jump_to_neighbour(wind_ms):
    storm = make_straight_storm(18, -50, hours=12, wind_ms=wind_ms)
    neighbour = make_straight_storm(18, -53.8, wind_ms=50, id="AL102024")
    (track,) = track_first_member(make_run(storm, neighbour), storm)
    assert track.end == "dissipated"
    assert track.status[-1] != "extrapolated"
    assert 12 <= track.lead_h[-1] <= 18


def test_shallow_vortex_is_tracked():
    storm = make_straight_storm(wind_ms=6.0)
    (track,) = track_first_member(make_run(storm, resolution=Resolution(noise_pa=5)), storm)
    assert len(track) == 9
    assert compute_track_error_km(track, storm).max() < 110


@pytest.mark.parametrize("step_h", [6, 12])
def test_fast_recurvature_is_tracked(step_h):
    steps = np.arange(-2, 13)
    lat = 24 + 0.6 * steps + 0.1 * steps.clip(0) ** 2
    lon = -62 - 1.2 * steps + 0.27 * steps.clip(0) ** 2
    storm = Storm("AL012024", "", make_track(lat, lon))
    (track,) = track_first_member(make_run(storm, hours=72, step_h=step_h), storm)
    assert track.lead_h[-1] == 72
    assert track.speed_ms[-1] > 20
    assert compute_track_error_km(track, storm).max() < 60


@pytest.mark.parametrize(("variables", "fix_count"), [(("msl", *STEERING_WINDS), 3), (("msl",), 1)])
def test_fast_storm_without_history_needs_steering_winds(variables, fix_count):
    storm = make_straight_storm(40, -55, north=1.0, east=6.5, hours=12)
    run = make_run(storm, hours=12, variables=variables)
    (track,) = track_first_member(run, replace(storm, track=storm.track[2:]))
    assert len(track) == fix_count


def test_all_nan_winds_give_track_without_intensity():
    storm = make_straight_storm(hours=12)
    run = make_run(storm, hours=12, variables=SURFACE_VARIABLES + STEERING_WINDS)
    planes = {
        key: run.read_plane(key) * (1 if key.variable == "msl" else np.nan) for key in run.planes
    }
    (track,) = track_first_member(replace(run, planes=planes), storm)
    assert len(track) == 3
    assert np.isnan(track.wind_ms).all()


def test_next_low_is_selected_when_first_fails_vorticity_check():
    storm = make_straight_storm(hours=6)
    neighbour = make_straight_storm(18, -53.7, hours=6, id="AL102024")
    run = make_run(storm, neighbour, hours=6, variables=("msl", "u850", "v850"))
    original = {key: run.read_plane(key) for key in run.planes if key.time > CYCLE}
    masked = {
        key: plane * (1 if key.variable == "msl" else run.grid.lon < -54.2)
        for key, plane in original.items()
    }
    actual = [
        track_first_member(replace(run, planes=planes), storm)[0].lon[0]
        for planes in (original, masked)
    ]
    assert actual == pytest.approx([-51, -54.7], abs=0.3)


def test_track_ends_at_edge_of_regional_grid():
    storm = make_straight_storm()
    (track,) = track_first_member(make_run(storm, grid=Grid(10, -54.5, 0.25, 0.25, 70, 60)), storm)
    assert (track.end, track.lead_h[-1]) == ("left the grid", 24)


def test_single_step_without_low_is_extrapolated():
    storm = make_straight_storm(hours=24)
    run = make_run(storm, hours=24, variables=("msl",))
    uniform = np.full((run.grid.rows, run.grid.cols), 101_000, np.float32)
    planes = {**run.planes, PlaneKey("msl", run.times[2]): uniform}
    (track,) = track_first_member(replace(run, planes=planes), storm)
    assert track.status.tolist() == ["tracked", "tracked", "extrapolated", "tracked", "tracked"]


def test_batched_tracking_matches_individual_tracking():
    storms = [make_straight_storm(), make_straight_storm(32, -40, 0.6, 0.5, id="AL102024")]
    run = make_run(*storms, hours=24, members=3, drift=1)
    batched = track_storms(run, [storm.known_at(CYCLE) for storm in storms])
    for storm, members in zip(storms, batched):
        assert [track.member for track in members] == [0, 1, 2]
        for track in members:
            planes = {key: plane for key, plane in run.planes.items() if key.member == track.member}
            (individual,) = track_first_member(replace(run, planes=planes), storm)
            assert [*individual.lat, *individual.lon, *individual.wind_ms] == pytest.approx(
                [*track.lat, *track.lon, *track.wind_ms]
            )


def test_small_storm_is_absorbed_by_much_deeper_storm():
    small = make_straight_storm(28, -52, north=1.6, east=0.3, hours=12, wind_ms=18)
    large = make_straight_storm(33, -59, north=0.7, east=1.9, hours=72, wind_ms=55, id="AL102024")
    run = make_run(small, large, hours=72, step_h=12, variables=["msl"])
    small_track, large_track = track_first_member(run, small, large)
    assert small_track.end == "absorbed"
    assert small_track.lead_h[-1] <= 24
    assert small_track.pressure_hpa.min() > 990
    assert (large_track.end, len(large_track)) == ("run ended", 7)
