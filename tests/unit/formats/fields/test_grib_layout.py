"""GRIB indexing, and partial decoding of a plane's northern rows."""

import eccodes
import numpy as np
import pandas as pd
import pytest

from engine.core.fields import PlaneKey, decode_plane
from engine.core.grid import Grid
from engine.formats.fields.grib import index_grib
from engine.formats.fields.runs import read_runs
from tests.support import grib
from tests.support.storms import CYCLE, make_run, make_straight_storm, write_file

STORM = make_straight_storm(lat=30, lon=2, north=-2.5, east=-0.9)
RUN = make_run(STORM, hours=48, grid=Grid(-90, 0, 1.0, 1.0, 181, 360), variables=("msl",))
FIRST_KEY = PlaneKey("msl", CYCLE)
DIFFERENCED = {"packing": "grid_complex_spatial_differencing"}


def read_run(tmp_path, data):
    (run,) = read_runs(write_file(tmp_path, "run.grib", data))
    return run


def check_partial_decoding(plane):
    """Assert that partial decodes equal the full one. Return the fraction decoded for one half."""
    expected = decode_plane(plane)
    row_count = len(expected)
    partial_planes = {row: decode_plane(plane, row) for row in (1, row_count // 2, row_count - 1)}
    for row, actual in partial_planes.items():
        assert len(actual) >= row_count - row
        np.testing.assert_array_equal(actual, expected[-len(actual) :])
    return len(partial_planes[row_count // 2]) / row_count


@pytest.mark.parametrize(
    ("encoding", "fraction"),
    [
        ({}, 0.5),
        ({"packing": "grid_complex"}, 0.5),
        (DIFFERENCED, 0.5),
        (DIFFERENCED | {"iScansNegatively": 1}, 0.5),
        (DIFFERENCED | {"south_first": True}, 1),
        ({"packing": "grid_simple"}, 1),
        ({"edition": 1}, 1),
        ({"values": np.full((181, 360), 101_000)}, 0.5),
        (
            {
                "bitmapPresent": 1,
                "values": np.where(np.eye(181, 360), 9999, RUN.read_plane(FIRST_KEY)),
            },
            1,
        ),
    ],
)
def test_partial_decode_equals_full_decode(tmp_path, encoding, fraction):
    plane = read_run(tmp_path, grib.encode_message(RUN, FIRST_KEY, **encoding)).planes[FIRST_KEY]
    assert check_partial_decoding(plane) == pytest.approx(fraction, abs=0.02)


def test_partial_decode_equals_full_decode_in_real_files(reference_path):
    gfs_path = reference_path("fields/formats/gfs-global-wind/gfs.t12z.pgrb2.0p25.f000")
    for path in [gfs_path, *reference_path("fields/ifs/2024030700").glob("msl*")]:
        fraction = check_partial_decoding(index_grib(path).entries[0].read)
        assert fraction == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("edition", [1, 2])
@pytest.mark.parametrize("unit", ["h", "m", "D"])
def test_valid_times_are_correct_for_each_step_unit(tmp_path, edition, unit):
    messages = []
    for step in (2, 0, 1, 300 if unit == "h" else 10):
        handle = eccodes.codes_new_from_message(
            grib.encode_message(RUN, FIRST_KEY, edition=edition)
        )
        eccodes.codes_set(handle, "indicatorOfUnitOfTimeRange", unit)
        if edition == 1 and step > 255:
            eccodes.codes_set_key_vals(
                handle, {"timeRangeIndicator": 10, "P1": step // 256, "P2": step % 256}
            )
        else:
            eccodes.codes_set(handle, "P1" if edition == 1 else "forecastTime", step)
        messages.append(
            (
                CYCLE + pd.Timedelta(step, {"m": "min"}.get(unit, unit)),
                eccodes.codes_get_message(handle),
            )
        )
        eccodes.codes_release(handle)
    entries = index_grib(
        write_file(tmp_path, "run.grib", b"".join(data for _, data in messages))
    ).entries
    assert [entry.time for entry in entries] == [time for time, _ in messages]


def test_files_with_identical_headers_keep_their_values(tmp_path):
    entries = []
    for name, offset_pa in (("pangu.grib", 0), ("fuxi.grib", 500)):
        values = RUN.read_plane(FIRST_KEY) + offset_pa
        message = grib.encode_message(RUN, FIRST_KEY, centre="kwbc", values=values)
        entries += index_grib(write_file(tmp_path, name, message)).entries
    first, second = entries
    assert (second.read() - first.read()).mean() == pytest.approx(500, abs=1)


def test_files_with_identical_headers_keep_their_models(tmp_path):
    message = grib.encode_message(RUN, FIRST_KEY, centre="kwbc")
    paths = [write_file(tmp_path, name, message) for name in ("pangu.grib", "graphcast.grib")]
    assert [index_grib(path).entries[0].model for path in paths] == ["GFS", "GraphCast"]
