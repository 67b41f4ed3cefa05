"""Tracking on GRIB planes of which only the northern rows are decoded."""

import numpy as np
import pytest

import engine
from engine.core.fields import PlaneKey
from engine.core.grid import Grid, extract_box
from engine.exceptions import EyewallError
from engine.formats.fields.runs import read_runs
from engine.tracking.crops import CROP_CACHE, CropReader
from tests.support import grib
from tests.support.storms import CYCLE, make_run, make_straight_storm, write_file

STORM = make_straight_storm(lat=30, lon=2, north=-2.5, east=-0.9)
RUN = make_run(STORM, hours=48, grid=Grid(-90, 0, 1.0, 1.0, 181, 360), variables=("msl",))
FIRST_KEY = PlaneKey("msl", CYCLE)
DIFFERENCED = {"packing": "grid_complex_spatial_differencing"}


def read_run(tmp_path, data):
    (run,) = read_runs(write_file(tmp_path, "run.grib", data))
    return run


@pytest.mark.parametrize(("octet", "value"), [(5, 9), (6, 255), (32, 255), (38, 255), (47, 200)])
def test_corrupt_packing_error_names_file(tmp_path, octet, value):
    data, offset = bytearray(grib.encode_message(RUN, FIRST_KEY, **DIFFERENCED)), 16
    while data[offset + 4] != 5:
        offset += int.from_bytes(data[offset : offset + 4])
    data[offset + octet - 1] = value
    with pytest.raises(EyewallError, match=r"run\.grib"):
        engine.forecast(write_file(tmp_path, "run.grib", bytes(data)), STORM)


def test_box_south_of_prefetched_rows_is_correct(tmp_path):
    run = read_run(tmp_path, grib.encode_grib(RUN, **DIFFERENCED))
    keys = [PlaneKey("msl", time) for time in run.times]
    with CropReader(run, keys) as reader:
        for key, lat in zip(keys, (89, 40, -30, 60, -89)):
            box = run.grid.make_box(lat, 179, 5, 5)
            np.testing.assert_array_equal(
                reader.read_boxes(key, [box])[0], extract_box(run.read_plane(key), box, run.grid)
            )


def test_fast_southward_track_equals_track_from_full_planes(tmp_path):
    run = read_run(tmp_path, grib.encode_grib(RUN))
    actual = engine.forecast(run, STORM).best
    CROP_CACHE.clear()
    expected = engine.forecast(
        engine.Fields(run.model, CYCLE, run.grid, {key: run.read_plane(key) for key in run.planes}),
        STORM,
    )
    assert len(actual) == 9
    assert [*actual.lat, *actual.wind_ms] == pytest.approx(
        [*expected.best.lat, *expected.best.wind_ms]
    )
