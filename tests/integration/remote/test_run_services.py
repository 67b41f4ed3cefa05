"""Downloading model runs from each provider, including failures and the download cache."""

import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import engine
from engine.core.fields import PlaneKey
from engine.core.units import to_utc
from engine.exceptions import EyewallError
from engine.formats.exports.field_netcdf import convert_to_dataset
from engine.remote import http_client
from tests.support import grib
from tests.support.command import build_command, run_cli
from tests.support.replica import FIELDS, GLOBE, ReplicaServer
from tests.support.storms import (
    CYCLE,
    SURFACE_VARIABLES,
    compute_track_error_km,
    make_run,
    make_straight_storm,
    write_file,
)

STORM = make_straight_storm(lon=-178, hours=24)
RUN = make_run(STORM, hours=24, grid=GLOBE, variables=FIELDS)


def fetch_forecast(model="ifs", cycle=CYCLE, hours=24):
    return engine.forecast(model=model, storm=STORM, cycle=cycle, hours=hours)


def assert_matches_storm(forecast, hours=24):
    assert forecast.best.lead_h.tolist() == list(range(0, hours + 1, 6))
    assert compute_track_error_km(forecast.tracks["raw"], STORM).max() < 80


def list_cached_steps(home):
    return sorted((home / "cache" / "runs").rglob("*.grib2"))


def add_level_dimension(dataset):
    return (
        dataset[list(SURFACE_VARIABLES)]
        .assign(t=dataset.t500.expand_dims(level=[1000, 500], axis=1))
        .drop_attrs()
    )


def test_download_is_limited_to_reported_size_of_required_fields(replica, home):
    replica.publish_ecmwf(RUN)
    result = run_cli(
        "forecast", "--model", "ifs", "--cycle", "2024-09-01T00", "--fix", "18,-178", "--hours", 24
    )
    expected_bytes = sum(
        len(data)
        for key, data in grib.encode_messages(RUN).items()
        if key.variable not in ("t2m", "t500")
    )
    assert f"Downloading {expected_bytes / 1e6:.1f} MB" in result.err and "ECMWF" in result.out
    assert (
        len(replica.list_range_requests()),
        sum(path.stat().st_size for path in list_cached_steps(home)),
    ) == (9 * 5, expected_bytes)


def test_cached_run_needs_no_request(replica):
    replica.publish_ecmwf(RUN)
    fetch_forecast()
    replica.requests.clear()
    assert_matches_storm(fetch_forecast())
    assert not replica.requests


def test_case_study_storm_needs_no_track_file(replica):
    cycle = to_utc("2024-08-25T00")
    shanshan = engine.find_storm(engine.read_storms([], archive=True), "2024233N15148")
    replica.publish_ecmwf(
        make_run(shanshan, cycle=cycle, hours=12, grid=GLOBE), "aifs/0p25/oper", marsClass="ai"
    )
    forecast = engine.forecast(model="aifs", storm="Shanshan", cycle=cycle, hours=12)
    assert (forecast.model, forecast.storm.id) == ("AIFS", "WP112024")
    assert compute_track_error_km(forecast.best, shanshan).max() < 80


def test_model_name_comes_from_grib_content(replica):
    replica.publish_ecmwf(RUN, "aifs/0p25/oper")
    assert fetch_forecast("aifs").model == "IFS"


def test_gfs_run_is_fetched(replica):
    replica.publish_noaa(
        RUN, "/gfs/gfs.{cycle:%Y%m%d/%H}/atmos/gfs.t{cycle:%H}z.pgrb2.0p25.f{lead:03d}"
    )
    assert_matches_storm(forecast := fetch_forecast("gfs"))
    assert forecast.model == "GFS"


def test_aigfs_run_is_fetched_despite_throttling(replica):
    cycle = to_utc("2026-09-01")
    storm = make_straight_storm(cycle=cycle)
    path = (
        "/aigfs/aigfs.{cycle:%Y%m%d/%H}/model/atmos/grib2/aigfs.t{cycle:%H}z.sfc.f{lead:03d}.grib2"
    )
    replica.publish_noaa(
        make_run(storm, cycle=cycle, hours=12, grid=GLOBE), path, generatingProcessIdentifier=137
    )
    replica.faults = {"f006": [302, 429], "f018": [403]}
    forecast = engine.forecast(model="aigfs", storm=storm, cycle=cycle, hours=18)
    assert (forecast.model, forecast.best.lead_h[-1]) == ("AIGFS", 12)


def test_aiwp_reads_byte_ranges_of_gfs_initialized_fallback(replica, tmp_path):
    dataset = add_level_dimension(convert_to_dataset(RUN)).isel(latitude=slice(None, None, -1))
    dataset = dataset.assign({f"other{n}": dataset.t + n for n in range(4)})
    chunks = {
        name: {"zlib": True, "chunksizes": (1,) * (item.ndim - 2) + item.shape[-2:]}
        for name, item in dataset.items()
    }
    dataset.to_netcdf(
        tmp_path / "run.nc", encoding=chunks | {"time": {"units": "seconds since 1970-01-01"}}
    )
    data = (tmp_path / "run.nc").read_bytes()
    replica.files["/aiwp/PANG_v100_GFS/2024/0901/PANG_v100_GFS_2024090100_f000_f240_06.nc"] = data
    assert_matches_storm(forecast := fetch_forecast("pangu"))
    assert forecast.model == "Pangu" and replica.bytes_sent < 0.7 * len(data)


@pytest.mark.filterwarnings("ignore")
def test_era5_recovers_from_missing_chunk_within_valid_times(replica, tmp_path):
    hourly = add_level_dimension(convert_to_dataset(RUN)).reindex(
        time=pd.date_range(CYCLE, periods=72, freq="h")
    )
    hourly = hourly.rename(msl="mean_sea_level_pressure").assign_attrs(
        valid_time_start="1940-01-01", valid_time_stop_era5t="2024-09-01"
    )
    hourly.chunk(time=1).to_zarr(tmp_path / "store", zarr_format=2)
    replica.publish_directory(tmp_path / "store", "/arco")
    replica.faults = {"mean_sea_level_pressure/12": [404]}
    with pytest.raises(EyewallError, match="missing some of its data for 2024-09-01 12Z"):
        fetch_forecast("era5")
    forecast = fetch_forecast("era5")
    assert_matches_storm(forecast, 18)
    assert forecast.model == "ERA5" and forecast.origin.kind == "analysis"
    assert not [path for _, path, _ in replica.requests if path.startswith("/arco/t/")]


def test_watched_directory_provides_latest_run(tmp_path, monkeypatch):
    monkeypatch.setenv("EYEWALL_WATCH", str(tmp_path))
    write_file(tmp_path, "old", grib.encode_grib(RUN))
    write_file(
        tmp_path,
        "new",
        grib.encode_grib(
            make_run(make_straight_storm(lon=-178), cycle=RUN.times[1], hours=24, grid=GLOBE)
        ),
    )
    assert fetch_forecast("folder", None).cycle == RUN.times[1]


def test_partly_published_run_is_completed_on_later_fetch(replica):
    replica.publish_ecmwf(RUN)
    replica.faults = {"-(18|24)h-": [404, 404]}
    assert_matches_storm(forecast := fetch_forecast(), 12)
    assert "published only as far as 12 h" in " ".join(forecast.notes)
    assert_matches_storm(fetch_forecast())


def test_index_without_wind_still_yields_forecast(replica):
    replica.publish_ecmwf(RUN, omitted_variables=("u10", "v10"))
    assert "no 10 m wind" in " ".join(fetch_forecast().notes)


@pytest.mark.parametrize("fault", [503, 429, "cut"])
def test_transient_fault_is_retried(replica, fault):
    replica.publish_ecmwf(RUN)
    replica.faults = {r"-6h.*\.grib2": [fault, fault], r"-12h.*\.index": [fault]}
    assert_matches_storm(fetch_forecast())


@pytest.mark.parametrize("fault", [503, 403, 404, "html", "whole"])
@pytest.mark.parametrize("pattern", [r"\.index", r"\.grib2"])
def test_failing_mirror_fails_over_to_next(replica, monkeypatch, fault, pattern):
    monkeypatch.setenv("EYEWALL_URL_ECMWF", f"{replica.url}/ecmwf,{replica.url}/mirror")
    replica.publish_ecmwf(RUN)
    replica.publish_ecmwf(RUN, root="mirror", bitsPerValue=14)  # so its offsets differ
    replica.faults = {f"^/ecmwf.*{pattern}": [fault] * 999}
    assert_matches_storm(fetch_forecast())


def test_persistent_fault_fails_after_bounded_retries(replica):
    replica.faults = {"": [503] * 999}
    result = run_cli(
        "forecast", "--model", "ifs", "--cycle", "2024-09-01T00", "--fix", "18,-178", "--hours", 24
    )
    assert (result.code, result.err.count("\n")) == (1, 1) and "answered 503" in result.err
    assert len(replica.requests) <= 3 * 5


def test_stale_index_is_rejected_without_caching(replica, home):
    replica.publish_ecmwf(RUN)
    valid_files = dict(replica.files)
    replica.files |= {
        path: b"shifted" + data for path, data in valid_files.items() if path.endswith(".grib2")
    }
    with pytest.raises(EyewallError, match="stale"):
        fetch_forecast()
    assert not list_cached_steps(home)
    replica.files = valid_files
    assert_matches_storm(fetch_forecast())


def test_unreachable_host_falls_back_to_cached_run(replica, monkeypatch):
    replica.publish_ecmwf(RUN)
    fetch_forecast()
    with ReplicaServer() as closed_server:
        monkeypatch.setenv("EYEWALL_URL_ECMWF", closed_server.url)
    assert_matches_storm(forecast := fetch_forecast(cycle=None))
    assert "cannot be reached" in forecast.notes[0] and forecast.notes[0].endswith(" old.")


def test_unresponsive_host_times_out(replica, monkeypatch):
    monkeypatch.setattr(http_client, "READ_TIMEOUT_S", 0.2)
    http_client._get_connection_pool.cache_clear()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        monkeypatch.setenv("EYEWALL_URL_ECMWF", f"http://127.0.0.1:{listener.getsockname()[1]}")
        with pytest.raises(EyewallError, match="cannot be reached"):
            fetch_forecast(cycle=None)
    http_client._get_connection_pool.cache_clear()


@pytest.mark.parametrize("model", ["ifs", "gfs", "graphcast", "era5"])
def test_offline_mode_opens_no_socket(replica, monkeypatch, model):
    monkeypatch.setenv("EYEWALL_OFFLINE", "1")
    monkeypatch.setattr(socket.socket, "connect", lambda *args: pytest.fail("a socket was opened"))
    with pytest.raises(EyewallError, match="Eyewall is offline"):
        fetch_forecast(model)
    assert not replica.requests


@pytest.mark.slow
def test_killed_download_resumes_correctly(replica, home):
    long_run = make_run(make_straight_storm(lon=-178, hours=120), hours=120, grid=GLOBE)
    replica.publish_ecmwf(long_run)
    replica.delay_s = 0.3
    process = subprocess.Popen(
        build_command("forecast", "--model", "ifs", "--cycle", "2024-09-01T00", "--fix", "18,-178")
    )
    while not list_cached_steps(home) and process.poll() is None:
        time.sleep(0.02)
    process.kill()
    assert process.wait() == -signal.SIGKILL
    cached_count, replica.delay_s = len(list_cached_steps(home)), 0
    time.sleep(0.4)
    replica.requests.clear()
    run = engine.fetch_run("ifs", CYCLE)
    assert 0 < cached_count < 21 and len(replica.list_range_requests()) == 3 * (21 - cached_count)
    for valid_time in long_run.times:
        np.testing.assert_allclose(
            np.roll(run.read_plane(PlaneKey("msl", valid_time)), 180, axis=1),
            long_run.read_plane(PlaneKey("msl", valid_time)),
            atol=1,
        )


def test_corrupt_cache_entry_is_downloaded_again(replica, home):
    replica.publish_ecmwf(RUN)
    expected = fetch_forecast().best
    entry_path = list_cached_steps(home)[2]
    entry_path.write_bytes(
        entry_path.read_bytes()[:5000] + bytes(5000) + entry_path.read_bytes()[10_000:]
    )
    replica.requests.clear()
    assert fetch_forecast().best.wind_ms.tolist() == expected.wind_ms.tolist()
    assert len(replica.list_range_requests()) == 9


def test_concurrent_requests_share_one_download(replica):
    replica.publish_ecmwf(RUN)
    with ThreadPoolExecutor(4) as pool:
        for forecast in pool.map(lambda _: fetch_forecast(), range(4)):
            assert_matches_storm(forecast)
    assert len(replica.list_range_requests()) == 9 * 5
