"""The Briefing page."""

import pytest


def test_briefing_states_the_current_intensity(start_dashboard, run_data):
    page = start_dashboard(run_data)("/briefing?storm=Gulfie&wall=1")
    assert "Gulfie is a Category 3 storm with winds of 97" in page.briefing


@pytest.mark.parametrize(
    ("label", "signature"), [("PNG", b"\x89PNG"), ("Offline page", b"<!doctype")]
)
def test_download_has_the_requested_format(start_dashboard, run_data, label, signature):
    page = start_dashboard(run_data)("/briefing?storm=Gulfie&wall=1")
    assert page.download_file(f"Briefing: {label}").content.startswith(signature)


def test_selected_storm_replaces_the_active_one(start_dashboard, guidance_data):
    page = start_dashboard(guidance_data)("/briefing")
    assert "Livey" in page.briefing
    page.select_option("Storm", "Gulfie")
    assert "Gulfie" in page.briefing
    assert page.download_file("Briefing: SVG").file_name.startswith("AL092024")
