"""`eyewall forecast`, `correct`, `verify`, `storms` and `brief` on one storm's files."""

from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

from tests.support import grib
from tests.support.command import run_cli, run_python
from tests.support.storms import (
    format_best_deck,
    format_deck,
    make_aid,
    make_run,
    make_straight_storm,
    write_file,
)

STORM = make_straight_storm(24, -88, north=0.9, east=-0.3)
MARKUP_NAME = "<b>$x^$</b>"
LAND_RGB = (248, 246, 240)


@pytest.fixture(scope="module")
def input_files():
    aids = [
        format_deck(make_aid(STORM, wind_factor=factor), STORM.id, model)
        for model, factor in (("AVNO", 0.6), ("UKM", 0.8))
    ]
    return {
        "a.dat": "".join(aids),
        "b.dat": format_best_deck(STORM),
        "b.csv": f"name,time,lat,lon,wind_kt\n{MARKUP_NAME},2024-09-01T00,24,-88,90\n",
        "run.grib2": grib.encode_grib(make_run(STORM)),
    }


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch, input_files):
    monkeypatch.chdir(tmp_path)
    for name, content in input_files.items():
        write_file(tmp_path, name, content)


def run_command(command_line):
    return run_cli(*command_line.split())


def write_briefing(suffix):
    """Brief a storm whose name is both HTML and mathtext, and return the file's path."""
    inputs = f"--fields run.grib2 --tracks b.csv --storm {MARKUP_NAME}"
    assert run_command(f"brief {inputs} --output out{suffix}").code == 0
    return Path(f"out{suffix}")


def test_forecast_prints_report():
    result = run_command(
        "forecast --fields run.grib2 --tracks b.dat --storm test --place Mobile --units m/s"
    )
    assert result.code == 0
    for expected in (
        "Test (AL092024): IFS",
        "Wind m/s",
        "24.0°N 88.0°W",
        "reach the coast near",
        "Mobile, Alabama",
        "not an official warning",
    ):
        assert expected in result.out


def test_forecast_output_can_be_verified():
    run_command("forecast --fields run.grib2 --tracks b.dat --storm test --output out.csv")
    assert run_command("verify out.csv --tracks b.dat --output scores.csv").code == 0
    scores = pd.read_csv("scores.csv").set_index(["model", "lead_h"])
    assert scores.n["IFS final", 24] == 1
    assert scores.track_km["IFS raw", 24] < 30
    assert scores.wind_mae_ms["IFS final", 12] < -scores.wind_bias_ms["IFS raw", 12]


def test_fix_option_defines_storm():
    run_command("forecast --fields run.grib2 --fix 24N,88W,100,950 --hours 12 --output out.csv")
    assert pd.read_csv("out.csv").query("stage == 'final'").wind_ms.iloc[0] == pytest.approx(51.44)


def test_fix_option_corrects_named_storm():
    result = run_command("forecast --fields run.grib2 --tracks b.dat --storm test --fix 24,-88,60")
    assert "corrected by the forecaster" in result.out


@pytest.mark.parametrize(
    ("intensity", "is_inconsistent"), [("140,1003", True), ("30,930", True), ("85,970", False)]
)
def test_inconsistent_fix_gets_caveat(intensity, is_inconsistent):
    result = run_command(f"forecast --fields run.grib2 --fix 24,-88,{intensity} --hours 12")
    assert result.code == 0
    assert ("go together" in result.out + result.err) == is_inconsistent


def test_correct_adds_consensus_to_selected_model():
    options = "--model avno --consensus AVNO,UKM --output out.csv"
    assert run_command(f"correct a.dat --tracks b.dat {options}").code == 0
    rows = pd.read_csv("out.csv")
    assert set(zip(rows.model, rows.stage)) == {
        (model, stage) for model in ("AVNO", "Consensus") for stage in ("raw", "final")
    }


def test_correct_shifts_early_aid():
    result = run_command("correct a.dat --tracks b.dat --model AVNO --early 6")
    assert "AVNO early · cycle 2024-09-01 06Z" in result.out


def test_storms_lists_averaging_period():
    row = run_command("storms --tracks b.dat").out.splitlines()[2]
    assert row.split()[:3] == ["AL092024", "Test", "NA"]
    assert "1-minute" in row


def test_single_time_run_gives_one_gif_frame(tmp_path):
    write_file(tmp_path, "single.grib2", grib.encode_grib(make_run(STORM, hours=0)))
    inputs = f"--fields single.grib2 --tracks b.dat --storm {STORM.id}"
    assert run_command(f"brief {inputs} --output out.gif").code == 0
    assert Image.open("out.gif").n_frames == 1


def test_png_briefing_draws_land_offline():
    image = Image.open(write_briefing(".png"))
    assert image.n_frames == 1
    assert LAND_RGB in {
        rgb for count, rgb in image.convert("RGB").getcolors(10**6) if count > 20_000
    }


def test_gif_briefing_has_frame_for_each_lead():
    assert Image.open(write_briefing(".gif")).n_frames == 9


def test_pdf_briefing_is_written():
    data = write_briefing(".pdf").read_bytes()
    assert data.startswith(b"%PDF")
    assert len(data) > 50_000


def test_html_briefing_embeds_only_escaped_content():
    data = write_briefing(".html").read_bytes()
    assert MARKUP_NAME.encode() not in data
    assert b"&lt;b&gt;$x^$" in data
    assert b"<script src" not in data


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("forecast --fields nowhere --fix 1,2", "nowhere does not exist"),
        ("forecast --fields b.dat --fix 1,2", "not a GRIB, NetCDF or Zarr file"),
        ("forecast --fields run.grib2", "Say which storm"),
        ("forecast --fix 1,2", "Give either"),
        ("forecast --fields run.grib2 --fix here", "is not a fix"),
        ("forecast --fields run.grib2 --fix -128,24", "write LAT,LON"),
        ("forecast --fields run.grib2 --fix 24,40", "outside the grid"),
        ("forecast --fields run.grib2 --fix 24,-88 --output out.xlsx", "Cannot tell the format"),
        ("forecast --fields run.grib2 --fix 24,-88 --cycle tomorrow", "is not a time"),
        (
            "forecast --fields run.grib2 --fix 24,-88 --cycle 2024-09-02T00",
            "the files hold the IFS run of 2024-09-01 00Z",
        ),
        ("forecast --fields run.grib2 --fix 24,-88 --hours 9999", "from 0 to 840"),
        ("forecast --fields run.grib2 --fix 24,-88 --device tpu", "no device 'tpu'"),
        ("forecast --fields run.grib2 --tracks b.dat --storm Zed", "No storm is called 'Zed'"),
        ("forecast --fields run.grib2 --tracks run.grib2 --storm Zed", "holds fields, not tracks"),
        ("forecast --model ifs --fix 24,-88", "Eyewall is offline"),
        ("forecast --model baguan --fix 24,-88", "no model 'baguan'"),
        ("correct a.dat", "no fixes for the storms forecast (AL092024)"),
        ("verify b.dat --tracks b.dat", "no forecast"),
        ("verify a.dat --tracks b.dat --model OFCL", "there are AVNO, UKM"),
        ("serve --data nowhere", "nowhere does not exist"),
        ("sources --check", "Eyewall is offline"),
    ],
)
def test_failure_prints_one_line(arguments, message):
    result = run_cli(*arguments.split())
    *reports, failure = result.err.splitlines()
    assert (result.code, result.out) == (1, "")
    assert message in failure
    assert all(line.startswith(("a.dat: ", "b.dat: ", "The IFS run of")) for line in reports)


@pytest.mark.parametrize(
    "arguments",
    [["--help"], ["storms", "--tracks", "b.dat"], ["verify", "a.dat", "--tracks", "b.dat"]],
)
def test_light_commands_do_not_import_torch(arguments):
    code = (
        f"import sys; from engine.cli.main import app; app({arguments}, standalone_mode=False);"
        " print('torch' in sys.modules)"
    )
    assert run_python(code).stdout.splitlines()[-1] == "False"
