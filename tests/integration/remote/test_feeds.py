"""Storm lists, decks and track feeds, including outages."""

import gzip
import json
import os

import pandas as pd
import pytest

from engine.catalog.feeds import create_feed_client
from engine.config import load_settings
from engine.core.units import get_utc_now
from engine.exceptions import EyewallError
from engine.remote import warning_centres
from engine.remote.cache import DownloadCache
from tests.support import bulletins
from tests.support.command import run_cli
from tests.support.replica import format_vitals
from tests.support.storms import (
    CYCLE,
    format_best_deck,
    format_deck,
    make_aid,
    make_straight_storm,
)

SIX_HOURS = pd.Timedelta(hours=6)
VITALS = f"/ucar/tcvitals_open/combined_tcvitals.{get_utc_now().year}.dat"


def set_classification(replica, code):
    storm_list = json.loads(replica.files["/nhc/CurrentStorms.json"])
    storm_list["activeStorms"][0]["classification"] = code
    replica.files["/nhc/CurrentStorms.json"] = json.dumps(storm_list).encode()


@pytest.mark.parametrize(("code", "names"), [("PC", ["Nadia", "Kiko"]), ("PTC", ["Kiko"])])
def test_potential_cyclone_is_active_unlike_post_tropical(replica, code, names):
    replica.publish_live(hours=0)
    set_classification(replica, code)
    assert [
        storm.name for storm in create_feed_client(load_settings()).fetch_active_storms()
    ] == names


def test_advisory_extends_best_track_ending_as_disturbance(replica):
    cycle, (nadia, _) = replica.publish_live(hours=0)
    deck = f"/nhc_atcf/btk/b{nadia.id.lower()}.dat"
    replica.files[deck] = replica.files[deck].replace(b"TS,", b"DB,")
    assert (
        create_feed_client(load_settings()).fetch_active_storms()[0].track.stop
        == cycle + SIX_HOURS / 2
    )


def test_nhc_outage_reports_its_basins_as_unknown(replica):
    replica.files["/jtwc/rss/jtwc.rss"] = bulletins.make_rss_feed()
    replica.faults = {"CurrentStorms": [503] * 99}
    for command in ("storms", "forecast"):
        result = run_cli(command, "--active")
        assert (result.code, result.out) == (1, "")
        assert "North Atlantic and East Pacific are unknown" in result.err and "503" in result.err


def test_jtwc_outage_falls_back_to_current_relayed_warnings(replica):
    cycle, (_, kiko) = replica.publish_live(hours=0)
    replica.faults = {"^/jtwc/": [403] * 9, "^/ucar": [503] * 99}
    replica.files["/jtwc_relay/wtpn52.pgtw..txt"] = bulletins.make_jtwc_warning(kiko, cycle)
    replica.files["/jtwc_relay/wtpn51.pgtw..txt"] = bulletins.make_jtwc_warning(
        make_straight_storm(), CYCLE
    )
    feeds = create_feed_client(load_settings())
    assert [storm.name for storm in feeds.fetch_active_storms()] == ["Nadia", "Kiko"]
    assert not feeds.unavailable_basins and len(warning_centres.fetch_jtwc_bulletins(feeds)) == 1


def test_week_old_feed_is_reported_as_stale(replica):
    cycle = (get_utc_now() - pd.Timedelta(days=7)).floor("6h")
    replica.files[VITALS] = format_vitals(
        make_straight_storm(lon=140, cycle=cycle, hours=0, id="WP012024")
    ).encode()
    feeds = create_feed_client(load_settings())
    assert feeds.fetch_active_storms() == []
    assert "7 days old" in " ".join(feeds.notes)


@pytest.mark.parametrize("fault", [503, "html", 403])
def test_failing_feed_falls_back_to_cached_copy(replica, home, fault):
    replica.publish_live(hours=0)
    create_feed_client(load_settings()).fetch_active_storms()
    for path in (home / "cache").glob("[fl]*/*"):
        os.utime(path, (0, path.stat().st_mtime - 7200))
    replica.faults = {"": [fault] * 999}
    feeds = create_feed_client(load_settings())
    assert [storm.name for storm in feeds.fetch_active_storms()] == ["Nadia", "Kiko"]
    assert "as it was 2 h ago" in feeds.notes[0]


def test_jtwc_outage_without_vitals_reports_its_basins_as_unknown(replica):
    replica.publish_live(hours=0)
    del replica.files[VITALS], replica.files["/jtwc/rss/jtwc.rss"]
    feeds = create_feed_client(load_settings())
    assert [storm.name for storm in feeds.fetch_active_storms()] == ["Nadia"]
    assert (
        "West Pacific, North Indian, South Indian and South Pacific are unknown" in feeds.notes[0]
    )


def test_unparseable_download_is_not_cached(replica, home):
    replica.files["/nhc/CurrentStorms.json"] = b"Service unavailable"
    with pytest.raises(EyewallError, match="cannot be read"):
        warning_centres.fetch_nhc_storms(create_feed_client(load_settings()))
    assert DownloadCache(home / "cache").get_size_bytes() == 0


def test_past_deck_is_fetched_from_nhc_archive(replica):
    storm = make_straight_storm()
    deck = format_deck(make_aid(storm), storm.id, "AVNO").encode()
    replica.files["/nhc_atcf/archive/2024/aal092024.dat.gz"] = gzip.compress(deck)
    assert create_feed_client(load_settings()).fetch_deck("a", storm).guidance[0].model == "AVNO"


def test_southern_deck_is_found_under_previous_year(replica):
    storm = make_straight_storm(-12, 80, id="SH022025")
    replica.files["/ucar/bdecks_open/2024/bsh022025.dat"] = format_best_deck(storm).encode()
    assert (
        create_feed_client(load_settings()).fetch_deck("b", "SH022025").storms[0][1].id
        == "SH022025"
    )
