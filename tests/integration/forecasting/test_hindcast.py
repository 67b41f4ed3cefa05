"""The hindcast command: decoding, resumption, services and clusters."""

import os
import shutil
import signal
from functools import partial

import pandas as pd
import pytest
from distributed import LocalCluster

from engine.config import load_settings
from engine.evaluation.selection import CaseFilter
from engine.exceptions import EyewallError
from engine.forecasting.service import ForecastService
from engine.formats.fields import grib as grib_reader
from engine.remote.cache import DownloadCache
from engine.utils.cluster import Cluster
from engine.views import verification
from tests.support import grib
from tests.support.command import run_cli
from tests.support.replica import GLOBE
from tests.support.stores import open_forecast_store
from tests.support.storms import (
    CYCLE,
    format_best_deck,
    make_run,
    make_straight_storm,
    write_file,
)

STORMS = [make_straight_storm(), make_straight_storm(25, -35, id="AL102024", name="Other")]
CYCLES = [CYCLE + pd.Timedelta(hours=hours) for hours in (0, 12, 24)]


@pytest.fixture(scope="module")
def season_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("season")
    write_file(directory, "b.dat", "".join(map(format_best_deck, STORMS)))
    for cycle in CYCLES:
        run = make_run(*STORMS, cycle=cycle, hours=12, drift=1)
        write_file(directory, f"{cycle:%d%H}.grib2", grib.encode_grib(run))
    return directory


def run_hindcast(directory, *options):
    return run_cli("hindcast", "--fields", directory, "--tracks", directory, *options)


def test_each_plane_is_decoded_once_for_all_storms(season_directory, monkeypatch):
    calls = []
    decode_plane = grib_reader._decode_plane
    monkeypatch.setattr(
        grib_reader, "_decode_plane", lambda *args: calls.append(args) or decode_plane(*args)
    )
    result = run_hindcast(season_directory, "--workers", 0)
    assert result.out.startswith("6 forecasts from 3 runs")
    assert len(calls) == len(set(calls)) == 3 * 3 * 3


def test_hindcast_forecasts_are_verified_at_each_stage(season_directory):
    run_hindcast(season_directory, "--workers", 0)
    service = ForecastService.from_settings(load_settings(), [season_directory])
    available = verification.list_verifiable_forecasts(service)
    models = verification.select_default_models(available)
    report = verification.compute_report(
        service,
        DownloadCache.from_settings(load_settings()),
        available,
        models,
        CaseFilter(),
        True,
        lambda fraction: None,
    )
    actual = report.by_lead.query("lead_h > 0")[["model", "n"]].to_numpy().tolist()
    assert actual == [
        [f"IFS {stage}", 6] for stage in ("final", "raw", "refined") for _ in range(2)
    ]


@pytest.mark.slow
def test_second_attempt_computes_only_the_run_that_failed(season_directory, tmp_path):
    directory = shutil.copytree(season_directory, tmp_path / "season")
    run = make_run(*STORMS, cycle=CYCLES[1], hours=12)
    messages = (grib.encode_message(run, key, values=run.read_plane(key) / 9) for key in run.planes)
    write_file(directory, "0112.grib2", b"".join(messages))
    result = run_hindcast(directory, "--workers", 2)
    assert result.code == 1
    assert "4 forecasts from 2 runs" in result.out
    assert "2024-09-01 12Z (0112.grib2)" in result.out

    write_file(directory, "0112.grib2", (season_directory / "0112.grib2").read_bytes())
    result = run_hindcast(directory, "--workers", 0, "--output", tmp_path / "all.csv")
    assert result.code == 0
    assert "6 forecasts from 3 runs (2 done before)" in result.out
    assert len(pd.read_csv(tmp_path / "all.csv").drop_duplicates(["storm", "cycle"])) == 6


def test_service_hindcast_covers_the_requested_period(replica, season_directory):
    for cycle in CYCLES[:2]:
        replica.publish_ecmwf(make_run(*STORMS, cycle=cycle, hours=6, grid=GLOBE))
    period = "--start", "2024-09-01", "--end", "2024-09-01"
    result = run_cli(
        "hindcast", "--model", "ifs", "--tracks", season_directory, *period, "--hours", 6
    )
    assert result.code == 0
    assert [row.entry.cycle for row in open_forecast_store().list_rows(STORMS[0].id)] == CYCLES[:2]


def test_external_cluster_retries_the_task_of_a_killed_worker(tmp_path):
    def compute_square(number, marker_path):
        if number == 3 and not marker_path.exists():
            marker_path.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        if number == 0:
            raise ZeroDivisionError
        return number**2

    marker_path = tmp_path / "killed"
    tasks = {str(number): partial(compute_square, number, marker_path) for number in range(6)}
    loopback_options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with LocalCluster(
        n_workers=2, threads_per_worker=1, silence_logs=60, **loopback_options
    ) as cluster:
        results = dict(Cluster(cluster.scheduler_address).run_tasks(tasks))
    assert marker_path.exists()
    assert isinstance(results.pop("0"), EyewallError)
    assert results == {str(number): number**2 for number in range(1, 6)}
