"""The Case studies page."""

import re

import pandas as pd

from engine.climatology.best_tracks import find_archived_storm
from tests.support.replica import GLOBE
from tests.support.storms import make_run


def test_simulated_run_is_flagged(start_dashboard):
    assert "Simulated run: a demonstration" in start_dashboard()("/cases").text


def test_twin_case_maps_the_second_storm(start_dashboard):
    page = start_dashboard()("/cases")
    page.select_option("Case", "Trami and Kong-rey")
    assert "Kong-rey" in page.get_figure_text("case-map")


def test_case_without_a_track_offers_a_download(start_dashboard):
    page = start_dashboard()("/cases")
    page.select_option("Case", "Co-May")
    assert "Fetch its track" in page.text


def test_narrative_uses_the_selected_units(start_dashboard):
    page = start_dashboard()("/cases?case=trami-kong-rey&units=km/h")
    assert re.search(r"to 2\d\d km/h in three days", page.text)


def test_key_cycle_selects_its_storm(start_dashboard):
    page = start_dashboard()("/cases?case=trami-kong-rey")
    page.select_option("Key cycle", "Kong-rey deepens")
    assert page.get_widget("Storm").formatted_values == ["Kong-rey"]


def test_downloaded_run_replaces_the_simulated_one(replica, start_dashboard):
    shanshan = find_archived_storm("2024233N15148")
    run = make_run(shanshan, cycle=pd.Timestamp("2024-08-25"), hours=24, grid=GLOBE)
    replica.publish_ecmwf(run, "aifs/0p25/oper", marsClass="ai")
    open_page = start_dashboard()
    desk = open_page("/?storm=Shanshan")
    desk.click_button("Use the real AIFS run")
    desk.click_button("Download and forecast")
    assert "AIFS · cycle 2024-08-25 00Z" in desk.source_line
    assert "AIFS · cycle" in open_page("/cases?case=shanshan").source_line
