"""Validation, replacement and removal of uploads."""

import os
import shutil
import time
from pathlib import Path

import pandas as pd
import pytest

from engine.config import load_settings
from engine.core.units import KNOT_MS, get_utc_now
from engine.exceptions import EyewallError
from engine.forecasting.service import ForecastService
from engine.storage.uploads import UploadStore
from tests.support import grib
from tests.support.storms import make_run, make_straight_storm

STORED = Path(__file__).parents[2] / "stored"
LATEST = get_utc_now().floor("6h") - pd.Timedelta(hours=6)
ACTIVE = make_straight_storm(15, 140, hours=0, cycle=LATEST, id=f"WP03{LATEST.year}", name="Kiko")


@pytest.fixture
def uploads(home):
    return UploadStore(home / "data")


def make_sheet(*fixes):
    """Return a CSV of Kiko's `fixes`, each as (hours after `LATEST`, wind in knots)."""
    rows = (
        f"Kiko,{LATEST + pd.Timedelta(hours=hours)},{15 + hours / 20},{140 - hours / 6},{kt}\n"
        for hours, kt in fixes
    )
    return ("name,time,lat,lon,wind_kt\n" + "".join(rows)).encode()


def get_latest_wind_kt():
    return round(
        ForecastService.from_settings(load_settings()).get_storm("Kiko").track.wind_ms[-1] / KNOT_MS
    )


def encode_grib_subset(is_pressure):
    messages = grib.encode_messages(make_run(make_straight_storm(), hours=12))
    return b"".join(
        data for key, data in messages.items() if (key.variable == "msl") == is_pressure
    )


def test_replaced_upload_can_be_restored(uploads):
    uploads.add_upload("kiko.csv", make_sheet((0, 58)))
    assert (
        "It replaces the earlier kiko.csv"
        in uploads.add_upload("kiko.csv", make_sheet((0, 85))).summary
    )
    assert get_latest_wind_kt() == 85
    (corrected,), (typo,) = uploads.list_uploads(), uploads.list_uploads(removed=True)
    assert "up to 85 kt" in uploads.inspect_upload(corrected).summary
    uploads.move_upload(corrected, removed=True)
    assert ACTIVE.name not in [
        storm.name for storm in ForecastService.from_settings(load_settings()).storms.values()
    ]
    uploads.move_upload(typo, removed=False)
    assert get_latest_wind_kt() == 58


def test_rejected_upload_replaces_nothing(uploads):
    uploads.add_upload("kiko.csv", make_sheet((0, 58)))
    with pytest.raises(EyewallError, match="not ATCF"):
        uploads.add_upload("kiko.csv", b"hello", replaces=uploads.list_uploads()[0])
    assert [upload.path.name for upload in uploads.list_uploads()] == ["kiko.csv"]


def test_upload_replaces_named_file(uploads):
    uploads.add_upload("kiko.csv", make_sheet((0, 58)))
    uploads.add_upload("other name.csv", make_sheet((0, 85)), replaces=uploads.list_uploads()[0])
    assert [upload.path.name for upload in uploads.list_uploads()] == ["other_name.csv"]


def test_truncated_grib_is_rejected(uploads):
    with pytest.raises(EyewallError, match="cut short"):
        uploads.add_upload("run.grib2", encode_grib_subset(is_pressure=True)[:-100])
    assert not uploads.list_uploads()


def test_grib_without_pressure_is_rejected(uploads):
    with pytest.raises(EyewallError, match="makes no run"):
        uploads.add_upload("winds.grib2", encode_grib_subset(is_pressure=False))
    assert not uploads.list_uploads()


def test_grib_without_pressure_extends_uploaded_run(uploads):
    uploads.add_upload("pressures.grib2", encode_grib_subset(is_pressure=True))
    assert "u10" in uploads.add_upload("winds.grib2", encode_grib_subset(is_pressure=False)).summary


def test_long_multibyte_filename_is_accepted(uploads):
    uploads.add_upload("台风" * 100 + ".csv", make_sheet((0, 85)))
    assert uploads.list_uploads()[0].path.suffix == ".csv" and get_latest_wind_kt() == 85


@pytest.mark.parametrize("later_names", [["kiko.csv"], ["second.csv"], ["second.csv", "third.csv"]])
def test_restoring_removes_the_replacement(uploads, later_names):
    uploads.add_upload("kiko.csv", make_sheet((0, 58)))
    (original,) = uploads.list_uploads()
    for index, name in enumerate(later_names):
        uploads.add_upload(name, make_sheet((0, 85 + index)), replaces=uploads.list_uploads()[0])
    (removed,) = (item for item in uploads.list_uploads(removed=True) if item.key == original.key)
    uploads.move_upload(removed, removed=False)
    assert [upload.key for upload in uploads.list_uploads()] == [original.key]
    assert len(uploads.list_uploads(removed=True)) == len(later_names)


def test_restored_upload_wins_over_an_unrelated_one(uploads):
    uploads.add_upload("kiko.csv", make_sheet((0, 58)))
    uploads.move_upload(uploads.list_uploads()[0], removed=True)
    uploads.add_upload("other.csv", make_sheet((0, 85)))
    os.utime(uploads.list_uploads()[0].path, (0, time.time() - 1))
    os.utime(uploads.list_uploads(removed=True)[0].path, (0, time.time() - 2))
    uploads.move_upload(uploads.list_uploads(removed=True)[0], removed=False)
    assert (len(uploads.list_uploads()), get_latest_wind_kt()) == (2, 58)


@pytest.mark.parametrize("source", ["release-0.2.0/data", "upload-replacements-v1"])
def test_stored_replacement_can_be_undone(tmp_path, source):
    store = UploadStore(shutil.copytree(STORED / source, tmp_path / "data"))
    (removed,) = store.list_uploads(removed=True)
    store.move_upload(removed, removed=False)
    assert [upload.key for upload in store.list_uploads()] == [removed.key]
