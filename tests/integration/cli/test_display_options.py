"""`--units` on every command, and the map options of `eyewall brief`."""

import re

import pandas as pd
import pytest

from tests.support.command import run_cli
from tests.support.guidance import write_gulf_guidance

BRIEF = ["brief", "--guidance=a.dat", "--tracks=b.dat", "--cycle=2024-09-01T06", "--output=b.svg"]


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(write_gulf_guidance(tmp_path, cycle_count=2))


def test_units_option_overrides_environment(monkeypatch):
    monkeypatch.setenv("EYEWALL_UNITS", "km/h,nmi,hko")
    options = ["--units=mph,10min", "--cycle=2024-09-01T00", "--place=Mobile"]
    output = run_cli("blend", "a.dat", "--tracks=b.dat", *options).out
    assert "a severe typhoon with winds of 104 mph, moving north at 10 mph" in output
    assert "10-minute wind" in output
    assert not re.search(r"\b(km|kt|1-minute)\b", output)


def test_storms_converts_peak_wind(monkeypatch):
    monkeypatch.setenv("EYEWALL_UNITS", "km/h,nmi,hko")
    assert "104" in run_cli("storms", "--tracks=b.dat", "--units=mph,10min").out


def test_verify_converts_scores():
    arguments = ["verify", "a.dat", "--tracks=b.dat", "--model=CMC"]
    assert "Wind m/s" in run_cli(*arguments, "--output=default.csv").out
    assert "Track nmi" in run_cli(*arguments, "--output=converted.csv", "--units=kt,nmi").out
    default, converted = pd.read_csv("default.csv"), pd.read_csv("converted.csv")
    expected_nmi, expected_kt = default.track_km / 1.852, default.wind_mae_ms / 0.51444
    assert converted.track_nmi.tolist() == pytest.approx(expected_nmi.tolist(), abs=0.01)
    assert converted.wind_mae_kt.tolist() == pytest.approx(expected_kt.tolist(), abs=0.01)


def test_brief_applies_map_options(tmp_path):
    result = run_cli(
        *BRIEF,
        "--layers=cone,aids,earlier",
        "--extent=95W,83W,22N,34N",
        "--truth",
        "--place=Mobile",
        "--shading=64",
        "--units=mph,nmi,10min,jma",
    )
    assert result.code == 0
    svg = (tmp_path / "b.svg").read_text(encoding="utf-8")
    assert "Havana" not in svg.replace("Havana, ", "")
    for expected in (
        "<svg",
        "What happened",
        "HWRF",
        "Earlier cycles",
        "Mobile",
        "10-minute wind",
        "Violent typhoon",
        "Chance of 68 mph",
    ):
        assert expected in svg


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--layers=x", "no layer 'x'"),
        ("--extent=1,2,3", "not an extent"),
        ("--shading=rain", "nothing to draw as 'rain'"),
        ("--units=furlongs", "not 'furlongs'"),
    ],
)
def test_brief_rejects_invalid_option(option, message):
    assert message in run_cli(*BRIEF, option).err
