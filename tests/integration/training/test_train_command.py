"""`eyewall train`, end to end."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import engine
from engine.core.fields import VARIABLES
from engine.core.units import to_utc
from engine.exceptions import EyewallError
from engine.formats.exports.field_netcdf import convert_to_dataset
from engine.tracking.crops import CROP_CACHE
from engine.utils.weights_file import read_weights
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

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:Consolidated metadata")]
STORMS = [
    make_straight_storm(
        18, -50, hours=24, wind_ms=wind, cycle=to_utc(f"{year}-09-01"), id=f"AL09{year}", name=""
    )
    for year, wind in ((2022, 30), (2023, 60), (2024, 45))
]


def build_arguments(**options):
    return ["train", *(f"--{name}={value}" for name, value in options.items())]


def read_model_file(directory, kind):
    return read_weights(directory / f"{kind}.safetensors", kind)


@pytest.fixture(scope="module")
def archive(tmp_path_factory, module_home):
    """Write best tracks, and a Zarr store of simulated analyses with all the paper's variables."""
    directory = tmp_path_factory.mktemp("archive")
    runs = [
        make_run(storm, cycle=to_utc(storm.track.time[2]), hours=24, variables=VARIABLES)
        for storm in STORMS
    ]
    datasets = [convert_to_dataset(replace(run, analysis=True)) for run in runs]
    xr.concat(datasets, "time").chunk(time=1).to_zarr(directory / "era.zarr", zarr_format=2)
    write_file(directory, "b.dat", "".join(map(format_best_deck, STORMS)))
    return directory


@pytest.fixture(scope="module")
def paper_weights(archive, tmp_path_factory):
    output = tmp_path_factory.mktemp("paper")
    arguments = build_arguments(
        preset="paper", fields=archive / "era.zarr", tracks=archive, steps=1, output=output
    )
    assert run_cli(*arguments).code == 0
    return output


def test_paper_preset_is_recorded_in_card(paper_weights):
    config = read_model_file(paper_weights, "centre").card["config"]
    assert tuple(config["variables"]) == VARIABLES
    assert config["additions"] == []


def test_paper_preset_tests_on_last_season(paper_weights):
    score = read_model_file(paper_weights, "centre").card["scores"][0]
    assert (score["n"], score["storms"]) == (5, 1)
    assert "Simulated" in score["task"]


def test_paper_weights_produce_forecast(archive, paper_weights):
    forecast = engine.forecast(archive / "era.zarr", STORMS[2], cycle=CYCLE, weights=paper_weights)
    assert np.isfinite(forecast.best.wind_ms).all()


def test_paper_weights_reject_surface_only_run(paper_weights):
    with pytest.raises(EyewallError, match="These weights need t2m"):
        engine.forecast(make_run(STORMS[2], hours=6), STORMS[2], weights=paper_weights)


def test_rerun_fetches_only_failed_samples_from_remote_store(archive, replica, tmp_path):
    replica.publish_directory(archive / "era.zarr", "/arco")
    replica.faults = {r"msl/12\.": [503] * 3}
    arguments = build_arguments(
        fields=f"{replica.url}/arco", tracks=archive, steps=2, folds=3, output=tmp_path
    )
    assert "a second run retries only those" in run_cli(*arguments).err
    replica.requests.clear()
    CROP_CACHE.clear()  # as in a new process
    assert run_cli(*arguments).code == 0
    paths = [path for _, path, _ in replica.requests]
    chunks = {int(path.split("/")[-1].split(".")[0]) for path in paths if "/msl/" in path}
    assert chunks == {10, 11, 12, 13, 14}
    assert not [path for path in paths if "q850/" in path]
    assert read_model_file(tmp_path, "intensity").card["scores"][0]["storms"] == 3


def test_two_processes_train_under_torchrun(archive, tmp_path):
    launcher = [
        *(sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"),
        *("--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"),
    ]
    arguments = build_arguments(
        fields=archive / "era.zarr", tracks=archive, steps=3, folds=0, device="cpu", output=tmp_path
    )
    result = subprocess.run(
        [*launcher, "-m", "engine", *arguments], capture_output=True, text=True, timeout=300
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("The weights are in") == 1
    assert abs(read_model_file(tmp_path, "centre").arrays["offset_factors"]).min() > 0


def test_calibrator_is_refitted_on_user_archive(tmp_path):
    storms = [
        make_straight_storm(
            15 + index,
            -45,
            wind_ms=30 + 5 * index,
            id=f"AL0{index + 1}2024",
            name="",
            cycle=CYCLE + pd.Timedelta(days=5 * index),
        )
        for index in range(6)
    ]
    aids = [
        make_aid(storm, cycle=to_utc(time)) for storm in storms for time in storm.track.time[1:4]
    ]
    tracks = write_file(tmp_path, "b.dat", "".join(map(format_best_deck, storms)))
    deck = "".join(format_deck(aid, aid.storm, "MINE") for aid in aids)
    guidance, output = write_file(tmp_path, "a.dat", deck), tmp_path / "weights"
    arguments = build_arguments(guidance=guidance, tracks=tracks, steps=60, folds=2, output=output)
    assert run_cli(*arguments).code == 0
    raw_score, corrected_score = read_model_file(output, "calibrator").card["scores"][:2]
    assert corrected_score["value"] < 0.5 * raw_score["value"]
    refitted, shipped = (
        engine.correct(aids[:1], storms, weights=weights)[0] for weights in (output, None)
    )
    assert refitted.provenance["weights"] != shipped.provenance["weights"]


def test_checkpoint_is_reused_only_with_same_inputs(tmp_path, monkeypatch):
    storms = [
        make_straight_storm(15 + 9 * index, hours=12, id=f"AL0{index + 1}2024", name="")
        for index in range(2)
    ]
    decks = (
        format_best_deck(storm) + format_deck(make_aid(storm), storm.id, "MINE") for storm in storms
    )
    path = write_file(tmp_path, "a.dat", "".join(decks))

    def is_retrained(steps):
        options = {"folds": 0, "steps": steps, "output": tmp_path / "weights"}
        result = run_cli(*build_arguments(guidance=path, tracks=path, **options))
        assert result.code == 0
        return "climate: done" in result.err

    assert [is_retrained(3), is_retrained(3), is_retrained(4)] == [True, False, True]
    monkeypatch.setattr("engine.api.train.ALGORITHM_VERSION", -1)
    assert is_retrained(4)
