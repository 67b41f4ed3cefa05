"""`eyewall sources --check`."""

import re

import pytest

from engine.catalog.feeds import create_feed_client
from engine.config import load_settings
from engine.core.units import get_utc_now
from engine.remote.health import build_health_checks, run_health_check
from engine.remote.registry import SERVICES
from tests.support.command import run_cli
from tests.support.feeds import publish_cmc, publish_storm


def run_source_check():
    result = run_cli("sources", "--check")
    rows = [re.split(" {2,}", line) for line in result.out.splitlines()[2:-2]]
    return result, {row[0]: row[1] for row in rows}


@pytest.fixture
def live_replica(replica):
    """Publish every live feed, and fill the cache so that a check could wrongly use it."""
    cycle, storms = replica.publish_live(hours=6)
    replica.publish_tracks(cycle, storms)
    replica.publish_official(cycle, *storms)
    publish_cmc(replica, cycle.floor("12h"), storms[0])
    create_feed_client(load_settings()).fetch_active_storms()
    return replica


def test_check_reports_state_of_every_source(live_replica):
    _, states = run_source_check()
    failing = {name for name, state in states.items() if state == "FAILS"}
    assert failing - {service.name for service in SERVICES} <= {"NHC decks", "IBTrACS", "UCAR"}
    assert (states["ifs"], states["gfs"], states["FNV3 ENS tracks"]) == (
        "works",
        "FAILS",
        "untried",
    )


def test_check_fails_on_broken_feed_despite_cached_copy(live_replica):
    live_replica.faults = {"CurrentStorms": [503] * 99}
    live_replica.files["/jma/targetTc.json"] = b"{broken"
    result, states = run_source_check()
    assert (result.code, states["NHC storms"], states["JMA"]) == (1, "FAILS", "FAILS")
    assert "is busy" in result.out and "Python 3." in result.out.splitlines()[-1]


def check_ifs_tracks():
    return run_health_check("IFS tracks", build_health_checks(load_settings())["IFS tracks"])


def test_missing_ecmwf_tracks_are_no_failure_without_storm(replica):
    replica.publish_lists(get_utc_now(), [])
    assert check_ifs_tracks().state == "untried"


def test_missing_ecmwf_tracks_are_failure_with_active_storm(replica):
    publish_storm(replica)
    assert check_ifs_tracks().state == "FAILS"
