"""`forecast --active` with no active storm replaces the outputs of an earlier run."""

import json

import pandas as pd
import pytest
import xarray as xr

import engine
from engine.formats.exports.table import COLUMNS
from tests.support.command import run_cli
from tests.support.storms import format_best_deck, make_aid, make_straight_storm, write_file

STORM = make_straight_storm()


@pytest.fixture
def write_output(tmp_path):
    """Return a function that runs the command over an old file, and returns the file's path."""
    tracks = write_file(tmp_path, "b.dat", format_best_deck(STORM))

    def run_forecast(option, suffix):
        path = write_file(tmp_path, f"active{suffix}", "Yesterday's storm")
        result = run_cli("forecast", "--active", "--tracks", tracks, option, path)
        assert (result.code, result.out) == (0, "No storm is active.\n")
        return path

    return run_forecast


def test_csv_has_only_its_header(write_output):
    assert write_output("--output", ".csv").read_text() == ",".join(COLUMNS) + "\n"


def test_deck_is_empty(write_output):
    assert write_output("--output", ".dat").read_text() == ""


@pytest.mark.parametrize("option", ["--output", "--hazards"])
def test_geojson_has_no_features(write_output, option):
    assert json.loads(write_output(option, ".geojson").read_text())["features"] == []


@pytest.mark.parametrize("option", ["--output", "--hazards"])
def test_netcdf_has_no_values(write_output, option):
    dataset = xr.load_dataset(write_output(option, ".nc"))
    assert sum(variable.size for variable in dataset.variables.values()) == 0


def test_outlook_has_the_usual_columns_without_rows(write_output):
    actual = pd.read_csv(write_output("--outlook", ".csv"))
    (forecast,) = engine.correct([make_aid(STORM)], [STORM])
    columns = engine.outlook_table(engine.Hazards(forecast), ["19,-53"]).columns
    assert actual.empty
    assert list(actual) == [name for name in columns if not name.startswith("chance_")]
