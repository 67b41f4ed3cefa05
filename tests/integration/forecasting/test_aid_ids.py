"""The ATCF aid IDs of exported forecasts."""

from dataclasses import replace

import pytest

import engine
from engine.model_registry import _get_registry
from tests.support.storms import (
    make_aid,
    make_run,
    make_straight_storm,
)

STORM = make_straight_storm(hours=6)


def export_aid_ids(directory, forecasts):
    """Return the aid ID of each track in an ATCF export, by its label and origin kind."""
    engine.write(forecasts, directory / "out.dat")
    rows = (line.split(", ") for line in (directory / "out.dat").read_text().splitlines())
    return {(row[-4], row[-2].split("/")[0]): row[4] for row in rows}


@pytest.fixture(scope="module")
def forecasts(module_home):
    aids = [make_aid(STORM, name) for name in ("HWRF", "HFSA", "HFSB", "HWFI", "IFS", "My model")]
    aids += [
        make_aid(STORM, name, member=member) for name in ("GEFS", "IFS ENS") for member in (1, 50)
    ]
    run = replace(make_run(STORM, hours=6), model="IFS")
    return [*engine.correct(aids, [STORM]), engine.forecast(run, STORM)]


@pytest.fixture
def aid_ids(tmp_path, forecasts):
    return export_aid_ids(tmp_path, forecasts)


def test_aid_ids_are_unique(aid_ids):
    assert len(set(aid_ids.values())) == len(aid_ids) == 27


def test_aid_ids_start_with_a_digit_unlike_real_aids(aid_ids):
    assert aid_ids["HWRF/final/", "guidance"] == "2HWR"
    assert all(len(aid_id) == 4 and aid_id[0].isdigit() for aid_id in aid_ids.values())


def test_aid_ids_are_independent_of_other_forecasts(tmp_path, forecasts, aid_ids):
    for forecast in forecasts:
        assert export_aid_ids(tmp_path, forecast).items() <= aid_ids.items()


def test_registered_models_have_unique_aid_ids(tmp_path):
    aids = [make_aid(STORM, name) for name in _get_registry().by_name]
    aid_ids = export_aid_ids(tmp_path, engine.correct(aids, [STORM]))
    assert len(set(aid_ids.values())) == len(aid_ids) > 400
