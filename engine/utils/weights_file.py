"""The weights file format: safetensors arrays, with a JSON model card in the metadata.

The card declares the model's kind, inputs, training data and scores. Loading executes no code.
"""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from engine.core import limits
from engine.exceptions import EyewallError
from engine.utils.paths import write_bytes_atomic

WEIGHTS_FORMAT_VERSION = 2
WEIGHTS_SUFFIX = ".safetensors"


class WeightsFile(NamedTuple):
    """The arrays and model card of a weights file, and the checksum of the arrays."""

    arrays: dict[str, np.ndarray]
    card: dict[str, Any]  # kind, config (which holds the inputs), training, scores
    digest: str


def write_weights(path: Path, arrays: Mapping[str, np.ndarray], card: Mapping[str, Any]) -> None:
    """Write `arrays` and `card` to `path` atomically, in the current format version."""
    data = save(
        dict(arrays),
        metadata={
            "eyewall": json.dumps(
                {**card, "version": WEIGHTS_FORMAT_VERSION, "digest": _compute_checksum(arrays)}
            )
        },
    )
    write_bytes_atomic(path, data)


def read_weights(path: Path, kind: str) -> WeightsFile:
    """Read the weights file at `path` and verify its checksum.

    Raises:
        EyewallError: If the file is missing, corrupt, too large, from a newer version, or not of
            the model type `kind`.
    """
    try:
        limits.check_size_limit(
            path.stat().st_size, limits.MAX_WEIGHTS_BYTES, f"bytes of weights in {path}"
        )
        with safe_open(path, "numpy") as file:
            card = json.loads(file.metadata()["eyewall"])
            if card["version"] > WEIGHTS_FORMAT_VERSION:
                raise EyewallError(f"{path} was written by a newer Eyewall; upgrade to use it.")
            if card["kind"] != kind:
                raise EyewallError(f"{path} holds {card['kind']} weights, not {kind} weights.")
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (OSError, SafetensorError, KeyError, TypeError, ValueError) as error:
        raise EyewallError(
            f"{path} is missing or damaged, or is not an Eyewall weights file."
        ) from error
    if not all(np.isfinite(values).all() for values in arrays.values()):
        raise EyewallError(f"{path} is damaged: some of its weights are NaN or infinite.")
    digest = _compute_checksum(arrays)
    if card.get("digest") != digest:
        raise EyewallError(f"{path} is damaged: its weights do not match their checksum.")
    return WeightsFile(arrays, card, digest)


def _compute_checksum(arrays: Mapping[str, np.ndarray]) -> str:
    return hashlib.sha256(b"".join(arrays[name].tobytes() for name in sorted(arrays))).hexdigest()[
        :12
    ]
