"""The Inside the model page."""

import re

import pytest

from tests.support.dashboard import decode_array

RUN_QUERY = "storm=Gulfie&model=IFS&cycle=2024-09-01T00"
INSIDE_URL = f"/inside?{RUN_QUERY}&lead=24"


@pytest.fixture
def open_page(start_dashboard, guidance_data):
    return start_dashboard(guidance_data)


def test_diagnostics_require_a_run_with_fields(start_dashboard, run_data):
    page = start_dashboard(run_data)("/?storm=Gulfie&model=GEFS")
    page.navigate_to("inside")
    assert "this forecast is a track alone" in page.text
    page.select_option("Model", "IFS · run")
    assert re.search(r"entropy is [\d.]+ nats", page.text)


def test_tiles_list_the_four_stages(open_page):
    stages = ["1. Raw", "2. Refined centre", "3. Refined strength", "4. Final"]
    for stage, label in zip(stages, open_page(INSIDE_URL).tiles, strict=True):
        assert stage in label


def test_final_stage_has_the_same_wind_as_the_desk(open_page):
    desk_labels = open_page(f"/?{RUN_QUERY}").get_figure_text()
    (desk_wind,) = re.findall("Mon 2nd 00Z · (.*)", desk_labels)
    assert desk_wind in open_page(INSIDE_URL).get_tile("4. Final").value


def test_outlined_region_contains_the_refined_centre(open_page):
    traces = open_page(INSIDE_URL).get_figure("panel-3")["data"]
    region = next(trace for trace in traces if trace.get("line", {}).get("width") == 2.5)
    centre = next(trace for trace in traces if trace.get("hovertext") == ["Refined centre"])
    for axis in "xy":
        outline = decode_array(region[axis])
        assert outline.min() <= decode_array(centre[axis])[0] <= outline.max()
