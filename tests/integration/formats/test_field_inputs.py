"""Forecasts from fields on other grids, and from incomplete, repeated or invalid files."""

import os
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import engine
from engine.core.fields import PlaneKey
from engine.core.grid import Grid
from engine.exceptions import EyewallError
from engine.formats.exports.field_netcdf import convert_to_dataset
from engine.formats.fields.runs import read_runs, select_run
from tests.support import grib
from tests.support.command import run_python
from tests.support.storms import (
    CYCLE,
    SURFACE_VARIABLES,
    compute_track_error_km,
    make_run,
    make_straight_storm,
    write_file,
)

STORM = make_straight_storm(lon=2, lat=-35, north=-0.2, east=-0.9)  # at sea, and crossing 0 degrees
GLOBAL_GRID = Grid(-90, 0, 1.0, 1.0, 181, 360)
RUN = make_run(STORM, hours=18, grid=GLOBAL_GRID, variables=(*SURFACE_VARIABLES, "t2m", "z500"))
DATASET = convert_to_dataset(RUN).drop_attrs()
LAST_TIME = RUN.times[-1]


@pytest.fixture(scope="module")
def expected_track(module_home):
    return engine.forecast(DATASET, STORM, save=False).best


@given(
    west=st.integers(-180, 180),
    descending=st.booleans(),
    wrapped=st.booleans(),
    regional=st.booleans(),
)
def test_forecast_is_independent_of_coordinate_order(
    expected_track, west, descending, wrapped, regional
):
    dataset = DATASET.roll(longitude=-west, roll_coords=True)
    if regional:
        dataset = DATASET.sel(longitude=(DATASET.longitude < 25) | (DATASET.longitude > 335))
    lon = dataset.longitude.values
    dataset = dataset.assign_coords(longitude=(lon + 180) % 360 - 180 if wrapped else lon)
    actual = engine.forecast(
        dataset.isel(latitude=slice(None, None, -1 if descending else 1)), STORM, save=False
    ).best
    for name in ("lat", "lon", "wind_ms"):
        assert getattr(actual, name) == pytest.approx(getattr(expected_track, name), abs=0.01)


@pytest.mark.parametrize(
    ("step_deg", "step_h", "first_step"),
    [(0.4, 6, 0), (0.1, 6, 0), (0.25, 1, 0), (0.25, 12, 0), (0.25, 6, 1)],
)
def test_forecast_is_robust_to_resolution(step_deg, step_h, first_step):
    storm = make_straight_storm(hours=24)
    grid = Grid(4, -68, step_deg, step_deg, round(28 / step_deg) + 1, round(32 / step_deg) + 1)
    run = make_run(storm, hours=24, grid=grid, step_h=step_h)
    run = replace(
        run,
        planes={
            key: plane for key, plane in run.planes.items() if key.time >= run.times[first_step]
        },
    )
    track, baseline = (
        engine.forecast(fields, storm).tracks["refined"]
        for fields in (run, make_run(storm, hours=24))
    )
    assert track.lead_h.tolist() == list(range(first_step * step_h, 25, step_h))
    assert compute_track_error_km(track, storm).max() < 25
    assert track.wind_ms[-1] == pytest.approx(baseline.wind_ms[-1], rel=0.15)


@pytest.mark.parametrize("partial_bytes", [0, 500])
def test_truncated_grib_note_lists_missing_steps(tmp_path, partial_bytes):
    messages = {
        name: [data for key, data in grib.encode_messages(RUN).items() if key.variable == name]
        for name in SURFACE_VARIABLES
    }
    write_file(tmp_path, "wind.grib2", b"".join(messages["u10"] + messages["v10"]))
    write_file(
        tmp_path,
        "pressure.grib2",
        b"".join(messages["msl"][:2]) + messages["msl"][2][:partial_bytes],
    )
    forecast = engine.forecast(tmp_path, STORM)
    assert forecast.best.lead_h.tolist() == [0, 6]
    assert any(
        "pressure.grib2 has no sea-level pressure at 12, 18 h" in note for note in forecast.notes
    )
    assert any("pressure.grib2 is cut short" in note for note in forecast.notes) == bool(
        partial_bytes
    )


def test_all_nan_plane_is_not_tracked(tmp_path):
    DATASET.assign(msl=DATASET.msl.where(DATASET.time != LAST_TIME)).to_netcdf(tmp_path / "run.nc")
    forecast = engine.forecast(tmp_path, STORM)
    assert forecast.best.lead_h.tolist() == [0, 6, 12]
    assert any("missing" in note and "18 h" in note for note in forecast.notes), forecast.notes


@pytest.fixture(scope="module")
def two_cycle_directory(tmp_path_factory):
    """Two copies of `RUN`, and a different run from 6 h later."""
    directory = tmp_path_factory.mktemp("runs")
    later_run = make_run(STORM, hours=12, grid=GLOBAL_GRID, cycle=RUN.times[1], drift=3)
    for name, run in (("a", RUN), ("a copy", RUN), ("b", later_run)):
        write_file(directory, name, grib.encode_grib(run))
    return directory


def test_selected_cycle_has_only_its_own_steps(two_cycle_directory):
    run = select_run(read_runs(two_cycle_directory), CYCLE)
    assert (run.cycle, run.times) == (RUN.cycle, RUN.times)
    column_shift = round(run.grid.west - GLOBAL_GRID.west)
    for name in (*SURFACE_VARIABLES, "z500"):
        expected = RUN.read_plane(PlaneKey(name, LAST_TIME))
        actual = np.roll(run.read_plane(PlaneKey(name, LAST_TIME)), column_shift, axis=1)
        np.testing.assert_allclose(actual, expected, atol=np.ptp(expected) / 2000)


def test_two_cycles_require_a_cycle_argument(two_cycle_directory):
    with pytest.raises(
        EyewallError, match=r"2024-09-01 00Z.*2024-09-01 06Z; choose one by its cycle"
    ):
        engine.forecast(two_cycle_directory, STORM)


def test_analyses_after_cycle_become_leads():
    assert engine.forecast(DATASET, STORM, cycle=RUN.times[1]).best.lead_h.tolist() == [0, 6, 12]


def test_rewritten_file_invalidates_caches(tmp_path):
    path = write_file(tmp_path, "run.grib2", grib.encode_grib(RUN))
    before = engine.forecast(path, STORM).tracks["raw"]
    weaker_storm = replace(STORM, track=make_straight_storm(-35, 2, -0.2, -0.9, wind_ms=25).track)
    write_file(
        tmp_path, "run.grib2", grib.encode_grib(make_run(weaker_storm, hours=18, grid=GLOBAL_GRID))
    )
    after = engine.forecast(path, STORM).tracks["raw"]
    assert after.pressure_hpa.min() > before.pressure_hpa.min() + 3


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda dataset: dataset.drop_vars("msl"), "no sea-level pressure field"),
        (lambda dataset: dataset.isel(latitude=[0, 1, 5, 20, 21]), "not on a regular"),
        (lambda dataset: dataset.assign(msl=dataset.msl / 1e4), "neither Pa nor hPa"),
        (lambda dataset: dataset.isel(time=0, drop=True), "no time coordinate"),
    ],
)
def test_invalid_fields_error_names_cause(tmp_path, corrupt, message):
    corrupt(DATASET).to_netcdf(tmp_path / "run.nc")
    with pytest.raises(EyewallError, match=message):
        engine.forecast(tmp_path / "run.nc", STORM)


@pytest.mark.parametrize("netcdf_format", ["NETCDF4", "NETCDF3_64BIT"])
def test_truncated_netcdf_is_rejected(tmp_path, netcdf_format):
    DATASET.to_netcdf(tmp_path / "run.nc", format=netcdf_format)
    os.truncate(tmp_path / "run.nc", 2_000_000)
    with pytest.raises(EyewallError, match="cut short"):
        engine.forecast(tmp_path / "run.nc", STORM)


OVERSIZED_FILES_SCRIPT = """
import netCDF4, numpy as np, resource, sys, zipfile
from engine import EyewallError, read_runs
import engine.formats.fields.array_files
resource.setrlimit(resource.RLIMIT_DATA, (1_500_000_000,) * 2)
shapes = (1, 2, 20_000, 40_000), (5_000, 2, 90, 180), (1, 5_000, 90, 180), (900, 900, 90, 180)
for sizes in shapes:
    with netCDF4.Dataset(name := f"huge{sum(sizes)}.nc", "w") as file:
        file.initialization_time = "2024-09-01"
        spans = sizes[0] - 1, sizes[1] - 1, 80, 300
        for dim, size, span in zip(("number", "time", "lat", "lon"), sizes, spans):
            axis = file.createVariable(dim, "f8", file.createDimension(dim, size))
            axis[:] = np.linspace(0, span, size)
        file["time"].units = "hours since 2024-09-01"
        for variable in ("msl", "u10"):
            file.createVariable(variable, "f4", tuple(file.dimensions), zlib=True)
    try:
        read_runs(name)
    except EyewallError as error:
        print(error)
"""


@pytest.mark.skipif(os.name != "posix", reason="caps memory with setrlimit")
def test_oversized_fields_are_rejected_under_memory_limit(tmp_path):
    lines = run_python(OVERSIZED_FILES_SCRIPT, cwd=tmp_path).stdout.splitlines()
    assert [
        word in line and "over Eyewall's limit" in line
        for word, line in zip(("grid", "members", "steps", "planes"), lines)
    ] == [True] * 4
