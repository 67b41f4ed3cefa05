"""Reading runs from GRIB, NetCDF and Zarr, in each provider's layout."""

import zipfile

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from engine.core.fields import PlaneKey
from engine.core.grid import Grid
from engine.formats.exports.field_netcdf import convert_to_dataset
from engine.formats.fields.runs import read_runs, select_run
from tests.support import grib
from tests.support.storms import CYCLE, SURFACE_VARIABLES, make_run, make_straight_storm, write_file

STORM = make_straight_storm(lon=2, lat=-35, north=-0.2, east=-0.9)  # at sea, and crossing 0 degrees
GLOBAL_GRID = Grid(-90, 0, 1.0, 1.0, 181, 360)
RUN = make_run(STORM, hours=18, grid=GLOBAL_GRID, variables=(*SURFACE_VARIABLES, "t2m", "z500"))
DATASET = convert_to_dataset(RUN).drop_attrs()
LEADS = DATASET.time.values - DATASET.time.values[0]
LAST_TIME = RUN.times[-1]


def assert_same_run(run, variables=(*SURFACE_VARIABLES, "z500"), member=0):
    assert (run.cycle, run.times) == (RUN.cycle, RUN.times)
    shift = round(run.grid.west - GLOBAL_GRID.west)
    for name in variables:
        expected = RUN.read_plane(PlaneKey(name, LAST_TIME))
        actual = np.roll(run.read_plane(PlaneKey(name, LAST_TIME, member)), shift, axis=1)
        np.testing.assert_allclose(actual, expected, atol=np.ptp(expected) / 2000)


@pytest.mark.parametrize(
    ("encoding", "model"),
    [
        ({}, "IFS"),
        ({"marsClass": "ai", "west": 0}, "AIFS"),
        ({"edition": 1, "south_first": True}, "IFS"),
        ({"centre": "kwbc", "packing": "grid_complex_spatial_differencing"}, "GFS"),  # prmsl and gh
    ],
)
def test_grib_encoding_gives_same_run_with_header_model(tmp_path, encoding, model):
    (run,) = read_runs(write_file(tmp_path, "aifs-gfs-ifs.bin", grib.encode_grib(RUN, **encoding)))
    assert run.model == model
    assert_same_run(run, (*SURFACE_VARIABLES, "t2m", "z500"))


def test_grib_values_match_cfgrib(tmp_path):
    path = write_file(tmp_path, "run.grib2", grib.encode_grib(RUN))
    expected = xr.open_dataset(
        path, engine="cfgrib", indexpath="", filter_by_keys={"shortName": "msl"}
    ).msl[-1]
    np.testing.assert_allclose(
        read_runs(path)[0].read_plane(PlaneKey("msl", LAST_TIME)), expected.values[::-1], atol=0.01
    )


def test_grib_wind_at_level_0_is_10_m_wind(tmp_path):
    messages = grib.encode_messages(RUN)
    for key in [key for key in messages if key.variable in ("u10", "v10")]:
        messages[key] = grib.encode_message(RUN, key, level=0)
    (run,) = read_runs(write_file(tmp_path, "run.grib2", b"".join(messages.values())))
    assert_same_run(run, SURFACE_VARIABLES)


def test_grib_orography_is_not_read_as_geopotential(tmp_path):
    messages = grib.encode_messages(RUN)
    for key in [key for key in messages if key.variable == "z500"]:
        messages[key] = grib.encode_message(RUN, key, typeOfLevel="surface")
    (run,) = read_runs(write_file(tmp_path, "run.grib2", b"".join(messages.values())))
    assert run.variables == {*SURFACE_VARIABLES, "t2m"}


def test_multi_field_grib_message_is_read(tmp_path):
    messages = grib.encode_messages(RUN, centre="kwbc", packing="grid_simple")
    for valid_time in RUN.times:
        u, v, offset = (
            messages.pop(PlaneKey("u10", valid_time)),
            messages.pop(PlaneKey("v10", valid_time)),
            16,
        )
        while v[offset + 4] != 4:
            offset += int.from_bytes(v[offset : offset + 4])
        combined = u[:-4] + v[offset:]
        messages[valid_time] = combined[:8] + len(combined).to_bytes(8) + combined[16:]
    assert_same_run(read_runs(write_file(tmp_path, "run.grib2", b"".join(messages.values())))[0])


def move_to_level_axis(dataset, dim, name):
    return dataset.drop_vars("z500").assign({name: dataset.z500.expand_dims({dim: [500]}, 1)})


def index_by_lead(dataset, dim, leads=LEADS):
    return dataset.rename(time=dim).assign_coords({dim: leads}).expand_dims(time=[CYCLE])


LONG_NAMES = {
    "msl": "mean_sea_level_pressure",
    "u10": "10m_u_component_of_wind",
    "v10": "10m_v_component_of_wind",
}
LAYOUTS = {
    "new CDS": (
        move_to_level_axis(DATASET, "pressure_level", "z")
        .rename(time="valid_time")
        .assign_coords(number=0, expver="0001")
    ),
    "old CDS with ERA5T": xr.concat(
        [DATASET.where(DATASET.time < LAST_TIME), DATASET.where(DATASET.time == LAST_TIME)],
        pd.Index([1, 5], name="expver"),
    ),
    "AIWP": (
        move_to_level_axis(DATASET, "level", "z")
        .rename(t2m="t2")
        .assign_coords(time=DATASET.time.values.astype("datetime64[s]").astype(int))
    ),
    "WeatherBench2": (
        index_by_lead(
            move_to_level_axis(DATASET, "level", "geopotential").rename(LONG_NAMES),
            "prediction_timedelta",
        ).transpose(..., "longitude", "latitude")
    ),
    "earth2studio": index_by_lead(
        DATASET.rename(u10="u10m", v10="v10m", latitude="lat", longitude="lon"),
        "lead_time",
        LEADS.astype("m8[ns]").astype(int),
    ),
    "cfgrib": (
        index_by_lead(DATASET, "step")
        .squeeze("time")
        .assign_coords(valid_time=("step", DATASET.time.values))
    ),
    "hPa, knots and heights": (
        move_to_level_axis(DATASET, "plev", "gh")
        .assign(
            prmsl=(DATASET.msl / 100).assign_attrs(units="Pa"),
            u10=(DATASET.u10 / 0.514444).assign_attrs(units="kt"),
            gh=lambda dataset: dataset.gh / 9.80665,
        )
        .drop_vars("msl")
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("suffix", [".nc", ".zarr"])
@pytest.mark.filterwarnings("ignore")
def test_provider_layout_gives_same_run(tmp_path, layout, suffix):
    dataset, path = LAYOUTS[layout], tmp_path / f"run{suffix}"
    if suffix == ".nc":
        dataset.to_netcdf(path)
    else:
        dataset.to_zarr(path)
    assert_same_run(select_run(read_runs(tmp_path)))


def test_zip_with_nc_suffix_is_read(tmp_path):
    DATASET.to_netcdf(tmp_path / "inner.nc")
    with zipfile.ZipFile(tmp_path / "download.nc", "w") as archive:
        archive.write(tmp_path / "inner.nc", "data_stream-oper_stepType-instant.nc")
    assert_same_run(read_runs(tmp_path / "download.nc")[0])


@pytest.mark.parametrize("name", ["run.nc", "run.grib2"])
def test_ensemble_members_are_read(tmp_path, name):
    ensemble = make_run(STORM, hours=6, members=3, drift=1)
    if name.endswith(".nc"):
        convert_to_dataset(ensemble).rename(member="number").to_netcdf(tmp_path / name)
    else:
        write_file(tmp_path, name, grib.encode_grib(ensemble))
    (run,) = read_runs(tmp_path / name)
    key = PlaneKey("msl", ensemble.times[1], 2)
    assert run.members == (0, 1, 2)
    np.testing.assert_allclose(run.read_plane(key), ensemble.read_plane(key), atol=1)


def test_overlapping_files_without_cycles_are_separate_runs(tmp_path):
    DATASET.to_netcdf(tmp_path / "a.nc")
    DATASET.isel(time=slice(1, None)).to_netcdf(tmp_path / "b.nc")
    assert [run.cycle for run in read_runs(tmp_path)] == list(RUN.times[:2])
