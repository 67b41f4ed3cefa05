"""The Verification page."""

import pytest

from tests.support.command import run_cli


def test_every_detail_view_renders_a_hindcast(start_dashboard, run_data):
    expected_text = {
        "By basin": "North Atlantic, km",
        "Paired": "Track less",
        "Probabilities": "Brier score of hurricane strength",
        "Calibration": "Centres in the cone",
        "Worst cases": "largest errors",
    }
    page = start_dashboard(run_data)("/verification")
    page.click_button("Forecast every run in your directories")
    for view in page.get_widget("Detail").options:
        page.select_option("Detail", view)
        assert page.get_widget("Detail").formatted_values == [view]
        assert expected_text.pop(view, "") in page.text + page.chart_text
    assert not expected_text


def test_shipped_scores_cite_the_paper(start_dashboard, run_data):
    page = start_dashboard(run_data)("/verification")
    page.select_option("Show", "The shipped models")
    assert "As reported by the BaguanCyclone paper" in page.text


@pytest.mark.parametrize(
    ("label", "option"), [("By basin and lead", "--output"), ("Each case", "--cases")]
)
def test_download_equals_the_verify_command(
    start_dashboard, guidance_data, tmp_path, label, option
):
    query = "models=UKM,AVNO&start=2024-09-01T06&seasons=2024&units=nmi"
    page = start_dashboard(guidance_data)(f"/verification?{query}")
    assert "Track error, nmi" in page.chart_text
    inputs = [guidance_data / "a.dat", "--tracks", guidance_data / "b.dat"]
    filters = ["--model=UKM", "--model=AVNO", "--start=2024-09-01T06", "--season=2024"]
    output = ["--units=kt,nmi", "--by=basin,lead", option, tmp_path / "expected.csv"]
    assert run_cli("verify", *inputs, *filters, *output).code == 0
    assert page.download_file(label).content == (tmp_path / "expected.csv").read_bytes()
