"""The Guidance page."""

import re

import pytest

from tests.support.dashboard import decode_array


@pytest.fixture
def page(start_dashboard, guidance_data):
    return start_dashboard(guidance_data)("/guidance?storm=Gulfie&cycle=2024-09-01T18")


def list_enabled_lines(page):
    groups = page.get_component_data("line-key")["groups"]
    return [line["name"] for group in groups for line in group["lines"] if line["on"]]


def get_first_forecast_wind(page, model):
    trace = next(trace for trace in page.get_figure("winds")["data"] if trace.get("meta") == model)
    return decode_array(trace["y"])[1]


def test_ranking_starts_with_the_most_accurate_aid(page):
    assert re.search("GEFS|UKM", page.tables[0].iloc[0, 0])


def test_blend_weights_are_explained(page):
    assert "Weights are means" in page.text


def test_corrected_stage_raises_a_low_wind(page):
    raw_wind_kt = get_first_forecast_wind(page, "UKM")
    page.select_option("Stage", "Corrected")
    assert get_first_forecast_wind(page, "UKM") > raw_wind_kt + 10


@pytest.mark.parametrize(
    ("mode", "expected"),
    [("Members", ["GEFS"]), ("Last runs", ["Sun 1st 12Z", "Sun 1st 06Z", "Sun 1st 00Z"])],
)
def test_line_mode_resets_the_enabled_lines(page, mode, expected):
    page.emit_event("line-key", "shown", {"names": ["BAMD"]})
    assert list_enabled_lines(page) == ["BAMD"]
    page.select_option("Lines", mode)
    assert list_enabled_lines(page) == expected
