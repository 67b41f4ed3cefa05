"""Commands never overwrite an input or leave a partial output."""

import errno
import os

import pytest

from tests.support import grib
from tests.support.command import run_cli
from tests.support.storms import (
    format_best_deck,
    format_deck,
    make_aid,
    make_run,
    make_straight_storm,
    write_file,
)

STORM = make_straight_storm(name="Ian")


@pytest.fixture(scope="module")
def grib_bytes():
    return grib.encode_grib(make_run(STORM, hours=12))


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch, grib_bytes):
    (directory := tmp_path / "inputs").mkdir()
    monkeypatch.chdir(directory)
    write_file(directory, "a.dat", format_deck(make_aid(STORM), STORM.id, "AVNO"))
    write_file(directory, "b.dat", format_best_deck(STORM))
    write_file(directory, "run.grib2", grib_bytes)
    return directory


@pytest.mark.parametrize(
    "arguments",
    [
        "correct a.dat --tracks b.dat --output a.dat",
        "correct a.dat --tracks b.dat --output ../inputs/b.dat",
        "correct . --tracks b.dat --output a.dat",
        "blend a.dat --tracks b.dat --output link.dat",
        "forecast --fields run.grib2 --tracks . --output b.dat",
        "verify a.dat --tracks b.dat --output link.csv",
    ],
)
def test_output_cannot_overwrite_input(directory, arguments):
    for link in ("link.dat", "link.csv"):
        (directory / link).symlink_to("b.dat")
    expected = {path: path.read_bytes() for path in directory.iterdir()}
    result = run_cli(*arguments.split())
    assert result.code == 1
    assert "one of this command's inputs" in result.err
    assert {path: path.read_bytes() for path in directory.iterdir()} == expected


def test_command_replaces_previous_output():
    for _ in range(2):
        assert run_cli("correct", "a.dat", "--tracks", ".", "--output", "out.csv").code == 0


def test_full_disk_preserves_previous_netcdf(directory, monkeypatch):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    write_file(directory, "out.nc", "old")
    monkeypatch.setattr("os.fsync", raise_disk_full)
    result = run_cli("correct", "a.dat", "--tracks", "b.dat", "--output", "out.nc")
    assert result.code == 1
    assert result.err.endswith("out.nc: No space left on device.\n")
    assert (directory / "out.nc").read_text() == "old"


@pytest.fixture
def long_name(directory):
    name = "山竹" * 60
    write_file(
        directory, "fix.csv", f"name,time,lat,lon,wind_kt\n{name},2024-09-01 00:00,18,-50,87\n"
    )
    return name


def test_hindcast_saves_storm_with_long_chinese_name(directory, long_name):
    # An absolute path, since decoder processes keep an earlier test's working directory.
    result = run_cli("hindcast", "--fields", directory / "run.grib2", "--tracks", "fix.csv")
    assert result.code == 0
    assert "not saved" not in result.out + result.err


def test_storms_prints_long_chinese_name(long_name):
    assert long_name in run_cli("storms", "--tracks", "fix.csv").out
