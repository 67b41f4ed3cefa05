"""Fields in other tools' conventions give the same forecast."""

import eccodes
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import engine
from engine.core.fields import PlaneKey
from engine.core.grid import Grid
from engine.core.units import KNOT_MS
from engine.exceptions import EyewallError
from engine.formats.exports.field_netcdf import convert_to_dataset
from engine.formats.fields.runs import read_runs
from tests.support import grib
from tests.support.storms import (
    CYCLE,
    compute_track_error_km,
    make_run,
    make_straight_storm,
    write_file,
)

STORM = make_straight_storm(hours=24)
RUN = make_run(STORM, hours=24)
DATASET = convert_to_dataset(RUN).drop_attrs().reset_coords(drop=True)
LAT, LON = DATASET.msl.dims[-2:]
LEADS = DATASET.time.values - DATASET.time.values[0]
SIX_HOURS = pd.Timedelta(hours=6)


def forecast_raw_track(path, **options):
    return engine.forecast(path, STORM, **options).first


@pytest.fixture(scope="module")
def expected_track(module_home):
    return forecast_raw_track(RUN)


def assert_same_track(actual, expected):
    assert actual.cycle == CYCLE
    assert actual.lead_h.tolist() == expected.lead_h.tolist()
    for name in ("lat", "lon", "wind_ms", "pressure_hpa"):
        np.testing.assert_allclose(getattr(actual, name), getattr(expected, name), atol=0.05)


def convert_wind_units(units, factor):
    return DATASET.assign(
        {name: (DATASET[name] * factor).assign_attrs(units=units) for name in ("u10", "v10")}
    )


def to_wgrib2_layout(data, cycle=CYCLE):
    names = {
        "msl": "PRMSL_meansealevel",
        "u10": "UGRD_10maboveground",
        "v10": "VGRD_10maboveground",
    }
    attributes = {"reference_time": cycle.timestamp(), "reference_time_type": 3}
    return data.rename(names).assign_coords(time=data.time.assign_attrs(attributes))


def make_thredds_dataset():
    winds = DATASET[["u10", "v10"]].expand_dims(height_above_ground2=[10.0], axis=1)
    names = {
        f"{component}10": f"{component}-component_of_wind_height_above_ground" for component in "uv"
    }
    data = winds.rename(names).assign(Pressure_reduced_to_MSL_msl=DATASET.msl)
    return data.rename(time="time1").assign_coords(reftime=CYCLE)


def make_iris_dataset():
    names = {"msl": "air_pressure_at_sea_level", "u10": "x_wind", "v10": "y_wind"}
    data = xr.Dataset(
        {
            f"m01s{index}": DATASET[name].assign_attrs(standard_name=names[name])
            for index, name in enumerate(names)
        }
    ).rename({LAT: "row", LON: "column", "time": "t"})
    return data.assign_coords(
        row=data.row.assign_attrs(units="degrees_north"),
        column=data.column.assign_attrs(units="degrees_east"),
        t=data.t.assign_attrs(standard_name="time"),
        start=((), CYCLE, {"standard_name": "forecast_reference_time"}),
        height=((), 10.0, {"standard_name": "height", "units": "m"}),
    )


def make_graphcast_dataset():
    names = {"msl": "mean_sea_level_pressure"} | {
        f"{component}10": f"10m_{component}_component_of_wind" for component in "uv"
    }
    return DATASET.rename(names).assign_coords(time=LEADS).expand_dims("batch")


@pytest.mark.parametrize(
    "data",
    [
        convert_wind_units("kn", 1 / KNOT_MS),
        convert_wind_units("km h-1", 3.6),
        make_thredds_dataset(),
        make_iris_dataset(),
        make_graphcast_dataset().assign_coords(datetime=(("batch", "time"), [DATASET.time.values])),
    ],
    ids=["knots", "km/h", "THREDDS", "iris", "GraphCast"],
)
def test_convention_gives_same_track(tmp_path, expected_track, data):
    data.to_netcdf(tmp_path / "run.nc")
    assert_same_track(forecast_raw_track(tmp_path), expected_track)


def test_graphcast_without_dates_uses_cycle_argument(tmp_path, expected_track):
    make_graphcast_dataset().to_netcdf(path := tmp_path / "run.nc")
    assert_same_track(forecast_raw_track(path, cycle=CYCLE), expected_track)


def test_graphcast_without_dates_requires_cycle_argument(tmp_path):
    make_graphcast_dataset().to_netcdf(path := tmp_path / "run.nc")
    with pytest.raises(EyewallError, match="give its cycle"):
        forecast_raw_track(path)


def test_unknown_wind_unit_is_rejected(tmp_path):
    convert_wind_units("beaufort", 0.3).to_netcdf(tmp_path / "run.nc")
    with pytest.raises(EyewallError, match="beaufort"):
        forecast_raw_track(tmp_path / "run.nc")


def test_wgrib2_reference_time_is_cycle_without_step_0(tmp_path, expected_track):
    to_wgrib2_layout(DATASET.isel(time=slice(1, None))).to_netcdf(tmp_path / "gfs.nc")
    assert_same_track(forecast_raw_track(tmp_path), expected_track[1:])


def test_wgrib2_steps_of_two_cycles_are_not_mixed(tmp_path, expected_track):
    for index in range(DATASET.sizes["time"]):
        step = DATASET.isel(time=[index])
        to_wgrib2_layout(step).to_netcdf(tmp_path / f"b{index}.nc")
        to_wgrib2_layout(step.roll({LON: 4}), CYCLE - SIX_HOURS).to_netcdf(
            tmp_path / f"a{index}.nc"
        )
    assert_same_track(forecast_raw_track(tmp_path, cycle=CYCLE), expected_track)


def write_experiments(directory, second_run):
    for name, run in (("exp1", RUN), ("exp2", second_run)):
        (directory / name).mkdir()
        write_file(directory / name, "run.grib2", grib.encode_grib(run))
    return directory


@pytest.fixture(scope="module")
def experiments_directory(tmp_path_factory):
    """Two different runs with the same model and cycle."""
    second_run = make_run(make_straight_storm(north=0.6), hours=24, grid=RUN.grid)
    return write_experiments(tmp_path_factory.mktemp("experiments"), second_run)


def test_identical_runs_are_deduplicated(tmp_path):
    assert [run.model for run in read_runs(write_experiments(tmp_path, RUN))] == ["IFS"]


def test_different_runs_are_labelled_by_directory(experiments_directory):
    models = sorted(run.model for run in read_runs(experiments_directory))
    assert models == ["IFS (exp1)", "IFS (exp2)"]


def test_one_experiment_is_forecast_from_its_directory(experiments_directory, expected_track):
    assert_same_track(forecast_raw_track(experiments_directory / "exp1"), expected_track)


def test_forecast_of_two_experiments_error_names_both(experiments_directory):
    with pytest.raises(EyewallError, match=r"exp1.*exp2"):
        forecast_raw_track(experiments_directory)


@pytest.mark.parametrize(("half_width_deg", "value"), [(3, np.nan), (3, 0), (0.13, -9999)])
def test_invalid_pressure_values_are_filled_with_note(tmp_path, half_width_deg, value):
    fix_time, lat, lon = (getattr(STORM.track, name)[4] for name in ("time", "lat", "lon"))
    near = (abs(DATASET[LAT] - lat) < half_width_deg) & (
        abs((DATASET[LON] - lon + 180) % 360 - 180) < half_width_deg
    )
    mask = near & (DATASET.time == fix_time)
    assert mask.any()
    DATASET.assign(msl=DATASET.msl.where(~mask, value)).to_netcdf(tmp_path / "run.nc")
    forecast, expected = engine.forecast(tmp_path, STORM), engine.forecast(DATASET, STORM)
    assert forecast.hours == 24 and compute_track_error_km(forecast.best, STORM).max() < 30
    np.testing.assert_allclose(forecast.best.wind_ms, expected.best.wind_ms, atol=3)
    assert any("impossible values near the storm at 12 h" in note for note in forecast.notes)


def encode_reduced_gaussian(run, key):
    """Encode a plane as MARS delivers it: GRIB 1, on the reduced N128 grid."""
    handle = eccodes.codes_grib_new_from_samples("reduced_gg_pl_128_grib1")
    lat, lon = (
        xr.DataArray(eccodes.codes_get_array(handle, name)) for name in ("latitudes", "longitudes")
    )
    plane = xr.DataArray(run.read_plane(key), {"lat": run.grid.lat, "lon": run.grid.lon % 360})
    keys = {
        "marsClass": "ea",
        "typeOfLevel": "surface",
        "shortName": grib.get_short_name(key.variable),
    }
    keys |= {"dataDate": int(f"{key.time:%Y%m%d}"), "dataTime": key.time.hour * 100}
    for name, value in (keys | {"bitsPerValue": 16}).items():
        eccodes.codes_set(handle, name, value)
    values = plane.sel(lat=lat, lon=lon, method="nearest").values
    eccodes.codes_set_values(handle, values.astype(float))
    data = eccodes.codes_get_message(handle)
    eccodes.codes_release(handle)
    return data


@pytest.fixture(scope="module", params=[(18, -50), (-35, 1)])
def gaussian_case(request, tmp_path_factory):
    """A storm, and the path of its run on a reduced Gaussian grid."""
    storm = make_straight_storm(*request.param, hours=12)
    run = make_run(storm, hours=12, grid=Grid(-90, 0, 0.25, 0.25, 721, 1440))
    data = b"".join(encode_reduced_gaussian(run, PlaneKey(*key)) for key in run.planes)
    return storm, write_file(tmp_path_factory.mktemp("gaussian"), "era5.grib", data)


def test_regridded_gaussian_values_match_cfgrib(gaussian_case):
    _, path = gaussian_case
    (run,) = read_runs(path)
    expected = xr.open_dataset(path, engine="cfgrib", indexpath="").msl[0]
    plane = xr.DataArray(
        run.read_plane(PlaneKey("msl", CYCLE)), {"y": run.grid.lat, "x": run.grid.lon}
    )
    actual = plane.sel(y=expected.latitude, x=expected.longitude, method="nearest")
    assert abs(actual.values - expected.values).mean() < 10


def test_storm_is_tracked_on_gaussian_grid(gaussian_case):
    storm, path = gaussian_case
    track = engine.forecast(path, storm).first
    assert (track.model, len(track)) == ("ERA5", 3)
    assert compute_track_error_km(track, storm).max() < 60
