"""`--place`, `--sites` and `--outlook`, and radii in an a-deck output."""

import pandas as pd
import pytest

import engine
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

STORM = make_straight_storm(23.5, -83.6, north=0.7, east=0.3, hours=60, wind_ms=55)


@pytest.fixture(scope="module")
def input_files():
    aid = make_aid(STORM)[2:]
    return {
        "a.dat": "".join(format_deck(aid, STORM.id, model) for model in ("UKM", "CMC")),
        "b.dat": format_best_deck(STORM),
        "run.grib2": grib.encode_grib(make_run(STORM, hours=36)),
        "sites.csv": "name,lat,lon\n=Pier,26.5,-82.2\nSarasota,,\n",
    }


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch, input_files):
    monkeypatch.chdir(tmp_path)
    for name, content in input_files.items():
        write_file(tmp_path, name, content)


@pytest.mark.parametrize(
    "command",
    [
        "forecast --fields run.grib2 --storm Test",
        "correct a.dat",
        "blend a.dat",
        "brief --guidance a.dat --output b.html",
    ],
)
def test_command_writes_outlooks(command):
    arguments = f"{command} --tracks b.dat --place Naples --sites sites.csv".split()
    for name in ("o.csv", "o.json"):
        result = run_cli(*arguments, "--outlook", name)
        assert result.code == 0
        assert "Naples, Florida" in result.out
    table, records = pd.read_csv("o.csv"), pd.read_json("o.json")
    assert table.place[:9:3].tolist() == ["Naples, Florida", "'=Pier", "Sarasota, Florida"]
    assert table.chance.tolist() == pytest.approx(records.chance.tolist())
    assert table.chance[3] > 0.8


def test_unknown_place_does_not_block_other_outputs():
    places = ["--place=Tampaa", "--place=Naples"]
    result = run_cli("blend", "a.dat", "--tracks=b.dat", *places, "--output=f.csv")
    assert result.code == 1
    assert "Did you mean Tampa" in result.err
    assert "Naples, Florida (one of 2 so named)" in result.out
    assert len(pd.read_csv("f.csv")) > 10


def test_adeck_output_starts_at_fix_with_radii():
    run_cli("correct", "a.dat", "--tracks", "b.dat", "--model", "UKM", "--output", "out.dat")
    (track,) = (track for track in engine.read_guidance("out.dat") if track.stage == "final")
    assert (track.lead_h[0], track.lat[0], round(track.wind_ms[0])) == (0, 23.5, 55)
    assert (track.radii_km[:2] > 0).all()
