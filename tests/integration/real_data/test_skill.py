"""Scores on real data, against NHC's verification and the scores that ship with the weights."""

import pandas as pd
import pytest

import engine
from benchmarks.archive import OPEN_MODELS
from engine.catalog.run_entries import filter_storms_by_period, list_runs
from engine.config import load_settings
from engine.core.units import KNOT_MS
from engine.evaluation.errors import compute_case_errors
from engine.forecasting.guidance import match_guidance
from engine.forecasting.pipeline import resolve_models
from engine.models.patches import concatenate_frames
from engine.training.networks import (
    compute_centre_errors_km,
    predict_centre_cells,
    predict_intensity,
)
from engine.training.samples import extract_run_samples
from tests.support.scores import get_published_score
from tests.support.storms import SURFACE_VARIABLES

TRACK_SOURCES = (
    *("cma", "hurdat2", "ibtracs", "jtwc", "nhc-working-2025", "operational-fixes"),
    *("tcvitals", "user-edited"),
)
WEATHERLAB_MONTHS = pd.period_range("2025-06", "2026-03", freq="M")


@pytest.fixture
def official_inputs(reference_path):
    return reference_path("guidance/nhc-official"), reference_path("tracks/hurdat2")


@pytest.fixture(scope="module")
def era5_samples(reference_path, module_home):
    track_paths = [reference_path(f"tracks/{source}") for source in TRACK_SOURCES]
    storms = engine.read_storms(track_paths, archive=True)
    paths = [str(reference_path(f"fields/era5/{name}")) for name in ("sequences", "snapshots")]
    samples_by_run = (
        extract_run_samples(
            run.open_run(load_settings()),
            filter_storms_by_period((run.cycle, run.last_valid_time), storms),
            SURFACE_VARIABLES,
        )
        for run in list_runs(load_settings(), paths, storms)
    )
    return concatenate_frames(list(filter(None, samples_by_run)))


def test_mean_errors_match_nhc_verification(official_inputs):
    table = engine.score(*official_inputs, seasons=[2022], basins=["NA"])
    table = table.set_index("lead_h").loc[[12, 24, 48, 72, 120]]
    assert table.n.tolist() == [215, 191, 145, 108, 50]
    assert table.track_km.tolist() == pytest.approx([38.4, 56.5, 96.0, 143.2, 244.6], abs=0.06)


def test_case_errors_match_nhc_database(reference_path, official_inputs):
    expected = pd.read_csv(
        reference_path("reference/nhc-official-errors-atlantic-2022.csv"), parse_dates=["cycle"]
    )
    pairs = match_guidance(*official_inputs)
    actual = compute_case_errors((aid.first, storm) for aid, storm in pairs)
    merged = actual.merge(expected, on=["storm", "cycle", "lead_h"])
    assert len(merged) == 1076
    assert abs(merged.track_km / 1.852 - merged.track_error_nmi).max() < 0.25
    assert (abs(merged.wind_ms / KNOT_MS - merged.wind_error_kt) < 0.01).mean() > 0.98


def test_era5_wind_error_is_within_published_score(era5_samples):
    models = resolve_models(device="cpu")
    cells = predict_centre_cells(models.centre, era5_samples)
    wind_ms = predict_intensity(models.intensity, era5_samples, cells)[:, 0]
    errors_ms = (wind_ms - era5_samples["true_wind_ms"])[era5_samples["on_fix"]]
    published = get_published_score("Wind in ERA5", "Eyewall")
    assert len(errors_ms) == published["n"]
    assert abs(errors_ms).mean() < published["value"]


def test_era5_centre_error_is_within_published_score(era5_samples):
    refiner = resolve_models(device="cpu").centre
    cells = predict_centre_cells(refiner, era5_samples)
    errors_km = compute_centre_errors_km(era5_samples, cells, float(refiner.steadying))
    is_gale = era5_samples["on_fix"] & (era5_samples["true_wind_ms"] >= 33.5 * KNOT_MS)
    published = get_published_score("Centre in ERA5, 34 kt or more", "Eyewall")
    assert errors_km[is_gale].mean() < published["value"] + 0.5


def test_gencast_wind_error_is_within_published_score(reference_path):
    fixes = engine.read_storms(reference_path("tracks/operational-fixes"))
    paths = [reference_path(f"guidance/weatherlab-means/{month}") for month in WEATHERLAB_MONTHS]
    forecasts = engine.correct(paths, fixes, models=["GENC"])
    cases = engine.verification(forecasts, fixes).cases().query("0 < lead_h <= 72")
    raw_ms, final_ms = (
        cases[cases.model == f"GENC {stage}"].wind_ms.abs().mean() for stage in ("raw", "final")
    )
    task = "GENC wind, 6-72 h"
    assert raw_ms == pytest.approx(get_published_score(task, "raw")["value"], abs=0.05)
    assert final_ms < get_published_score(task, "Eyewall")["value"]


def test_real_time_blend_outperforms_jtwc(reference_path):
    fixes = reference_path("guidance/wp-2026/fixes")
    blends = engine.blend(reference_path("guidance/wp-2026/models/wp142026.csv.gz"), fixes, lag_h=6)
    official = engine.read_guidance(reference_path("guidance/wp-2026/agencies"))
    table = engine.score([*blends, *official], fixes, by=["storm"], models=["Eyewall", "JTWC"])
    table = table.set_index("model")
    assert table.n.min() > 80
    assert table.track_km["Eyewall final"] < 0.85 * table.track_km["JTWC raw"]


def test_open_model_blend_error_is_within_published_score(reference_path):
    fixes = reference_path("guidance/wp-2026/fixes")
    tracks = engine.read_guidance(reference_path("guidance/wp-2026/models"))
    runs = [track for track in tracks if track.model in OPEN_MODELS]
    blends = engine.blend(runs, fixes)
    cases = engine.verification([*blends, *runs], fixes, models=["Eyewall", *OPEN_MODELS]).cases()
    errors_km = cases.query("0 < lead_h <= 120").groupby("model").track_km.mean()
    best_component_km = errors_km[[f"{model} raw" for model in OPEN_MODELS]].min()
    published = get_published_score("Open models, 2026: track", "Eyewall")
    assert errors_km["Eyewall final"] < 0.84 * best_component_km
    assert errors_km["Eyewall final"] < 1.05 * published["value"]
