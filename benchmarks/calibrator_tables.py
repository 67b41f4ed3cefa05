"""The calibrator's tables in docs/skill.md."""

from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.archive import OPEN_MODELS
from engine.climatology.cliper import forecast_cliper
from engine.core.units import KNOT_MS
from engine.evaluation.errors import compute_case_errors, get_verifying_values
from engine.evaluation.scores import CASE_COLUMNS
from engine.formats.tracks.aids import MatchedForecast
from engine.model_registry import get_model_info
from engine.models.calibrator.network import Calibrator
from engine.training.calibrator_skill import (
    MAX_WIND_LEAD_H,
    CalibratorTraining,
    FinalTracks,
    compute_coverage_scores,
    compute_paired_errors,
    compute_rapid_intensification_scores,
    compute_wind_scores,
    predict_held_out_tracks,
)
from engine.training.scorecard import Score, compute_scores
from engine.utils.device import CPU

MAJOR_MS, SHORT_LEAD_H = 99.5 * KNOT_MS, 12
AID_ROLE_LABELS = {"model": "models", "simple": "simple aids", "climatology": "climatology"}


def _group_errors(
    archive: dict[str, list[MatchedForecast]], finals: FinalTracks
) -> dict[str, pd.DataFrame]:
    """Return the paired errors of each model, and of each role of aid in the full a-decks."""
    errors = {name: compute_paired_errors(pairs, finals) for name, pairs in archive.items()}
    groups = {
        model: rows for model, rows in errors["2026"].groupby("model") if model in OPEN_MODELS
    }
    groups = {f"{model} (2026)": rows for model, rows in groups.items()} | {
        "Those five together": pd.concat(groups)
    }
    for name in ("Weather Lab", "AIWP", "typhoons", "NHC"):
        groups |= dict(list(errors[name].groupby("model")))
    groups |= {
        f"{model} (BUFR to 2025)": errors["ECMWF"].query("model == @model")
        for model in ("IFS", "IFS ENS")
    }
    roles = errors["a-decks"].model.map(lambda model: get_model_info(model).role)
    return groups | {
        f"a-decks' {kind}": errors["a-decks"][roles == role]
        for role, kind in AID_ROLE_LABELS.items()
    }


def score_calibrator(
    archive: dict[str, list[MatchedForecast]], finals: FinalTracks, ablations: list[Score]
) -> list[Score]:
    """Score the raw and corrected wind, rapid intensification, and interval coverage."""
    groups, scores = _group_errors(archive, finals), []
    for name, rows in groups.items():
        if name != "OFCL" and "a-decks" not in name:
            scores += compute_wind_scores(name, rows)
    for model in ("GENC", "FNV3"):
        late = groups[model][groups[model].lead_h > MAX_WIND_LEAD_H]
        scores += compute_scores(
            f"{model} wind, 78-120 h", "m/s", late, {"raw_ms": "raw", "wind_ms": "Eyewall"}
        )
    early = groups["GENC"][groups["GENC"].lead_h <= MAX_WIND_LEAD_H]
    gains = {"wind_ms": "under raw"}
    scores += compute_scores(
        "GENC wind, 6-72 h: gain",
        "%",
        early.assign(raw=early.raw_ms.abs()),
        gains,
        reference_column="raw",
    )
    scores += ablations + _score_major_hurricanes(archive["Weather Lab"], groups["FNV3"])
    scores += compute_rapid_intensification_scores(archive["Weather Lab"], finals)
    groups["All together"] = pd.concat(
        rows for name, rows in groups.items() if "together" not in name
    )
    coverage = [
        score
        for name, rows in groups.items()
        for score in compute_coverage_scores(name, rows, by_span=False)
    ]
    return scores + sorted(coverage, key=lambda score: score["task"])


def _score_major_hurricanes(pairs: list[MatchedForecast], rows: pd.DataFrame) -> list[Score]:
    storms, rows = {storm.id: storm for _, storm in pairs}, rows[rows.lead_h <= SHORT_LEAD_H]
    cases = zip(rows.storm, rows.cycle, rows.lead_h)
    before, after = np.transpose(
        [
            get_verifying_values(storms[name], cycle, np.array([0, lead_h]))[-1]
            for name, cycle, lead_h in cases
        ]
    )
    rows = rows.assign(unchanged=before - after)[before >= MAJOR_MS]
    methods = {"unchanged": "persistence", "raw_ms": "raw", "wind_ms": "Eyewall"}
    return compute_scores(
        f"FNV3 wind, 6-{SHORT_LEAD_H} h, from 100 kt or more", "m/s", rows, methods
    )


def score_ablations(
    pairs: list[MatchedForecast], training: CalibratorTraining, calibrators: dict[str, Calibrator]
) -> list[Score]:
    """Score GenCast with calibrators trained without it, and with some inputs removed."""
    pairs = [(forecast, storm) for forecast, storm in pairs if forecast.model == "GENC"]
    calibrators_without_model = training.fit_fold_models(
        len(set(calibrators.values())), excluded_models=["GENC"]
    )
    missing_intensity: dict = {"wind_ms": np.empty(0), "pressure_hpa": np.empty(0)}
    without_intensity = [
        (
            replace(
                forecast,
                storm=replace(
                    forecast.storm, track=replace(forecast.storm.track, **missing_intensity)
                ),
            ),
            storm,
        )
        for forecast, storm in pairs
    ]
    without_hour_zero = [
        (replace(forecast, tracks={"raw": forecast.first[1:]}), storm)
        for forecast, storm in pairs
        if len(forecast.first) > 1
    ]
    trials = {
        "never trained on GenCast": (pairs, calibrators_without_model),
        "no observed intensity": (without_intensity, calibrators),
        "no hour 0": (without_hour_zero, calibrators),
    }
    scores = []
    for name, (trial_pairs, models) in trials.items():
        rows = compute_paired_errors(trial_pairs, predict_held_out_tracks(trial_pairs, models, CPU))
        scores += compute_scores(
            "GENC wind, 6-72 h, under handicaps",
            "m/s",
            rows[rows.lead_h <= MAX_WIND_LEAD_H],
            {"wind_ms": name},
        )
    return scores


def score_runs(runs: list[MatchedForecast], finals: FinalTracks) -> list[Score]:
    """Score all four stages on real runs, using the networks that held out each storm."""
    errors = compute_case_errors(
        (track, storm)
        for forecast, storm in runs
        for track in (
            *forecast.tracks.values(),
            finals[forecast],
            forecast_cliper(storm, forecast.cycle),
        )
    ).query("lead_h > 0")
    names = {"CLIPER": "climatology and persistence"} | {
        f"IFS {stage}": stage for stage in ("raw", "refined", "final")
    }
    scores = []
    for variable, column, unit in (
        ("track", "track_km", "km"),
        ("wind", "wind_ms", "m/s"),
        ("pressure", "pressure_hpa", "hPa"),
    ):
        table = errors.pivot_table(column, CASE_COLUMNS, "model").reset_index()
        methods = {model: name for model, name in names.items() if model in table}
        scores += compute_scores(
            f"IFS {variable}, 6-72 h", unit, table[table.lead_h <= 72], methods
        )
        if variable != "pressure":
            scores += compute_scores(
                f"IFS {variable}, 78-120 h", unit, table[table.lead_h > 72], methods
            )
    return scores + compute_coverage_scores("IFS", errors[errors.model == "IFS final"])
