"""Saving and loading of the torch models, from the shipped weights or a user's directory."""

import os
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import torch

from engine.blending.weights import BlendWeights, load_blend_weights
from engine.core.fields import VARIABLES
from engine.exceptions import EyewallError
from engine.models.calibrator.features import FEATURES
from engine.models.calibrator.network import Calibrator, CalibratorConfig
from engine.models.centre import CentreConfig, CentreRefiner
from engine.models.intensity import IntensityConfig, IntensityNetwork
from engine.models.migrations import migrate_weights
from engine.models.radii.network import RadiiConfig, RadiiNetwork
from engine.utils.device import lock_device
from engine.utils.paths import WEIGHTS, compute_fingerprint
from engine.utils.weights_file import WEIGHTS_SUFFIX, read_weights, write_weights

MODEL_CLASSES: dict[str, tuple[Any, Any]] = {
    "centre": (CentreRefiner, CentreConfig),
    "intensity": (IntensityNetwork, IntensityConfig),
    "calibrator": (Calibrator, CalibratorConfig),
    "radii": (RadiiNetwork, RadiiConfig),
}
_MAX_CONFIG_VALUE = 1024
_MAX_DEPTH = 48


class Models(NamedTuple):
    """The loaded networks, all on `device`, and the blend's weights."""

    centre: CentreRefiner
    intensity: IntensityNetwork
    calibrator: Calibrator
    radii: RadiiNetwork
    blend: BlendWeights
    device: torch.device
    description: str = ""  # each file's checksum, for a forecast's provenance

    @property
    def variables(self) -> tuple[str, ...]:
        """The variables that the centre refiner or the intensity network reads."""
        return tuple(dict.fromkeys(self.centre.config.variables + self.intensity.config.variables))


def save_model(
    model: CentreRefiner | IntensityNetwork | Calibrator | RadiiNetwork,
    directory: Path,
    training: str,
    scores: Any = None,
) -> Path:
    """Write `model` to `directory` and return the file's path.

    The weights card records `training`, a description of the data, and `scores`.
    """
    kind = next(
        kind for kind, (model_class, _) in MODEL_CLASSES.items() if isinstance(model, model_class)
    )
    arrays = {name: value.cpu().contiguous().numpy() for name, value in model.state_dict().items()}
    card = {"kind": kind, "config": asdict(model.config), "training": training, "scores": scores}
    write_weights(directory / f"{kind}{WEIGHTS_SUFFIX}", arrays, card)
    return directory / f"{kind}{WEIGHTS_SUFFIX}"


def load_models(directory: str | os.PathLike[str] | None, device: torch.device) -> Models:
    """Load the models in `directory`, which defaults to the shipped weights.

    Any model that the directory lacks is loaded from the shipped weights.

    Raises:
        EyewallError: If the directory contains no weights file, or one is invalid.
    """
    weights_directory = Path(directory or WEIGHTS)
    custom_paths = {
        kind: path
        for kind in MODEL_CLASSES
        if (path := weights_directory / f"{kind}{WEIGHTS_SUFFIX}").exists()
    }
    if not custom_paths and not (weights_directory / f"blend{WEIGHTS_SUFFIX}").exists():
        filenames = ", ".join(kind + WEIGHTS_SUFFIX for kind in MODEL_CLASSES)
        raise EyewallError(f"{weights_directory} is not a directory with any of {filenames}.")
    paths = {
        kind: custom_paths.get(kind, WEIGHTS / f"{kind}{WEIGHTS_SUFFIX}") for kind in MODEL_CLASSES
    }
    loaded = {
        kind: _load_model(path, kind, device, compute_fingerprint(path))
        for kind, path in paths.items()
    }
    blend = load_blend_weights(weights_directory)
    digests = {kind: digest for kind, (_, digest) in loaded.items()} | {"blend": blend.digest}
    description = ", ".join(f"{kind} {digest}" for kind, digest in digests.items())
    return Models(
        **{kind: model for kind, (model, _) in loaded.items()},
        blend=blend,
        device=device,
        description=description,
    )


def _validate_config(settings: dict[str, Any]) -> None:
    """Raise `ValueError` for sizes that could exhaust memory, or unknown variables or features."""
    sizes = [value for value in settings.values() if isinstance(value, int)]
    if max(sizes, default=0) > _MAX_CONFIG_VALUE or settings.get("depth", 0) > _MAX_DEPTH:
        raise ValueError(f"A size is too large in {settings}")
    variables = settings.get("variables", ("msl",))
    if variables[0] != "msl" or set(variables) - set(VARIABLES):
        raise ValueError(f"Invalid variables: {variables}")
    features = {name for key in settings if key.endswith("_features") for name in settings[key]}
    if unknown := features - set(FEATURES):
        raise ValueError(f"Unknown features: {unknown}")


@lru_cache(12)
def _load_model(path: Path, kind: str, device: torch.device, _fingerprint: str) -> tuple[Any, str]:
    """Return the model at `path` and its checksum. `_fingerprint` only keys the cache."""
    file = read_weights(path, kind)
    (model_class, config_class) = MODEL_CLASSES[kind]
    try:
        file = migrate_weights(file)
        settings: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value
            for name, value in file.card["config"].items()
        }
        _validate_config(settings)
        model = model_class(config_class(**settings))
        model.load_state_dict(
            {name: torch.from_numpy(values) for name, values in file.arrays.items()}
        )
    except (KeyError, TypeError, ValueError, RuntimeError, AttributeError, IndexError) as error:
        raise EyewallError(
            f"The weights in {path} do not fit the {kind} model that the file describes."
        ) from error
    with lock_device(device):
        return model.to(device).eval().requires_grad_(False), file.digest
