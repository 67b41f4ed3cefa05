"""Numerical results on invented inputs, recorded once for each `ALGORITHM_VERSION`.

After incrementing the version, record its results with

    python -m tests.support.algorithm_results

The weights come from tests/stored, so that retraining the shipped ones changes nothing here.
"""

import json
import os
import shutil
import sys
import tempfile
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import torch

import engine
from engine.algorithm_version import ALGORITHM_VERSION
from engine.forecasting.pipeline import resolve_models
from engine.models.inputs import to_batch
from engine.training.batches import sample_batch
from engine.training.calibrator_batches import sample_mixed_batch
from engine.training.calibrator_examples import build_archive_examples, build_best_track_examples
from engine.training.calibrator_fit import compute_calibration_loss
from engine.training.losses import compute_centre_loss, compute_intensity_loss
from engine.training.samples import extract_run_samples
from engine.training.simulated import iter_simulated_samples
from engine.utils.device import CPU
from tests.support.grib import encode_grib
from tests.support.storms import (
    SURFACE_VARIABLES,
    make_aid,
    make_raw_forecast,
    make_run,
    make_straight_storm,
    write_file,
)

STORED_DIRECTORY = Path(__file__).parents[1] / "stored"
RESULTS_PATH = STORED_DIRECTORY / f"algorithm-v{ALGORITHM_VERSION}.json"
WEIGHTS_FILES = (
    *(f"release-0.2.0/weights/{kind}" for kind in ("centre", "intensity", "calibrator", "radii")),
    "weights-v2/blend",
)
# Makes landfall in Louisiana after about 18 h.
STORM = make_straight_storm(27.1, -89.6, north=0.8, east=-0.3, hours=36, wind_ms=50)
TRACK_FILES = {
    "bal092024.dat": """\
AL, 09, 2024090100,   , BEST,   0, 181N,  502W,  85,  968, HU,  34, NEQ,  120,  100,   60,   90
AL, 09, 2024090100,   , BEST,   0, 181N,  502W,  85,  968, HU,  64, NEQ,   30,   25,    0,   20
AL, 09, 2024090106,   , BEST,   0, 185N,  513W,  95,    0, HU,  34, AAA,  110,    0,    0,    0
""",
    "hurdat2.txt": """\
EP012024,               TEST,      2,
20240901, 0000,  , TS, 14.2N, 179.5W,  45, 1000,   60,   50,    0,   40,    0,    0,    0,    0,\
    0,    0,    0,    0,   30
20240901, 0600,  , TS, 14.6N, 179.4E,  55, -999, -999, -999, -999, -999, -999, -999, -999, -999,\
 -999, -999, -999, -999, -999
""",
    "table.csv": """\
name,time,lat,lon,wind_kt,pressure_hpa
Test,2024-03-01 00:00,-15.3,155.2,65,975
Test,2024-03-01 06:00,-15.9,154.6,75,968
""",
}
ADECK = """\
AL, 09, 2024090100, 03, AVNO,   0, 181N,  502W,  60,  985, XX,  34, NEQ,   90,   80,   40,   70
AL, 09, 2024090100, 03, AVNO,  12, 190N,  524W,  66,  981, XX,  34, NEQ,   95,   85,   45,   75
"""


def load_stored_models(directory):
    for name in WEIGHTS_FILES:
        shutil.copy(STORED_DIRECTORY / f"{name}.safetensors", directory)
    return resolve_models(directory, "cpu")


def describe_track(label, track):
    """Return the arrays of `track` and its spread, with `label` as the prefix of their keys."""
    arrays = {"elapsed_h": (track.time - track.time[0]) / np.timedelta64(1, "h")}
    for name in ("lat", "lon", "wind_ms", "pressure_hpa", "radii_km"):
        arrays[name] = getattr(track, name)
    for field in fields(track.spread) if track.spread else ():
        arrays[f"spread.{field.name}"] = getattr(track.spread, field.name)
    return {f"{label}.{name}": values for name, values in arrays.items()}


def summarise_arrays(label, arrays):
    """Return the finite count, mean and standard deviation of each float array in `arrays`."""
    summaries = {}
    for name, values in arrays.items():
        if values.dtype.kind == "f":
            finite = values[np.isfinite(values)].astype(float)
            moments = [finite.mean(), finite.std()] if finite.size else []
            summaries[f"{label}.{name}"] = [finite.size, *moments]
    return summaries


def compute_parser_results(directory):
    results = {}
    for filename, text in TRACK_FILES.items():
        (storm,) = engine.read_storms(write_file(directory, filename, text))
        results |= describe_track(filename, storm.track)
    (aid,) = engine.read_guidance(write_file(directory, "aal092024.dat", ADECK))
    (run,) = engine.read_runs(
        write_file(directory, "run.grib2", encode_grib(make_run(STORM, hours=0)))
    )
    planes = {key.variable: run.read_plane(key) for key in run.planes}
    return results | describe_track("aal092024.dat", aid) | summarise_arrays("run.grib2", planes)


def compute_pipeline_results(directory):
    run = make_run(STORM, hours=36, drift=1)
    forecast = engine.forecast(run, STORM, weights=load_stored_models(directory), save=False)
    results = {}
    for stage, track in forecast.tracks.items():
        results |= describe_track(stage, track)
    return results


def compute_guidance_results(directory):
    models = load_stored_models(directory)
    aid = make_aid(STORM, "AVNO")
    members = [
        replace(aid, model="GEFS", member=index, lon=aid.lon + index * aid.lead_h / 100)
        for index in range(6)
    ]
    aids = [aid, make_aid(STORM, "HFSA", wind_factor=0.9), *members]
    forecasts = engine.correct(aids, [STORM], weights=models)
    results = {}
    for forecast in [*forecasts, *engine.blend(aids, [STORM], weights=models)]:
        results |= describe_track(forecast.model, forecast.best)
    return results


@torch.no_grad()
def compute_training_results(directory):
    models = load_stored_models(directory)
    rng = np.random.default_rng(0)

    samples = extract_run_samples(make_run(STORM, hours=12, drift=1), [STORM], SURFACE_VARIABLES)
    (simulated,) = iter_simulated_samples([STORM], 1, SURFACE_VARIABLES, seed=0)
    probabilities = np.full(len(samples["lat"]), 1 / len(samples["lat"]))
    batch = to_batch(sample_batch([(samples, probabilities, 8)], rng), CPU)

    pairs = [(make_raw_forecast(make_aid(STORM, "AVNO"), STORM), STORM)]
    archive = build_archive_examples(pairs, [], models.calibrator.config.keeps, seed=0)
    best_tracks = build_best_track_examples([STORM])
    cumulative = np.ones(len(archive["lat"])).cumsum()
    examples = sample_mixed_batch(archive, best_tracks, (cumulative, cumulative), 32, rng)
    examples = to_batch(examples | {"bag": np.full(len(examples["lat"]), -1)}, CPU)

    losses = [
        compute_centre_loss(models.centre, models.centre(batch), batch),
        compute_intensity_loss(models.intensity, models.intensity(batch), batch),
        compute_calibration_loss(models.calibrator, models.calibrator(examples), examples),
    ]
    return (
        summarise_arrays("samples", samples)
        | summarise_arrays("simulated", simulated)
        | summarise_arrays("archive", archive)
        | {"losses": list(map(float, losses))}
    )


# Each takes an empty directory, and returns arrays by name.
RESULT_FUNCTIONS = {
    "parsers": compute_parser_results,
    "pipeline": compute_pipeline_results,
    "guidance": compute_guidance_results,
    "training": compute_training_results,
}


def format_results(results):
    """Return `results` as JSON with one flattened array on each line, and null for NaN."""
    lines = []
    for name, values in results.items():
        numbers = [None if np.isnan(value) else float(f"{value:.7g}") for value in np.ravel(values)]
        lines.append(f"{json.dumps(name)}: {json.dumps(numbers)}")
    return "{\n" + ",\n".join(lines) + "\n}\n"


def main():
    if RESULTS_PATH.exists():
        sys.exit(f"{RESULTS_PATH} already exists; increment ALGORITHM_VERSION first.")
    results = {}
    for subject, compute_results in RESULT_FUNCTIONS.items():
        with tempfile.TemporaryDirectory() as directory:
            os.environ["EYEWALL_HOME"] = str(Path(directory, "home"))
            for name, values in compute_results(Path(directory)).items():
                results[f"{subject}/{name}"] = values
    RESULTS_PATH.write_text(format_results(results), encoding="utf-8")
    print(f"Wrote {RESULTS_PATH}.")


if __name__ == "__main__":
    main()
