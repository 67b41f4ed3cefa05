"""The dashboard on the reference data."""

import pytest

IFS_RUNS = [
    f"fields/ifs/{day}00" for day in (20220925, 20220926, 20220927, 20220928, 20230827, 20230901)
]


@pytest.fixture
def open_page(start_dashboard, reference_path):
    names = [*IFS_RUNS, "tracks/hurdat2", "tracks/jtwc", "guidance/ecmwf-ens-2023"]
    return start_dashboard(*map(reference_path, names))


def test_default_view_is_the_run_of_ian(open_page):
    assert "IFS · cycle 2022-09-25 00Z" in open_page("/").source_line


def test_saola_is_mapped_with_its_neighbour(open_page):
    page = open_page("/")
    page.select_option("Storm", "Saola (WP092023)")
    assert "Eyewall blend" in page.source_line
    page.select_option("Model", "IFS · run")
    assert "IFS · cycle 2023-08-27 00Z" in page.source_line
    page.select_option("Cycle", "2023-09-01 00Z")
    assert "IFS · cycle 2023-09-01 00Z" in page.source_line
    assert "Haikui" in page.get_figure_text()


def test_case_study_blends_the_loaded_guidance(start_dashboard, reference_path):
    names = ["guidance/weatherlab-means/2025-07", "tracks/operational-fixes"]
    page = start_dashboard(*map(reference_path, names))("/cases?case=co-may")
    assert "Eyewall blend of 2 models" in page.source_line
