"""The stale-data notice, the outage line and the health report."""

import pytest

from engine.core.units import format_cycle
from engine.monitoring import freshness
from tests.support.poll_status import make_poll_status


@pytest.mark.parametrize("is_live", [True, False])
def test_recent_poll_is_not_stale(is_live):
    assert freshness.get_stale_reason(make_poll_status(age_min=11), is_live) == ""


def test_new_installation_is_not_stale():
    assert freshness.get_stale_reason(None, is_live=False) == ""


@pytest.mark.parametrize(
    ("is_live", "cause"), [(True, "no poll has finished"), (False, "Live is off")]
)
def test_old_poll_is_stale(is_live, cause):
    status = make_poll_status(age_min=20)
    expected = f"Not updating since {format_cycle(status.time)}: {cause}."
    assert freshness.get_stale_reason(status, is_live) == expected


@pytest.mark.parametrize(("outage_min", "is_stale"), [(6, False), (20, True)])
def test_only_a_lasting_outage_is_stale(outage_min, is_stale):
    status = make_poll_status(
        failing=["NHC storms", "JTWC", "JMA", "TCVitals"], outage_min=outage_min
    )
    reason = freshness.get_stale_reason(status, is_live=True)
    assert reason.endswith("no data from any warning centre.") == is_stale


@pytest.mark.parametrize(("basin", "is_stale"), [("NA", True), ("WP", False), (None, False)])
def test_outage_of_one_centre_affects_only_its_basins(basin, is_stale):
    status = make_poll_status(failing=["NHC storms"], outage_min=60)
    assert bool(freshness.get_stale_reason(status, True, basin)) == is_stale


@pytest.mark.parametrize(
    ("failing", "expected"),
    [
        ([], ""),
        (["JMA"], "1 feed is failing: JMA."),
        (["JTWC", "JMA"], "2 feeds are failing: JTWC, JMA."),
        (["NHC storms", "JTWC", "JMA", "TCVitals"], "Every feed is failing."),
    ],
)
def test_outage_is_one_line(failing, expected):
    assert freshness.format_outage(make_poll_status(failing=failing)) == expected


def test_check_time_counts_the_failed_feeds():
    text = freshness.format_check_time(make_poll_status(failing=["JMA"]))
    assert text.endswith("Z, except 1 that failed.")


def test_check_time_does_not_claim_a_check_that_failed():
    status = make_poll_status(failing=["NHC storms", "JTWC", "JMA", "TCVitals"])
    assert freshness.format_check_time(status).startswith("No storm list could be fetched")


def test_check_time_of_an_earlier_day_has_its_date():
    status = make_poll_status(age_min=24 * 60)
    assert f"{status.time:%Y-%m-%d %H:%M}Z" in freshness.format_check_time(status)


@pytest.mark.parametrize(
    ("options", "is_live", "has_alert_errors", "expected"),
    [
        ({}, True, False, "ok"),
        ({}, True, True, "degraded"),
        ({"failing": ["JMA"]}, True, False, "degraded"),
        ({"age_min": 20}, True, False, "stale"),
        ({"age_min": 20}, False, False, "ok"),
    ],
)
def test_health_status(options, is_live, has_alert_errors, expected):
    report = freshness.build_health_report(make_poll_status(**options), is_live, has_alert_errors)
    assert report["status"] == expected


def test_health_report_omits_error_messages():
    status = make_poll_status(failing=["JMA"])
    assert status.failed_feeds[0].error not in str(
        freshness.build_health_report(status, True, False)
    )
