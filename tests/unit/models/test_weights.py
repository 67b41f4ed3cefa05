import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.numpy import save_file

from engine.exceptions import EyewallError
from engine.models.weights import MODEL_CLASSES, load_models
from engine.utils.paths import WEIGHTS
from engine.utils.weights_file import read_weights, write_weights
from tests.support.stored import compute_reference_blend, compute_reference_forecast

CPU = torch.device("cpu")
STORED = Path(__file__).parents[2] / "stored"


def test_shipped_weights_are_small():
    assert sum(path.stat().st_size for path in WEIGHTS.iterdir()) < 20e6


def test_shipped_cards_describe_training():
    cards = {
        kind: read_weights(WEIGHTS / f"{kind}.safetensors", kind).card for kind in MODEL_CLASSES
    }
    assert cards["centre"]["config"]["variables"] == ["msl", "u10", "v10"]
    assert all(
        "storms" in card["training"] and card["scores"][0]["n"] > 100 for card in cards.values()
    )


def test_pickle_is_rejected_without_execution(tmp_path):
    class Payload:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    (tmp_path / "centre.safetensors").write_bytes(pickle.dumps(Payload()))
    with pytest.raises(EyewallError, match="not an Eyewall weights file"):
        load_models(tmp_path, CPU)
    assert not (tmp_path / "ran").exists()


def flip_bit(path):
    data = bytearray(path.read_bytes())
    data[-100] ^= 1
    path.write_bytes(data)


def make_config_override(**config):
    def override_config(path):
        file = read_weights(path, "centre")
        write_weights(path, file.arrays, file.card | {"config": file.card["config"] | config})

    return override_config


@pytest.mark.parametrize(
    ("corrupt_file", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "damaged"),
        (flip_bit, "checksum"),
        (lambda path: save_file({"weight": np.zeros(3)}, path), "not an Eyewall weights file"),
        (
            lambda path: shutil.copy(WEIGHTS / "intensity.safetensors", path),
            "holds intensity weights",
        ),
        (make_config_override(width=24), "do not fit"),
        (make_config_override(width=10**6), "do not fit"),
    ],
)
def test_invalid_weights_are_rejected(tmp_path, corrupt_file, message):
    corrupt_file(Path(shutil.copy(WEIGHTS / "centre.safetensors", tmp_path)))
    with pytest.raises(EyewallError, match=message):
        load_models(tmp_path, CPU)


def test_version_1_weights_reproduce_recorded_forecast():
    expected = json.loads((STORED / "weights-v1" / "expected.json").read_text())
    for stage, track in compute_reference_forecast(STORED / "weights-v1").items():
        assert track == pytest.approx(expected[stage], abs=0.02)


def test_version_2_weights_reproduce_recorded_blend():
    expected = json.loads((STORED / "weights-v2" / "expected.json").read_text())
    track = compute_reference_blend(STORED / "weights-v2").best
    for name, values in expected.items():
        np.testing.assert_allclose(getattr(track, name), values, atol=0.05)
