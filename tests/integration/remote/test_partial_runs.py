"""Runs that are late, partly published or missing a step."""

import pandas as pd
import pytest

import engine
from engine.catalog.availability import select_default_cycle
from engine.catalog.feeds import create_feed_client
from engine.config import load_settings
from engine.core.units import get_utc_now
from engine.forecasting.request import ForecastRequest
from engine.forecasting.service import ForecastService
from engine.monitoring.alert_monitor import AlertMonitor
from engine.monitoring.poller import PollCycle
from engine.monitoring.site_tables import SiteTable
from engine.products.formatting.headline import build_headline_tiles
from engine.products.formatting.phrases import list_caveats
from engine.products.formatting.units import Units
from engine.remote import http_client, model_tracks, source
from engine.remote.registry import LIVE_SERVICE
from engine.storage.forecasts import ForecastStore
from tests.support import grib
from tests.support.replica import GLOBE
from tests.support.storms import CYCLE, format_best_deck, make_run, make_straight_storm, write_file

SIX_HOURS = pd.Timedelta(hours=6)


@pytest.fixture
def store(home):
    return ForecastStore(home / "data")


def test_ecmwf_outage_flags_older_guidance(replica):
    cycle, storms = replica.publish_live(hours=0)
    older = [make_straight_storm(20, -60, hours=120, cycle=cycle - SIX_HOURS, id=storms[0].id)]
    replica.publish_tracks(cycle - SIX_HOURS, older)
    replica.publish_ecmwf(make_run(*older, cycle=cycle - SIX_HOURS, hours=12, grid=GLOBE))
    model_tracks.fetch_tracks(
        create_feed_client(load_settings()), model_tracks.PRIMARY_FEEDS, get_utc_now()
    )
    engine.fetch_run("ifs", cycle - SIX_HOURS)
    replica.faults = {"^/ecmwf": [503] * 999}
    settings = load_settings()
    poll_cycle = PollCycle(
        settings, ForecastService.from_settings(settings), SiteTable, AlertMonitor(settings)
    )
    poll_cycle.run()
    poll_cycle.fetch_fields()
    notes = " ".join(poll_cycle.notes)
    assert f"IFS ENS tracks are from the older run of {cycle - SIX_HOURS:%Y-%m-%d %H}Z" in notes
    assert f"This is the cached IFS run of {cycle - SIX_HOURS:%Y-%m-%d %H}Z" in notes
    assert "is busy" in notes and "not published" not in notes


def test_busy_mirror_is_not_reported_as_unpublished(replica, monkeypatch):
    monkeypatch.setenv("EYEWALL_URL_ECMWF", f"{replica.url}/ecmwf,{replica.url}/mirror")
    replica.faults = {"^/mirror": [(503, {"Retry-After": "3600"})] * 99}
    with pytest.raises(http_client.ServiceBusyError, match="is busy"):
        engine.fetch_run("ifs", CYCLE, hours=6)


def test_complete_remote_run_is_preferred_to_newer_partial_run(store, replica):
    cycle, (nadia, _) = replica.publish_live(hours=12)
    replica.publish_ecmwf(make_run(nadia, cycle=cycle - SIX_HOURS, hours=120, grid=GLOBE))
    assert engine.fetch_run("ifs").cycle == cycle - SIX_HOURS
    engine.fetch_run("ifs", cycle)
    create_feed_client(load_settings()).fetch_active_storms()
    service = ForecastService.from_settings(load_settings())
    storm = service.get_storm("Nadia")
    cycles = service.list_forecasts(storm)["IFS (online)"]
    assert (
        select_default_cycle(storm, cycles)
        == service.select_best_forecast(storm).entry.cycle
        == cycle - SIX_HOURS
    )
    service.save_run_forecasts(cycles[cycle], [storm])
    assert not store.list_rows()
    partial = service.get_forecast(ForecastRequest(storm, cycles[cycle]))
    assert list_caveats(partial, Units())[0].startswith("Partial forecast: the run ends at 12 h")
    assert (
        build_headline_tiles(service.get_hazards(partial), None, Units())[2].value
        == "Unknown after 12 h"
    )


def test_complete_local_run_is_preferred_to_newer_partial_run(tmp_path, monkeypatch):
    cycle = get_utc_now().floor("6h") - SIX_HOURS
    storm = make_straight_storm(cycle=cycle, hours=48, id=f"AL02{cycle.year}")
    directory = tmp_path / "runs"
    directory.mkdir()
    monkeypatch.setenv("EYEWALL_WATCH", str(directory))
    write_file(directory, "b.dat", format_best_deck(storm.known_at(cycle)))
    write_file(
        directory, "old", grib.encode_grib(make_run(storm, cycle=cycle - SIX_HOURS, hours=36))
    )
    complete = grib.encode_grib(make_run(storm, cycle=cycle, hours=36))
    for name, data, expected in (
        ("new", complete[: len(complete) // 2], cycle - SIX_HOURS),
        ("new.filepart", complete, cycle - SIX_HOURS),
        ("new", complete, cycle),
    ):
        write_file(directory, name, data)
        service = ForecastService.from_settings(load_settings())
        assert service.select_best_forecast(service.get_storm("Test")).entry.cycle == expected
        (forecast,) = engine.forecast_active(tracks=directory / "b.dat", model="folder").values()
        assert forecast.origin.cycle == expected


def test_missing_step_is_bridged_with_note(replica):
    storm = make_straight_storm(hours=48)
    replica.publish_ecmwf(make_run(storm, hours=48, grid=GLOBE))
    replica.faults = {"-24h-": [404] * 9}
    fresh = engine.forecast(model="ifs", storm=storm, cycle=CYCLE, hours=48)
    for forecast in (
        fresh,
        ForecastService.from_settings(load_settings()).get_forecast(
            ForecastRequest(storm, LIVE_SERVICE.build_catalog_entry(CYCLE))
        ),
    ):
        assert forecast.best.lead_h.tolist() == list(range(0, 49, 6))
        assert forecast.best.status[4] == "bridged" and "no step at 24 h" in " ".join(
            forecast.notes
        )


def test_catalog_omits_run_before_publication_time(monkeypatch):
    monkeypatch.setattr(source, "get_utc_now", lambda: CYCLE + SIX_HOURS)
    assert (
        max(
            ForecastService.from_settings(load_settings()).list_forecasts(
                make_straight_storm(hours=0)
            )["IFS (online)"]
        )
        == CYCLE - SIX_HOURS
    )
