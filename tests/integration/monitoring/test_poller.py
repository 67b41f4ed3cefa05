"""Polling the live feeds of a replica server, and the forecasts that result."""

import gzip
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import engine
from engine.catalog.feeds import create_feed_client
from engine.config import load_settings
from engine.core.units import to_utc
from engine.forecasting.service import ForecastService
from engine.monitoring.alert_monitor import AlertMonitor
from engine.monitoring.poller import PollCycle
from engine.monitoring.site_tables import SiteTable
from engine.remote import cache, model_tracks
from engine.remote.cache import DownloadCache
from engine.remote.nhc_products import load_cached_ships
from engine.views.tropics import load_tropics
from tests.support import bulletins
from tests.support.bufr import encode_bufr
from tests.support.command import run_cli
from tests.support.replica import ReplicaServer
from tests.support.stores import open_download_cache, open_forecast_store
from tests.support.storms import (
    format_deck,
    make_aid,
    make_straight_storm,
    write_file,
)

MODELS = {"IFS", "IFS ENS", "AIFS", "AIFS ENS", "AVNO", "AGFS", "GEFS", "AIGEFS"}
STORM_NAMES = ("Nadia", "Kiko")


def publish_live_feeds(replica):
    """Publish two storms, an invest and a low that has yet to form. Return their cycle."""
    cycle, storms = replica.publish_live(hours=0)
    new_low = make_straight_storm(
        12, -110, hours=120, cycle=cycle, wind_ms=np.linspace(5, 45, 23), id=f"EP70{cycle.year}"
    )
    duplicate = replace(storms[0], id=f"AL70{cycle.year}")
    replica.publish_tracks(cycle, storms, genesis_storms=[new_low, duplicate])
    replica.publish_official(cycle, *storms)
    return cycle


@pytest.fixture
def live_cycle(replica):
    return publish_live_feeds(replica)


@pytest.fixture(scope="module")
def polls(module_home):
    """Record the state after one poll, and after a second poll of unchanged feeds."""
    with ReplicaServer() as replica, pytest.MonkeyPatch.context() as monkeypatch:
        for name, value in replica.build_environment().items():
            monkeypatch.setenv(name, value)
        cycle = publish_live_feeds(replica)
        service = ForecastService.from_settings(load_settings())
        poll_cycle = PollCycle(load_settings(), service, SiteTable, AlertMonitor(load_settings()))
        poll_cycle.run()
        tropics = load_tropics(service, DownloadCache.from_settings(load_settings()))
        storms = {name: service.get_storm(name) for name in STORM_NAMES}
        blends = {name: tropics.forecasts[storm.id] for name, storm in storms.items()}
        first = SimpleNamespace(
            cycle=cycle,
            notes=poll_cycle.notes,
            range_requests=replica.list_range_requests(),
            tropics=tropics,
            blends=blends,
            references={
                name: service.load_reference_forecasts(storm, blends[name].cycle)
                for name, storm in storms.items()
            },
            ships=load_cached_ships(open_download_cache(), storms["Nadia"], cycle),
            saved_rows=open_forecast_store().list_rows(),
            catalog_identity=service.catalog.identity,
        )

        monkeypatch.setattr(cache, "get_age_s", lambda path: 300)
        replica.requests.clear()
        PollCycle(load_settings(), service, SiteTable, AlertMonitor(load_settings())).run()
        second = SimpleNamespace(
            fetched_paths=[path for _, path, _ in replica.requests if path in replica.files],
            saved_rows=open_forecast_store().list_rows(),
            catalog_identity=service.catalog.identity,
        )
    return first, second


@pytest.fixture
def first_poll(polls):
    return polls[0]


@pytest.fixture
def second_poll(polls):
    return polls[1]


def test_poll_reports_no_errors(first_poll):
    assert first_poll.notes == []


def test_poll_downloads_no_fields(first_poll):
    assert not first_poll.range_requests


def test_poll_finds_every_current_storm(first_poll):
    assert sorted(storm.id[:4] for storm in first_poll.tropics.storms) == ["AL02", "WP03", "WP93"]


@pytest.mark.parametrize(("name", "fix_offset_h"), [("Nadia", 3), ("Kiko", 0)])
def test_poll_blends_all_models_from_the_latest_fix(first_poll, name, fix_offset_h):
    blend = first_poll.blends[name]
    assert {origin.model for origin in blend.origin.parents} == MODELS
    assert blend.cycle == first_poll.cycle + pd.Timedelta(hours=fix_offset_h)
    assert len(blend.members) == 74


@pytest.mark.parametrize(("name", "expected"), [("Nadia", {"OFCL"}), ("Kiko", {"JTWC", "JMA"})])
def test_poll_fetches_official_forecasts(first_poll, name, expected):
    assert {forecast.model for forecast in first_poll.references[name]} == expected


@pytest.mark.parametrize("name", STORM_NAMES)
def test_poll_saves_the_blend_for_scoring(first_poll, name):
    blend = first_poll.blends[name]
    entries = [row.entry for row in first_poll.saved_rows if row.entry.storm == blend.storm.id]
    assert blend.cycle in [entry.cycle for entry in entries if entry.record.scored]


def test_poll_fetches_ships(first_poll):
    assert first_poll.ships.sst_c[0] == 29.1


def test_poll_fetches_the_outlook(first_poll):
    assert [area.name for area in first_poll.tropics.outlook] == ["Central Atlantic"]


def test_formation_areas_exclude_existing_storms(first_poll):
    (area,) = first_poll.tropics.formation.areas
    assert (round(area.lon), area.in_2_days, area.in_7_days) == (-118, 1, 1)


def test_second_poll_fetches_the_storm_list_but_no_run(second_poll):
    assert "/nhc/CurrentStorms.json" in second_poll.fetched_paths
    assert not [path for path in second_poll.fetched_paths if "bufr" in path or "tctrack" in path]


def test_second_poll_changes_no_state(first_poll, second_poll):
    assert len(second_poll.saved_rows) == len(first_poll.saved_rows)
    assert second_poll.catalog_identity == first_poll.catalog_identity


def test_blend_command_fetches_the_live_guidance(live_cycle):
    result = run_cli("blend", "--storm", "Kiko")
    assert result.code == 0
    for expected in ("Eyewall blend of 8 models", "JTWC", "JMA"):
        assert expected in result.out


def test_incomplete_ensemble_does_not_replace_its_mean(live_cycle, replica):
    replica.faults = {r"/ap[12]\d": [404] * 99}
    (blend,) = engine.blend(storm="Kiko")
    assert "AEMN" in {origin.model for origin in blend.origin.parents}


def test_local_guidance_matches_a_storm_from_the_feeds(live_cycle, tmp_path):
    (directory := tmp_path / "guidance").mkdir()
    aid = make_aid(make_straight_storm(22, -178, cycle=live_cycle), cycle=live_cycle)
    write_file(directory, "a.dat", format_deck(aid, f"WP07{live_cycle.year}", "UKM"))
    service = ForecastService.from_settings(load_settings(), [directory])
    assert any(storm_id.startswith("WP07") for storm_id in service.storms)
    service.create_feed_client().fetch_active_storms()
    service.merge_feed_tracks()
    assert "UKM" in service.list_forecasts(service.get_storm("Kiko"))
    assert not any(storm_id.startswith("WP07") for storm_id in service.storms)


def test_archived_ensemble_of_a_case_study_stays_in_the_catalog(replica):
    cycle, storm = (
        to_utc("2024-08-25"),
        ForecastService.from_settings(load_settings()).get_storm("Shanshan"),
    )
    path = "/ecmwf/20240825/00z/ifs/0p25/enfo/20240825000000-240h-enfo-tf.bufr"
    replica.files[path] = encode_bufr("12W", cycle, bulletins.make_ensemble_tracks(storm, cycle, 5))
    (blend,) = engine.blend(storm="Shanshan", cycle=cycle)
    model_tracks.delete_expired_tracks(load_settings().cache_directory)
    assert len(blend.members) == 5
    assert cycle in ForecastService.from_settings(load_settings()).list_forecasts(storm)["IFS ENS"]


def test_live_adeck_is_truncated_to_recent_cycles(live_cycle, replica):
    storm = create_feed_client(load_settings()).fetch_active_storms()[0]
    old, recent = (
        make_straight_storm(cycle=cycle)
        for cycle in (live_cycle - pd.Timedelta(days=3), live_cycle)
    )
    deck = "".join(
        format_deck(make_aid(source, cycle=source.track.start), storm.id, "HFSA")
        for source in (old, recent)
    )
    replica.files[f"/nhc_atcf/aid_public/a{storm.id.lower()}.dat.gz"] = gzip.compress(deck.encode())
    guidance = create_feed_client(load_settings()).fetch_recent_aids(storm).guidance
    assert [track.cycle for track in guidance] == [recent.track.start]
