"""The forecast desk: model and cycle selection, the headline tiles and the detail tabs."""

import io
import re

import pandas as pd
import pytest

from engine.core.units import KNOT_MS
from tests.support.dashboard_data import (
    DATELINE_STORMS,
    DATELINE_WINDS_KT,
    GULF_QUERY,
    write_track_only_storms,
)

IFS_URL = "/?storm=Gulfie&model=IFS"
BLEND_URL = f"/?{GULF_QUERY}&tab=blend"
FIX_URL = f"/?{GULF_QUERY}&tab=fix"
WIND_LABEL = "1-minute wind, kt"


@pytest.fixture
def open_with_runs(start_dashboard, run_data):
    return start_dashboard(run_data)


@pytest.fixture
def open_with_guidance(start_dashboard, guidance_data):
    return start_dashboard(guidance_data)


def submit_fix(page, values_by_label):
    for label, value in values_by_label.items():
        page.set_value(label, value)
    page.click_button("Recompute")


def get_peak_wind(page):
    return int(page.get_tile("Peak").value.split()[0])


def test_default_model_is_the_blend(open_with_runs):
    assert "Eyewall blend of 3 models" in open_with_runs("/").source_line


def test_tiles_summarize_the_forecast(open_with_runs):
    page = open_with_runs(IFS_URL)
    assert page.get_tile("Now").value == "97 kt"
    assert re.search("Louisiana|Mississippi", page.get_tile("Landfall").value)


def test_source_line_identifies_the_run(open_with_runs):
    pattern = "IFS · cycle 2024-09-01 00Z, .* old .* 1-minute wind .* not an official warning"
    assert re.search(pattern, open_with_runs(IFS_URL).source_line)


@pytest.mark.parametrize(("url", "previous"), [(IFS_URL, "00Z"), (BLEND_URL, "06Z")])
def test_next_cycle_is_compared_with_the_previous_one(open_with_runs, url, previous):
    page = open_with_runs(url)
    page.click_button("next")
    assert "Peak" in page.get_tile(f"Since Sun 1st {previous}").value


def test_change_tile_is_the_difference_of_the_displayed_peaks(open_with_guidance):
    page = open_with_guidance("/?storm=Gulfie&model=AVNO&cycle=2024-09-01T00&units=km/h")
    previous_peak = get_peak_wind(page)
    page.click_button("next")
    assert "06Z" in page.source_line
    change = get_peak_wind(page) - previous_peak
    expected = f"{abs(change)} km/h {'higher' if change > 0 else 'lower'}"
    assert page.get_tile("Since").value == f"Peak {expected if change else 'unchanged'}"


def test_default_cycle_is_the_last_with_a_real_forecast(open_with_guidance):
    assert "AVNO · cycle 2024-09-01 00Z" in open_with_guidance("/?storm=SH022025").source_line


def test_ten_sessions_each_keep_their_own_storm(start_dashboard, tmp_path):
    (directory := tmp_path / "data").mkdir()
    open_page = start_dashboard(write_track_only_storms(directory))
    pages = [open_page(f"/?storm={storm.id}") for storm in DATELINE_STORMS]
    for page, wind_kt in zip(pages, DATELINE_WINDS_KT, strict=True):
        page.run_script()
        assert page.get_tile("Now").value == f"{wind_kt} kt"
        assert f"Now · {wind_kt} kt" in page.get_figure_text()
        limits = page.get_figure()["layout"]["xaxis"]["autorangeoptions"]
        assert limits["maxallowed"] - limits["minallowed"] < 120  # most cross 180 degrees


def test_invalid_query_is_reported(open_with_runs):
    page = open_with_runs("/?storm=../../etc/passwd&cycle=never&units=furlongs&layers=x&tab=y")
    assert "is not in this server's data" in page.text


def test_selected_town_has_an_outlook_in_local_time(open_with_runs):
    page = open_with_runs(f"{IFS_URL}&cycle=2024-09-01T12&tab=places")
    page.select_option("Town", "New Orleans, Louisiana")
    assert re.search("New Orleans, Louisiana: the forecast track passes.*CDT", page.text)


def test_ensemble_legend_counts_the_members(open_with_runs):
    page = open_with_runs("/?storm=Gulfie")
    page.select_option("Model", "GEFS")
    assert "12 members" in page.legend


def test_errors_tab_hides_the_future_until_requested(open_with_runs):
    page = open_with_runs("/?storm=Gulfie&model=GEFS")
    page.select_option("Details", "Errors")
    assert "The future is hidden" in page.text
    assert "What happened" not in page.legend
    page.click_button("Show what happened")
    for model in ("GEFS final", "AVNO", "CLIPER"):
        assert model in page.table_text


def test_blend_tab_lists_the_components(open_with_runs):
    page = open_with_runs(BLEND_URL)
    assert "Eyewall blend of 3 models" in page.source_line
    assert "Weights are means" in page.text
    assert "IFS fields" in page.table_text


def test_blend_is_displayed_with_the_official_forecast(open_with_runs):
    page = open_with_runs(BLEND_URL)
    assert "OFCL of 6 h before, official" in page.legend
    assert "These are not in the blend" in page.text


def test_aid_can_be_selected_while_the_blend_tab_is_open(open_with_runs):
    page = open_with_runs(BLEND_URL)
    page.click_button("next")
    page.select_option("Model", "AVNO")
    assert "AVNO · cycle" in page.source_line


def test_consensus_survives_a_reload(open_with_runs):
    page = open_with_runs("/?storm=Gulfie&tab=aids")
    page.select_option("Consensus of", "AVNO")
    page.select_option("Consensus of", "GEFS")
    page.click_button("Show the consensus")
    for session in (page, open_with_runs(page.url)):
        assert "The equal mean of AVNO, GEFS, each corrected first" in session.text
        assert "Now · 97 kt" in session.get_figure_text()


def test_corrected_fix_changes_a_run_forecast(open_with_runs):
    page = open_with_runs(f"{IFS_URL}&cycle=2024-09-01T12")
    page.select_option("Details", "Correct the fix")
    submit_fix(page, {WIND_LABEL: 130})
    assert page.get_tile("Now").value == "130 kt"
    assert "corrected by the forecaster" in page.source_line
    page.select_option("Details", "Downloads")
    assert set(pd.read_csv(io.BytesIO(page.download_file("CSV").content)).fix) == {"corrected"}


def test_url_restores_a_corrected_fix_in_the_selected_units(open_with_runs):
    page = open_with_runs(f"{IFS_URL}&tab=fix")
    submit_fix(page, {WIND_LABEL: 130})
    page.select_option("Wind units", "km/h")
    assert page.get_tile("Now").value == "241 km/h"
    assert open_with_runs(page.url).get_tile("Now").value == "241 km/h"


def test_fix_in_the_wrong_hemisphere_is_rejected(open_with_guidance):
    page = open_with_guidance(FIX_URL)
    submit_fix(page, {"Longitude, °E": 87.3})
    (form,) = page.app.get("form")
    assert "West and south are negative" in form.error[0].value


@pytest.fixture
def corrected_page(open_with_guidance):
    """The desk after a rejected fix, a valid one, and a change of model to UKM."""
    page = open_with_guidance(FIX_URL)
    submit_fix(page, {"Longitude, °E": 87.3})
    submit_fix(page, {"Longitude, °E": -87.0, WIND_LABEL: 120})
    assert page.get_tile("Now").value == "120 kt"
    page.select_option("Model", "UKM")
    return page


def test_corrected_fix_applies_to_another_model(corrected_page):
    assert re.search("corrected by the forecaster.*UKM", corrected_page.source_line)


def test_corrected_fix_is_exported(corrected_page):
    corrected_page.select_option("Details", "Downloads")
    file = corrected_page.download_file("CSV")
    assert file.file_name == "AL092024_UKM_2024090106_corrected-fix-23.8N-87.0W-120kt.csv"
    first_row = pd.read_csv(io.BytesIO(file.content)).query("stage == 'final'").iloc[0]
    assert (first_row.lead_h, first_row.lon, round(first_row.wind_ms / KNOT_MS)) == (0, -87.0, 120)


def test_invalid_fix_in_the_url_can_be_discarded(open_with_guidance):
    page = open_with_guidance(f"{FIX_URL}&fix=23.8,87.3,97,950")
    assert "Your corrected fix is not used" in page.text
    page.click_button("Return to the observed fix")
    assert "Your corrected fix is not used" not in page.text
