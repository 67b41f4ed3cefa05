"""`eyewall blend` and `eyewall reweight`, and the blend as the dashboard's default forecast."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import engine
from engine.config import load_settings
from engine.exceptions import EyewallError
from engine.forecasting.request import ForecastRequest
from engine.forecasting.service import ForecastService
from engine.utils.weights_file import read_weights, write_weights
from tests.support import grib
from tests.support.command import run_cli
from tests.support.storms import (
    CYCLE,
    format_best_deck,
    format_deck,
    make_aid,
    make_run,
    make_straight_storm,
    write_file,
)

STORM = make_straight_storm(hours=144, east=-0.6, wind_ms=45)
SIX_HOURS = pd.Timedelta(hours=6)


def make_drifting_aid(model, north_deg=0.0, storm=STORM, **labels):
    """Return an aid that drifts `north_deg` from `storm`'s path in 120 h."""
    track = make_aid(storm, model, **labels)
    return replace(track, lat=track.lat + north_deg * track.lead_h / 120)


def write_deck(directory, aids):
    write_file(directory, "a.dat", "".join(format_deck(aid, aid.storm, aid.model) for aid in aids))


def compute_local_model_weight(**options):
    aids = [make_drifting_aid(model) for model in ("OURS", "EMX", "UKM")]
    (blend,) = engine.blend(aids, [STORM], cycle=CYCLE, **options)
    return blend.shares[[parent.model for parent in blend.origin.parents].index("OURS")].track


@pytest.fixture
def data(tmp_path):
    (directory := tmp_path / "data").mkdir()
    write_file(directory, "b.dat", format_best_deck(STORM))
    aids = [
        make_drifting_aid("UKM", -1),
        make_drifting_aid("CMC", 1),
        make_drifting_aid("CMC", 1, cycle=CYCLE + SIX_HOURS),
        make_drifting_aid("OFCL", 2),
        make_drifting_aid("TVCN"),
    ]
    write_deck(directory, aids)
    return directory


@pytest.fixture(scope="module")
def reweighted_directory(module_home, tmp_path_factory):
    """Weights refitted on 12 storms, for which model OURS has the smallest errors."""
    directory, rng, aids, fixes = (
        tmp_path_factory.mktemp("archive"),
        np.random.default_rng(0),
        [],
        [],
    )
    for number in range(1, 13):
        cycle = CYCLE + pd.Timedelta(days=6 * number)
        storm = make_straight_storm(
            hours=72, cycle=cycle, id=f"AL{number:02d}2024", name=f"N{'abcdefghijklm'[number]}"
        )
        fixes.append(format_best_deck(storm))
        for model, drift_deg in (("OURS", 0.7), ("EMX", 5), ("UKM", 5)):
            aids.append(
                make_drifting_aid(model, rng.choice([-1, 1]) * drift_deg, storm, cycle=cycle)
            )
    write_deck(directory, aids)
    tracks, output = write_file(directory, "b.dat", "".join(fixes)), directory / "weights"
    result = run_cli(
        "reweight", directory / "a.dat", "--tracks", tracks, "--output", output, "--folds=2"
    )
    assert result.code == 0
    assert "reweighted" in result.out
    return output


def test_blend_report_lists_components_with_references(data):
    result = run_cli("blend", data, "--tracks", data, "--cycle=2024-09-01T06", "--place=19,-53")
    rows = {line.split()[0]: line.split() for line in result.out.splitlines() if line.strip()}
    assert "Eyewall blend of 2 models" in result.out
    assert "Gale force" in result.out
    assert (rows["UKM"][3], rows["CMC"][3]) == ("6", "0")
    assert int(rows["UKM"][5][:-1]) + int(rows["CMC"][5][:-1]) == 100
    assert "official" in rows["OFCL"]
    assert "consensus" in rows["TVCN"]


@pytest.mark.parametrize("suffix", [".csv", ".dat", ".geojson", ".nc"])
def test_blend_output_round_trips(data, tmp_path, suffix):
    output = tmp_path / f"blend{suffix}"
    assert run_cli("blend", data, "--tracks", data, "--lag", 6, "--output", output).code == 0
    tracks = [track for track in engine.read_guidance(output) if track.member is None]
    assert {(track.label, track.cycle) for track in tracks} == {
        ("Eyewall final", CYCLE + step * SIX_HOURS) for step in (1, 2)
    }
    assert set(engine.score(output, data / "b.dat").model) == {"Eyewall final"}


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--lag=24", "from 0 to 18"),
        ("--cycle=2024-09-03T00", "nothing to blend"),
        ("--storm=Nobody", "no forecast of a storm called"),
        ("--model=UKX9", "no aid 'UKX9'"),
    ],
)
def test_blend_rejects_invalid_option(data, option, message):
    result = run_cli("blend", data, "--tracks", data, option)
    assert result.code == 1
    assert message in result.err


def test_brief_blends_multiple_models(data, tmp_path):
    page = tmp_path / "b.html"
    assert run_cli("brief", "--guidance", data, "--tracks", data, "--output", page).code == 0
    assert "Eyewall blend of 2 models" in page.read_text(encoding="utf-8")


def test_default_forecast_is_blend_including_gridded_run(data):
    write_file(data, "run.grib2", grib.encode_grib(make_run(STORM, hours=24)))
    service = ForecastService.from_settings(load_settings(), [data])
    storm = service.get_storm(STORM.id)
    name, cycles = next(iter(service.list_forecasts(storm).items()))
    actual = service.get_forecast(ForecastRequest(storm, cycles[CYCLE]))
    kinds = {parent.model: parent.kind for parent in actual.origin.parents}
    assert (name, kinds) == ("Eyewall", {"CMC": "guidance", "IFS": "run", "UKM": "guidance"})
    run_forecast = engine.forecast(data / "run.grib2", STORM.id, data / "b.dat")
    expected = engine.blend([data / "a.dat", run_forecast], data / "b.dat", cycle=CYCLE)[0]
    assert expected.best.lat == pytest.approx(actual.best.lat)
    assert expected.best.wind_ms == pytest.approx(actual.best.wind_ms, abs=0.01)


def test_service_lists_reference_forecasts(data):
    service = ForecastService.from_settings(load_settings(), [data])
    references = service.load_reference_forecasts(service.get_storm(STORM.id), CYCLE)
    assert [forecast.model for forecast in references] == ["OFCL", "TVCN"]


def test_corrected_fix_shifts_blend(data):
    service = ForecastService.from_settings(load_settings(), [data])
    storm = service.get_storm(STORM.id)
    entry = service.list_forecasts(storm)["Eyewall"][CYCLE]
    fix = engine.Storm.from_fix(CYCLE, 18.5, -50, 120).track
    forecast = service.get_forecast(ForecastRequest(storm, entry, fix))
    assert (forecast.best.lat[0], forecast.best.wind_ms[0]) == pytest.approx((18.5, 61.7), abs=0.05)
    assert forecast.origin.fix == "corrected"


def test_single_model_with_official_forecast_lists_no_blend(data):
    write_deck(data, [make_drifting_aid("UKM"), make_drifting_aid("OFCL")])
    service = ForecastService.from_settings(load_settings(), [data])
    assert "Eyewall" not in service.list_forecasts(service.get_storm(STORM.id))


def test_reweight_reduces_cross_validated_error(reweighted_directory):
    scores = read_weights(reweighted_directory / "blend.safetensors", "blend").card["scores"]
    simple_mean, before, after = scores[:3]
    assert after["value"] < 0.8 * min(simple_mean["value"], before["value"])
    assert after["storms"] == 12


def test_reweight_favours_most_accurate_model(reweighted_directory):
    assert compute_local_model_weight() < 0.2
    assert compute_local_model_weight(weights=reweighted_directory) > 0.45


def test_inconsistent_blend_weights_are_rejected(reweighted_directory, tmp_path):
    directory = shutil.copytree(reweighted_directory, tmp_path / "weights")
    file = read_weights(path := directory / "blend.safetensors", "blend")
    write_weights(path, file.arrays, file.card | {"config": {"models": []}})
    with pytest.raises(EyewallError, match="do not fit the blend"):
        compute_local_model_weight(weights=directory)
