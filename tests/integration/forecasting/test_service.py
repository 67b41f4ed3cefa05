"""`ForecastService`: finding storms and runs, and computing and saving their forecasts."""

import errno
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import engine
from engine.api.brief import build_briefing
from engine.catalog.availability import select_default_cycle
from engine.catalog.case_studies import load_case_studies
from engine.config import load_settings
from engine.exceptions import EyewallError
from engine.forecasting import pipeline
from engine.forecasting.request import ForecastRequest
from engine.forecasting.service import ForecastService
from engine.plotting.map_data import MapData
from engine.products.formatting.units import Units
from engine.storage.forecasts import load_forecast
from engine.views.guidance import list_aids, load_uncorrected_aid
from tests.support import grib
from tests.support.replica import GLOBE
from tests.support.stores import open_forecast_store, open_upload_store
from tests.support.storms import (
    CYCLE,
    format_best_deck,
    format_deck,
    make_aid,
    make_run,
    make_straight_storm,
    write_file,
)

STORM = make_straight_storm(hours=24)
SESSION_COUNT = 10


@pytest.fixture(scope="module")
def run_bytes():
    return grib.encode_grib(make_run(STORM, hours=24))


@pytest.fixture
def directory(tmp_path, run_bytes):
    (path := tmp_path / "data").mkdir()
    write_file(path, "b.dat", format_best_deck(STORM))
    write_file(path, "a.dat", format_deck(make_aid(STORM), STORM.id, "AVNO"))
    write_file(path, "run.grib2", run_bytes)
    write_file(path, "notes.txt", "Nothing to do with storms.")
    return path


def get_default_forecast(service):
    """Return the first storm's forecast at its default cycle, from IFS if that is available."""
    storm = next(iter(service.storms.values()))
    available = service.list_forecasts(storm)
    cycles = available.get("IFS") or next(iter(available.values()))
    return service.get_forecast(ForecastRequest(storm, cycles[select_default_cycle(storm, cycles)]))


def test_default_without_data_is_an_unsaved_simulation_of_beryl():
    forecast = get_default_forecast(ForecastService.from_settings(load_settings()))
    assert (forecast.storm.name, forecast.cycle) == ("Beryl", pd.Timestamp("2024-06-29 18:00"))
    assert forecast.simulated
    assert not open_forecast_store().list_rows()


@pytest.mark.parametrize("key", [key for key in load_case_studies() if key != "co-may"])
def test_case_study_runs_offline_at_each_key_cycle(key):
    service, case = ForecastService.from_settings(load_settings()), load_case_studies()[key]
    for identifiers in case.storms:
        storm = service.storms[identifiers["id"]]
        for cycle in case.cycles:
            entry = service.list_forecasts(storm)["Simulated"][cycle]
            forecast = service.get_forecast(ForecastRequest(storm, entry))
            remaining_h = (storm.track.stop - cycle) / pd.Timedelta(hours=1)
            assert forecast.best.lead_h[-1] >= min(24, remaining_h)


def test_cached_catalog_matches_the_scan(directory):
    scanned, cached = (
        ForecastService.from_settings(load_settings(), [directory]),
        ForecastService.from_settings(load_settings(), [directory]),
    )
    expected = get_default_forecast(scanned).best.wind_ms.tolist()
    assert get_default_forecast(cached).best.wind_ms.tolist() == expected
    assert list(cached.list_forecasts(cached.get_storm("Test")))[:4] == [
        "Eyewall",
        "IFS",
        "AVNO",
        "CLIPER",
    ]
    assert cached.catalog.runs == scanned.catalog.runs
    assert not cached.catalog.errors


def test_corrupt_cached_catalog_is_rebuilt(directory):
    assert ForecastService.from_settings(load_settings(), [directory]).catalog.runs
    for path in (load_settings().cache_directory / "catalogues").iterdir():
        path.write_bytes(b"junk")
    assert (
        get_default_forecast(ForecastService.from_settings(load_settings(), [directory])).storm.name
        == "Test"
    )


def test_late_aid_is_shifted_to_the_next_cycle(directory):
    service = ForecastService.from_settings(load_settings(), [directory])
    aids = list_aids(service, service.get_storm("Test"), CYCLE + pd.Timedelta(hours=6))
    forecast = load_uncorrected_aid(
        service, next(aid.request for aid in aids if aid.name == "AVNO")
    )
    assert (forecast.model, forecast.origin.cycle) == ("AVNO early", CYCLE)
    assert round(forecast.first.wind_ms[0]) == 45


def test_concurrent_sessions_share_one_computation(directory, monkeypatch):
    calls = []
    refine_run = pipeline.refine_run
    monkeypatch.setattr(
        pipeline,
        "refine_run",
        lambda *args, **kwargs: calls.append(1) or refine_run(*args, **kwargs),
    )
    service, barrier = (
        ForecastService.from_settings(load_settings(), [directory]),
        threading.Barrier(SESSION_COUNT),
    )

    def run_session(_):
        barrier.wait()
        return get_default_forecast(service)

    with ThreadPoolExecutor(SESSION_COUNT) as pool:
        forecasts = set(pool.map(run_session, range(SESSION_COUNT)))
    assert (len(calls), len(forecasts)) == (1, 1)


def test_saved_forecast_is_available_without_its_run(directory):
    expected = get_default_forecast(ForecastService.from_settings(load_settings(), [directory]))
    service = ForecastService.from_settings(load_settings())
    storm = service.get_storm("Test")
    actual = service.get_forecast(
        ForecastRequest(storm, service.list_forecasts(storm)["IFS"][CYCLE])
    )
    assert actual.best.wind_ms.tolist() == expected.best.wind_ms.tolist()


def save_analysis_replay(service):
    storm, cycle = service.get_storm("Beryl"), min(load_case_studies()["beryl"].cycles)
    run = replace(make_run(storm, hours=12, cycle=cycle), model="ERA5", analysis=True)
    return engine.forecast(run, storm)


def test_saved_analysis_ranks_below_the_demonstration():
    service = ForecastService.from_settings(load_settings())
    save_analysis_replay(service)
    assert list(service.list_forecasts(service.get_storm("Beryl")))[:2] == ["Simulated", "ERA5"]


def test_saved_analysis_is_labelled_in_the_briefing():
    service = ForecastService.from_settings(load_settings())
    forecast = save_analysis_replay(service)
    (row,) = open_forecast_store().list_rows()
    reloaded = load_forecast(Path(row.entry.files[0]))
    assert forecast.origin.kind == reloaded.origin.kind == "analysis"
    briefing = build_briefing(MapData(service.get_hazards(reloaded)), False, Units("kt"))
    assert "are not a forecast" in briefing.to_page_html()


def test_analyses_do_not_hide_a_saved_forecast_of_the_same_model(directory):
    expected = get_default_forecast(ForecastService.from_settings(load_settings(), [directory]))
    cycles = (CYCLE + pd.Timedelta(hours=hours) for hours in (0, 6, 12))
    analyses = (make_run(STORM, hours=0, cycle=cycle, grid=GLOBE) for cycle in cycles)
    write_file(directory, "run.grib2", b"".join(map(grib.encode_grib, analyses)))
    service = ForecastService.from_settings(load_settings(), [directory])
    (run,) = service.catalog.runs
    assert (run.name, run.origin.kind, run.step_count) == ("IFS", "analysis", 3)
    storm = service.get_storm("Test")
    entry = service.list_forecasts(storm)["IFS"][CYCLE]
    assert entry.is_saved
    assert len(service.get_forecast(ForecastRequest(storm, entry)).best) == len(expected.best)


def test_neighbours_need_a_recent_fix_but_not_one_at_the_cycle(directory):
    for number, age_h in ((10, 6), (11, 18)):
        cycle = CYCLE - pd.Timedelta(hours=age_h)
        other = make_straight_storm(
            20 + age_h, -60, hours=0, cycle=cycle, id=f"AL{number}2024", name="Other"
        )
        write_file(directory, f"b{number}.dat", format_best_deck(other))
    service = ForecastService.from_settings(load_settings(), [directory])
    neighbours = service.find_neighbours(service.get_storm("Test"), CYCLE)
    assert [neighbour.id for neighbour in neighbours] == ["AL102024"]


def test_full_disk_returns_the_forecast_with_a_note(directory, monkeypatch):
    def raise_disk_full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.fsync", raise_disk_full)
    forecast = get_default_forecast(ForecastService.from_settings(load_settings(), [directory]))
    assert len(forecast.best) == 5
    assert "not saved" in forecast.notes[-1]
    assert "No space left" in forecast.notes[-1]


def list_uploaded_names():
    return [path.name for path in open_upload_store().directory.rglob("*.*")]


def test_upload_is_confined_to_the_upload_directory():
    upload = open_upload_store().add_upload("../../b.dat", format_best_deck(STORM).encode())
    assert upload.content_keys == {"Test 2024"}
    assert list_uploaded_names() == ["b.dat"]


def test_unreadable_upload_is_discarded():
    with pytest.raises(EyewallError, match=r"^junk\.txt is not ATCF"):
        open_upload_store().add_upload("junk.txt", b"hello")
    assert list_uploaded_names() == []


def test_uploads_with_the_same_name_are_both_in_the_catalog():
    for storm in (STORM, make_straight_storm(lon=140, id="WP092024", name="Other")):
        open_upload_store().add_upload("b.dat", format_best_deck(storm).encode())
    assert list_uploaded_names() == ["b.dat", "b.dat"]
    assert {"AL092024", "WP092024"} <= ForecastService.from_settings(load_settings()).storms.keys()
