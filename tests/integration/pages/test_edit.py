"""The My forecast page: drafts and publication."""

import re

import pytest

import engine
from engine.core.units import KNOT_MS
from tests.support.dashboard_data import GULF_QUERY

WIND_COLUMN = "Wind kt"


@pytest.fixture
def open_page(start_dashboard, guidance_data):
    return start_dashboard(guidance_data)


@pytest.fixture
def ann(open_page):
    """The first forecaster's session, with a draft of UKM that peaks at 145 kt."""
    page = open_page(f"/edit?{GULF_QUERY}&model=UKM")
    page.edit_cell(1, WIND_COLUMN, 145)
    return page


@pytest.fixture
def bob(open_page, ann):
    """The second forecaster's session: Ann's link, edited to peak at 125 kt."""
    page = open_page(ann.url)
    assert page.get_tile("Peak").value == "145 kt"
    page.edit_cell(1, WIND_COLUMN, 125)
    return page


def publish_draft(page, author, label="Publish"):
    page.set_value("Publish under the name", author)
    page.click_button(label)


@pytest.fixture
def republished(ann, bob):
    """Bob's session, after he has published in place of Ann."""
    publish_draft(ann, "Ann")
    bob.run_script()
    publish_draft(bob, "Bob", "Publish in its place")
    return bob


def test_wind_out_of_range_is_rejected(open_page):
    page = open_page(f"/edit?{GULF_QUERY}&model=UKM")
    page.edit_cell(0, WIND_COLUMN, 900)
    assert "wind must be from 5 to 200 kt" in page.text
    page.edit_cell(1, WIND_COLUMN, 145)
    assert page.get_tile("Peak").value == "145 kt"


def test_editing_a_shared_link_leaves_the_original_draft(open_page, ann, bob):
    assert bob.get_tile("Peak").value == "125 kt"
    assert open_page(ann.url).get_tile("Peak").value == "145 kt"


def test_draft_is_compared_with_the_published_forecast(ann, bob):
    publish_draft(ann, "Ann")
    bob.run_script()
    assert bob.find_widgets("Publish in its place")
    assert bob.get_tile("Beside Ann's").value == "Peak 20 kt lower"


def test_replaced_publication_stays_downloadable(republished, tmp_path):
    assert re.search("Ann, published .*: replaced", republished.text)
    (path := tmp_path / "a.dat").write_bytes(republished.download_file("A-deck", index=-1).content)
    (aid,) = engine.read_guidance(path)
    assert (aid.model, round(aid.wind_ms.max() / KNOT_MS)) == ("Ann", 145)


def test_desk_defaults_to_the_latest_publication(open_page, republished):
    assert "Bob, published" in open_page(f"/?{GULF_QUERY}").source_line
    blend = open_page(f"/?{GULF_QUERY}&model=Eyewall")
    assert "Bob has published a forecast for this cycle" in blend.text


def test_verification_flags_a_late_publication(open_page, republished):
    assert "perhaps with hindsight: 1" in open_page("/verification?models=Ann final,UKM").text
