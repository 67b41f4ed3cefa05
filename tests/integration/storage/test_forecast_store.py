"""What the forecast store saves, which forecast is scored, and what is recomputed."""

import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import engine
from engine.config import load_settings
from engine.core.forecast import StorageRecord
from engine.core.units import get_utc_now
from engine.evaluation.selection import CaseFilter
from engine.forecasting.request import ForecastRequest
from engine.forecasting.service import ForecastService
from engine.formats.exports.field_netcdf import convert_to_dataset
from engine.formats.saved_forecast import deserialize_forecast, serialize_forecast, to_jsonable
from engine.remote.cache import DownloadCache
from engine.storage.forecast_index import INDEX_FILENAME
from engine.storage.forecasts import ForecastStore, load_forecast
from engine.views import verification
from tests.support import grib
from tests.support.command import run_cli
from tests.support.storms import (
    CYCLE,
    format_best_deck,
    format_deck,
    make_aid,
    make_run,
    make_straight_storm,
    write_file,
)

STORED = Path(__file__).parents[2] / "stored"
STORM, OTHER = (
    make_straight_storm(hours=36),
    make_straight_storm(25, -35, hours=36, id="AL102024", name="Other"),
)
LATER = CYCLE + pd.Timedelta(hours=12)


@pytest.fixture
def store(home):
    return ForecastStore(home / "data")


@pytest.fixture
def input_directory(tmp_path):
    (directory := tmp_path / "data").mkdir()
    write_file(directory, "b.dat", format_best_deck(STORM) + format_best_deck(OTHER))
    write_file(directory, "run.grib2", grib.encode_grib(make_run(STORM, OTHER, hours=24, drift=1)))
    return directory


def run_hindcast(input_directory):
    return run_cli(
        "hindcast", "--fields", input_directory, "--tracks", input_directory, "--workers", 0
    )


def compute_page_scores(service):
    available = verification.list_verifiable_forecasts(service)
    return verification.compute_report(
        service,
        DownloadCache.from_settings(load_settings()),
        available,
        sorted(available),
        CaseFilter(),
        False,
        lambda _: None,
    ).by_lead


def view_forecast(service, name, cycle=CYCLE, fix=None):
    storm = service.get_storm("Test")
    return service.get_forecast(
        ForecastRequest(storm, service.list_forecasts(storm)[name][cycle], fix)
    )


def make_version_1_text(**changes):
    """Return the stored version 1 file, relabelled as an IFS run, with `changes` applied."""
    saved = json.loads((STORED / "forecast-v1.json").read_text().replace("Simulated", "IFS"))
    return json.dumps(saved | changes)


def test_viewing_forecasts_does_not_change_scores(store, input_directory):
    run_hindcast(input_directory)
    write_file(
        input_directory, "later.grib2", grib.encode_grib(make_run(STORM, cycle=LATER, hours=12))
    )
    write_file(input_directory, "a.dat", format_deck(make_aid(STORM), STORM.id, "IFS"))
    convert_to_dataset(replace(make_run(STORM, hours=24), model="ERA5", analysis=True)).to_netcdf(
        input_directory / "e.nc"
    )
    service = ForecastService.from_settings(load_settings(), [input_directory])
    before = compute_page_scores(service), engine.score(store.data_directory, input_directory)
    for name, cycle in (("IFS tracks", CYCLE), ("IFS", LATER), ("ERA5", CYCLE), ("CLIPER", CYCLE)):
        view_forecast(service, name, cycle)
    view_forecast(service, "IFS", fix=engine.Storm.from_fix(CYCLE, 18, -50, 30).track)
    assert len(store.list_rows()) == 2 + 4
    pd.testing.assert_frame_equal(
        compute_page_scores(ForecastService.from_settings(load_settings(), [input_directory])),
        before[0],
    )
    pd.testing.assert_frame_equal(engine.score(store.data_directory, input_directory), before[1])


def test_viewed_forecast_is_scored_after_hindcast(input_directory):
    view_forecast(
        service := ForecastService.from_settings(load_settings(), [input_directory]), "IFS"
    )
    assert not verification.list_verifiable_forecasts(service)
    verification.hindcast_data_directories(service, lambda _: None)
    assert len(verification.list_verifiable_forecasts(service)["IFS final"]) == 2


def test_shorter_or_what_if_rerun_does_not_supersede_baseline(store, input_directory):
    baseline = engine.forecast(input_directory, "Test", input_directory)
    engine.forecast(input_directory, "Test", input_directory, hours=6)
    engine.forecast(input_directory, "Test", input_directory, fix=(18, -50, 30))
    assert len(list(store.scored_directory.rglob("*.json"))) == 3
    pd.testing.assert_frame_equal(
        engine.score(store.scored_directory, input_directory),
        engine.score(baseline, input_directory),
    )
    (input_directory / "run.grib2").unlink()
    service = ForecastService.from_settings(load_settings(), [input_directory])
    assert view_forecast(service, "IFS").best.wind_ms.tolist() == baseline.best.wind_ms.tolist()
    assert compute_page_scores(service).query("model == 'IFS final'").n.tolist() == [1] * 5


def test_real_time_forecast_takes_precedence_over_replay(store):
    (forecast,) = engine.correct([make_aid(STORM)], [STORM])
    (other,) = engine.correct([make_aid(STORM, wind_factor=0.3)], [STORM])
    store.save_forecast(
        replace(forecast, record=StorageRecord("a", CYCLE + pd.Timedelta(hours=8), 36))
    )
    store.save_forecast(replace(other, record=StorageRecord("b", get_utc_now(), 36)))
    assert [row.entry.record.is_real_time(CYCLE) for row in store.list_rows()] == [True, False]
    pd.testing.assert_frame_equal(
        engine.score(store.scored_directory, [STORM]), engine.score(forecast, [STORM])
    )


def test_manually_entered_storms_are_scored_separately(store, input_directory):
    for fix in ("18,-50", "25,-35"):
        run_cli("forecast", "--fields", input_directory, "--fix", fix)
    assert store.list_storm_ids() == ("FIX-18.0N-50.0W", "FIX-25.0N-35.0W")
    assert (
        set(engine.score(store.scored_directory, input_directory).n)
        == set(
            compute_page_scores(ForecastService.from_settings(load_settings(), [input_directory])).n
        )
        == {2}
    )


def test_duplicate_exports_are_scored_once(store, input_directory):
    run_cli(
        "hindcast",
        "--fields",
        input_directory,
        "--tracks",
        input_directory,
        "--output",
        input_directory / "season.csv",
    )
    shutil.copytree(store.scored_directory, input_directory / "copy")
    assert set(
        compute_page_scores(ForecastService.from_settings(load_settings(), [input_directory])).n
    ) == {2}
    assert set(
        engine.score(
            [store.scored_directory, input_directory], input_directory, homogeneous=False
        ).n
    ) == {2}


def test_recomputing_from_saved_fix_reproduces_forecast(input_directory):
    baseline = engine.forecast(input_directory, "Test", input_directory)
    (input_directory / "run.grib2").unlink()
    service, fix = (
        ForecastService.from_settings(load_settings(), [input_directory]),
        baseline.storm.track[-1:],
    )
    assert serialize_forecast(view_forecast(service, "IFS", fix=fix)) == serialize_forecast(
        baseline
    )
    intensified = view_forecast(service, "IFS", fix=replace(fix, wind_ms=fix.wind_ms + 1))
    assert (intensified.origin.kind, intensified.origin.fix, intensified.stages) == (
        "run",
        "corrected",
        baseline.stages,
    )
    assert intensified.best.spread.cone_km == pytest.approx(baseline.best.spread.cone_km, rel=0.03)


def test_changed_input_or_algorithm_supersedes_saved_forecast(store, input_directory, monkeypatch):
    def read_initial_pressures():
        return [
            track.pressure_hpa[0]
            for track in engine.read_guidance(store.scored_directory)
            if (track.storm, track.stage) == (STORM.id, "final")
        ]

    assert (
        "(0 done before)" in run_hindcast(input_directory).out
        and "(1 done before)" in run_hindcast(input_directory).out
    )
    text = (input_directory / "b.dat").read_text()
    write_file(input_directory, "b.dat", text.replace(" 960,", " 940,"))
    assert "(0 done before)" in run_hindcast(input_directory).out and read_initial_pressures() == [
        940
    ]
    write_file(input_directory, "b.dat", text)
    assert "(1 done before)" in run_hindcast(input_directory).out and read_initial_pressures() == [
        960
    ]
    monkeypatch.setattr("engine.forecasting.runner.ALGORITHM_VERSION", -1)
    assert "(0 done before)" in run_hindcast(input_directory).out


def test_truncated_forecast_is_reported_then_recomputed(store, input_directory, tmp_path):
    run_hindcast(input_directory)
    path = next((store.scored_directory / STORM.id).iterdir())
    original_text = path.read_text()
    os.truncate(path, 900)
    brief_result = run_cli(
        "brief", "--storm", "Test", "--tracks", input_directory, "--output", tmp_path / "a.html"
    )
    assert brief_result.code == 0 and f"{path} is a damaged saved forecast" in brief_result.err
    os.truncate(path, 800)
    result = run_hindcast(input_directory)
    assert (result.code, path.name in result.err, store.list_load_errors()) == (0, True, [])
    assert load_forecast(path).best.wind_ms == pytest.approx(
        deserialize_forecast(original_text, "").best.wind_ms, abs=0.01
    )


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(b"junk" * 999)])
def test_index_is_rebuilt_from_files(store, input_directory, damage):
    run_hindcast(input_directory)
    rows = store.list_rows()
    damage(store.data_directory / INDEX_FILENAME)
    assert sorted(store.list_rows(), key=str) == sorted(rows, key=str)
    assert "(1 done before)" in run_hindcast(input_directory).out


def test_version_1_file_loads_without_loss():
    old = json.loads(make_version_1_text())
    members = [old["tracks"]["refined"] | {"member": number} for number in (0, 1)]
    new = to_jsonable(deserialize_forecast(make_version_1_text(members=members), "file"))
    equal_weight = {"weight": 1.0}  # version 1 had no weighted members
    assert new["tracks"] == {stage: track | equal_weight for stage, track in old["tracks"].items()}
    assert new["ensemble"] == {"refined": [member | equal_weight for member in members]}
    assert (new["source_notes"], new["provenance"]) == (old["notes"], old["provenance"])
    assert new["storm"] == old["storm"] | {
        "fix": "observed",
        "track": old["storm"]["track"] | equal_weight,
    }


def test_version_1_origin_is_inferred():
    old = json.loads(make_version_1_text())
    guidance = {stage: old["tracks"][stage] for stage in ("raw", "final")}
    for changes, expected in (
        ({}, ("run", "observed", "AL092024")),
        ({"fix_corrected": True}, ("run", "corrected", "AL092024")),
        ({"tracks": guidance}, ("guidance", "observed", "AL092024")),
        ({"provenance": {"run": "IFS analysis from 2024"}}, ("analysis", "observed", "AL092024")),
        ({"storm": old["storm"] | {"id": "FIX"}}, ("run", "typed", "FIX-18.0N-50.0W")),
    ):
        forecast = deserialize_forecast(make_version_1_text(**changes), "file")
        assert (forecast.origin.kind, forecast.origin.fix, forecast.storm.id) == expected


def test_version_1_store_is_read_without_modification(store):
    (directory := store.scored_directory / STORM.id).mkdir(parents=True)
    path = write_file(directory, "20240901T0000_IFS_0123456789ab.json", make_version_1_text())
    assert view_forecast(
        ForecastService.from_settings(load_settings()), "IFS"
    ).best.lead_h.tolist() == [0, 6]
    assert path.read_text() == make_version_1_text()
