"""The user's models.csv, which extends the model registry."""

import pytest

import engine
from engine.config import load_settings
from engine.model_registry import get_model_info, parse_member_id
from tests.support.command import run_cli
from tests.support.storms import (
    format_best_deck,
    format_deck,
    make_aid,
    make_straight_storm,
    write_file,
)

STORM = make_straight_storm(25, -88, north=1.0, east=0, hours=72)
CUSTOM_MODELS = "Model, intensity, members\nMine, Good,\nOurs,,OU##\n,,\n"


def write_user_models(text):
    load_settings().data_directory.mkdir(parents=True, exist_ok=True)
    write_file(load_settings().data_directory, "models.csv", text)


def test_unregistered_model_is_corrected_until_its_intensity_is_declared_good():
    aid = make_aid(STORM, "MINE", wind_factor=1)
    assert engine.correct([aid], [STORM])[0].best.wind_ms[-1] < 35
    write_user_models(CUSTOM_MODELS)
    assert get_model_info("MINE").intensity == "good"
    assert engine.correct([aid], [STORM])[0].best.wind_ms[-1] > 35


def test_user_row_defines_a_member_pattern():
    write_user_models(CUSTOM_MODELS)
    assert parse_member_id("OU07") == ("Ours", 7)


def test_user_row_overrides_only_its_non_empty_cells():
    write_user_models("model,track_km\nIFS ENS,90\n")
    assert (get_model_info("EEMN").track_km, get_model_info("EEMN").core) == (90, "sharp")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name;core\nA;sharp", "one of them model"),
        ("model;track_km;core\nA;150,5;blunt", "line 2: core must be"),
        ("model,core\nA,blunt", "line 2: core must be one of smooth, sharp"),
        ("model,track_km\nA,-4", "a number of kilometres"),
        ("model,trak_km\nA,4", "no column 'trak_km'"),
        ("model,wind_ms\nA,7,5", "more cells"),
    ],
)
def test_invalid_row_is_rejected(tmp_path, text, message):
    write_user_models(text)
    write_file(
        tmp_path, "ab.dat", format_deck(make_aid(STORM), STORM.id, "AVNO") + format_best_deck(STORM)
    )
    result = run_cli("correct", tmp_path / "ab.dat")
    assert result.code == 1
    assert message in result.err
