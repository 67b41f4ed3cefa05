"""Track files as inputs to the commands and to `engine.correct`."""

import pandas as pd
import pytest

import engine
from engine.core.units import KNOT_MS, to_utc
from tests.support.command import run_cli
from tests.support.storms import (
    format_best_deck,
    format_deck,
    make_aid,
    make_straight_storm,
    write_file,
)

TIMES = pd.date_range("2031-07-04", periods=6, freq="6h")
# Time, latitude, degrees west, wind in knots and pressure in hPa.
FIXES = [
    (
        fix_time,
        round(15.5 + 0.4 * index, 1),
        round(80.1 + 0.7 * index, 1),
        40 + 10 * index,
        1002 - 7 * index,
    )
    for index, fix_time in enumerate(TIMES)
]


def test_storms_command_prints_read_report(tmp_path):
    text = "Name,Date,UTC,Lat,Lon (°W),Wind (km/h),Pressure,Remarks\n" + "".join(
        f"Molly,{fix_time:%Y-%m-%d,%H},{lat},{west},{wind_kt * 1.852},{pressure_hpa},none\n"
        for fix_time, lat, west, wind_kt, pressure_hpa in FIXES
    )
    report = run_cli("storms", "--tracks", write_file(tmp_path, "own.csv", text)).err
    for expected in (
        "Molly",
        "6 fixes from 2031-07-04 00Z to 2031-07-05 06Z, last at 17.5°N 83.6°W, up to 90 kt",
        "'Date', 'UTC' as time",
        "'Lon (°W)' as lon (west)",
        "'Wind (km/h)' as wind (km/h",
        "It leaves out 'Remarks'",
    ):
        assert expected in report


@pytest.mark.parametrize("status", ["STY", "hurricane", "Orkan"])
def test_status_wording_does_not_drop_verification_cases(tmp_path, caplog, status):
    storm = make_straight_storm()
    aid = write_file(tmp_path, "a.dat", format_deck(make_aid(storm), storm.id, "AVNO"))
    track = storm.track
    columns = {"time": track.time, "lat": track.lat, "lon": track.lon, "wind_ms": track.wind_ms}
    pd.DataFrame(columns).assign(id=storm.id, stage=status).to_csv(tmp_path / "own.csv")
    actual = run_cli("verify", aid, "--tracks", tmp_path / "own.csv")
    expected = run_cli(
        "verify", aid, "--tracks", write_file(tmp_path, "b.dat", format_best_deck(storm))
    )
    assert (
        [row.split()[:4] for row in actual.out.splitlines() if "AVNO" in row]
        == [row.split()[:4] for row in expected.out.splitlines() if "AVNO" in row]
        != []
    )
    assert ("'Orkan'" in actual.err) == (status == "Orkan")


def test_user_guidance_table_is_corrected(tmp_path):
    guidance = "model,storm,cycle,lead_h,lat,lon,wind_kt\n" + "".join(
        f"Mine,AL012031,{TIMES[0]},{6.0 * index},{lat},-{west},{wind_kt - 15}\n"
        for index, (_, lat, west, wind_kt, _) in enumerate(FIXES)
    )
    fixes = "id,time,lat,lon,wind_kt,pressure\n" + "".join(
        f"AL012031,{fix_time},{lat},-{west},{wind_kt},{pressure_hpa}\n"
        for fix_time, lat, west, wind_kt, pressure_hpa in FIXES
    )
    (forecast,) = engine.correct(
        write_file(tmp_path, "mine.csv", guidance), write_file(tmp_path, "fixes.csv", fixes)
    )
    assert (forecast.model, forecast.cycle, forecast.hours) == ("Mine", to_utc(TIMES[0]), 30)
    assert forecast.best.wind_ms[0] == pytest.approx(40 * KNOT_MS)


def test_met_office_members_form_one_ensemble(tmp_path):
    storm = make_straight_storm()
    aid = make_aid(storm)
    text = "".join(format_deck(aid, storm.id, tech) for tech in ("UE00", "UE01", "UE02", "UEDET"))
    forecasts = engine.correct(write_file(tmp_path, "a.dat", text), [storm])
    assert sorted(len(forecast.members) for forecast in forecasts) == [0, 3]


def test_guidance_with_wrong_id_is_matched_by_position():
    storms = (
        make_straight_storm(20, 130, id="WP112024"),
        make_straight_storm(20, 137, id="WP122024", name="Twin"),
    )
    (forecast,) = engine.correct([make_aid(storms[1]).with_labels(storm="WP112024")], storms)
    assert forecast.storm.name == "Twin"
