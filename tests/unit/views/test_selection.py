import pandas as pd
import pytest

from engine.catalog.track_entries import GeneratedEntry
from engine.core.units import KNOT_MS, get_utc_now
from engine.exceptions import EyewallError
from engine.model_registry import BLEND, CONSENSUS, DUTY_FORECAST
from engine.views.selection import (
    build_consensus_entries,
    format_cycle_id,
    format_fix,
    parse_fix,
    resolve_cycle,
    should_follow_default,
)
from tests.support.storms import CYCLE, make_straight_storm

NEXT_CYCLE = CYCLE + pd.Timedelta(hours=6)
ENTRIES = {cycle: GeneratedEntry.from_blend(BLEND, cycle) for cycle in (CYCLE, NEXT_CYCLE)}


@pytest.mark.parametrize(("minutes", "expected"), [(0, "2024-09-01T00"), (30, "2024-09-01T00:30")])
def test_format_cycle_id_omits_zero_minutes(minutes, expected):
    assert format_cycle_id(CYCLE + pd.Timedelta(minutes=minutes)) == expected


def test_resolve_cycle_defaults_without_request():
    assert resolve_cycle(ENTRIES, "", CYCLE) == (CYCLE, "")


@pytest.mark.parametrize("requested_id", ["2024-09-01T06", "2024-09-01 06:00"])
def test_resolve_cycle_accepts_available_cycle(requested_id):
    assert resolve_cycle(ENTRIES, requested_id, CYCLE) == (NEXT_CYCLE, "")


def test_resolve_cycle_falls_back_to_nearest():
    cycle, warning = resolve_cycle(ENTRIES, "2024-09-03T00", CYCLE)
    assert cycle == NEXT_CYCLE
    assert warning.startswith("This model has no forecast from")


def test_resolve_cycle_reports_invalid_time():
    cycle, warning = resolve_cycle(ENTRIES, "nonsense", CYCLE)
    assert cycle == CYCLE
    assert "nonsense" in warning


def test_consensus_covers_every_cycle_of_its_aids():
    available = {name: {cycle: ENTRIES[cycle]} for name, cycle in zip("BA", ENTRIES)}
    assert list(build_consensus_entries(available, ["A", "B"])[CONSENSUS]) == [CYCLE, NEXT_CYCLE]


@pytest.mark.parametrize("aid_names", [[], ["A"], ["A", "unknown"]])
def test_consensus_requires_two_available_aids(aid_names):
    assert build_consensus_entries({"A": ENTRIES, "B": ENTRIES}, aid_names) == {}


@pytest.mark.parametrize(("has_edits", "expected"), [(False, True), (True, False)])
def test_current_storm_follows_default_unless_edited(has_edits, expected):
    storm = make_straight_storm(hours=0, cycle=get_utc_now().floor("6h"))
    assert should_follow_default(storm, BLEND, has_edits) == expected


@pytest.mark.parametrize(("default", "expected"), [(DUTY_FORECAST, True), (BLEND, False)])
def test_past_storm_follows_only_published_forecast(default, expected):
    assert should_follow_default(make_straight_storm(), default, has_edits=False) == expected


def test_fix_round_trips_through_text():
    fix = parse_fix(format_fix(23.5, -87.0, 100 * KNOT_MS, 950.0), CYCLE)
    actual = fix.lat[-1], fix.lon[-1], fix.wind_ms[-1], fix.pressure_hpa[-1]
    assert actual == pytest.approx((23.5, -87.0, 100 * KNOT_MS, 950.0))


@pytest.mark.parametrize("text", ["23,-87", "a,b,c,d", "1,2,3,4,5"])
def test_parse_fix_rejects_malformed_text(text):
    with pytest.raises(EyewallError, match="is not a position, wind and pressure"):
        parse_fix(text, CYCLE)
