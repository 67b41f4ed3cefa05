"""Parsing of the EYEWALL_* environment variables."""

import os
import pickle
from pathlib import Path

import pytest
from pydantic import ValidationError

import engine
from engine.config import DEFAULT_MIRRORS, Settings, load_settings
from engine.exceptions import EyewallError
from tests.support.storms import make_aid, make_straight_storm


@pytest.mark.parametrize("value", ["", " ", "0", "false", "No", " OFF "])
def test_flag_is_false(monkeypatch, value):
    monkeypatch.setenv("EYEWALL_OFFLINE", value)
    assert load_settings().offline is False


@pytest.mark.parametrize("value", ["1", "yes", "anything"])
def test_flag_is_true_for_any_other_value(monkeypatch, value):
    monkeypatch.setenv("EYEWALL_WEATHERLAB", value)
    assert load_settings().weatherlab is True


@pytest.mark.parametrize(
    ("variable", "field"),
    [("DATA", "input_directories"), ("WATCH", "watch_directories"), ("SITES", "site_files")],
)
def test_path_list_is_made_absolute(monkeypatch, variable, field):
    monkeypatch.setenv(f"EYEWALL_{variable}", os.pathsep.join(["runs", "", "~/[2024]"]))
    assert getattr(load_settings(), field) == (Path.cwd() / "runs", Path.home() / "[2024]")


def test_mirror_override_replaces_only_its_service(monkeypatch):
    monkeypatch.setenv("EYEWALL_URL_NHC_ATCF", "http://127.0.0.1/a/, http://127.0.0.1/b")
    settings = load_settings()
    assert settings.get_mirrors("NHC_ATCF") == ("http://127.0.0.1/a", "http://127.0.0.1/b")
    assert settings.get_mirrors("NHC") == DEFAULT_MIRRORS["NHC"]


def test_empty_mirror_override_is_ignored(monkeypatch):
    monkeypatch.setenv("EYEWALL_URL_GFS", "")
    assert load_settings().get_mirrors("GFS") == DEFAULT_MIRRORS["GFS"]


def test_editors_are_lowercased(monkeypatch):
    monkeypatch.setenv("EYEWALL_EDITORS", "A@example.org, b@example.org c@example.org")
    assert load_settings().editors == {"a@example.org", "b@example.org", "c@example.org"}


@pytest.mark.parametrize("password", [" padded ", "null", "123", '"quoted"'])
def test_password_is_read_verbatim(monkeypatch, password):
    monkeypatch.setenv("EYEWALL_PASSWORD", password)
    assert load_settings().password == password


def test_directories_are_under_home(home):
    settings = load_settings()
    assert (settings.data_directory, settings.cache_directory) == (home / "data", home / "cache")


def test_cache_limit_is_in_gigabytes(monkeypatch):
    monkeypatch.setenv("EYEWALL_CACHE_GB", "0.5")
    assert load_settings().cache_limit_bytes == 5e8


def test_invalid_cache_limit_names_its_variable(monkeypatch):
    monkeypatch.setenv("EYEWALL_CACHE_GB", "lots")
    with pytest.raises(EyewallError, match="EYEWALL_CACHE_GB must be a number of gigabytes"):
        load_settings()


def test_settings_are_frozen():
    with pytest.raises(ValidationError):
        load_settings().offline = False


def test_secrets_are_omitted_from_repr():
    assert "hunter2" not in repr(Settings(password="hunter2", webhook="http://127.0.0.1/hunter2"))


def test_copy_for_workers_has_no_secrets():
    settings = Settings(password="hunter2", webhook="http://127.0.0.1/hunter2")
    assert b"hunter2" not in pickle.dumps(settings.without_secrets())


def test_weights_variable_reaches_public_api(monkeypatch, tmp_path):
    monkeypatch.setenv("EYEWALL_WEIGHTS", str(tmp_path / "missing"))
    storm = make_straight_storm()
    with pytest.raises(EyewallError, match="missing is not a directory"):
        engine.correct([make_aid(storm)], [storm])
