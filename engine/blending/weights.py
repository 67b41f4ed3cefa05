"""The blend's fitted parameters: each model's error statistics, and the global settings."""

import os
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from engine.exceptions import EyewallError
from engine.model_registry import ModelInfo, get_model_info
from engine.utils.paths import WEIGHTS, compute_fingerprint
from engine.utils.weights_file import WEIGHTS_SUFFIX, read_weights, write_weights

WEIGHTS_KIND = "blend"
STEP_H = 6
LEADS_H = np.arange(0, 121, STEP_H)
ERROR_LEADS_H = (12, 48, 96)  # errors are measured round these leads, and interpolated between them
TYPICAL_ERROR_KM = 40 + 2.0 * LEADS_H  # of a good model
TYPICAL_ERROR_MS = 3 + LEADS_H / 24
REFERENCE_ERROR_KM, REFERENCE_ERROR_MS = (
    130.0,
    11.0,
)  # a typical model's `track_km` and `wind_ms` in the registry
CORRECTED_WIND_EXPONENT = 0.25  # ratios of corrected wind errors are the raw ratios to this power


class SpreadParameters(NamedTuple):
    """Parameters that derive the blend's cone, or its wind band, from its components'."""

    shared: float = 0.7  # the fraction of a component's variance that blending cannot remove
    disagreement: float = 0.5  # the fraction of the between-model variance that is added
    first_scale: float = 1.0  # the calibration factor at the first lead
    last_scale: float = 1.0


DEFAULT_SPREAD_PARAMETERS = SpreadParameters()


@dataclass(frozen=True)
class BlendSettings:
    """The blend's hyperparameters. The field names are keys in the weights file.

    The defaults are conservative. `eyewall reweight` fits them, as was done for the shipped
    weights.
    """

    memory_h: float = 12.0  # e-folding time of a run's offset from the fix
    doubted_offset_km: float = 300.0  # the offset from the fix that halves a run's weight
    deeper: float = 0.0  # the depth bias of an ensemble's path, in standard deviations
    track_power: float = 2.0  # a weight is the model's error to the negative of this power
    wind_power: float = 3.0
    kinship: float = 0.5  # the redundancy of two models of one family, from 0 to 1
    rivalry: float = 1.0  # the exponent with which a family's weight is divided among its models
    age_cost: float = 0.2  # subtracted from log(weight) for each 6 h of a run's age
    # The distance from the median, in typical errors, that halves a weight.
    stray_errors: float = 3.0
    change_gain: float = 0.0  # the fractional amplification of the mean wind change
    cone: SpreadParameters = DEFAULT_SPREAD_PARAMETERS
    band: SpreadParameters = DEFAULT_SPREAD_PARAMETERS


class ModelErrors(NamedTuple):
    """Error statistics of one model or an array of models. Field names are saved as keys."""

    log_track: np.ndarray  # (..., `ERROR_LEADS_H`): log of the ratio to a typical model's error
    log_wind: np.ndarray
    slowness: np.ndarray  # (..., 1): the fraction by which observed storms travel further

    @classmethod
    def from_model_info(cls, info: ModelInfo) -> ModelErrors:
        """Return the prior errors that the registry row `info` implies."""
        ratios = (
            info.track_km / REFERENCE_ERROR_KM,
            (info.wind_ms / REFERENCE_ERROR_MS) ** CORRECTED_WIND_EXPONENT,
        )
        log_track, log_wind = (np.full(len(ERROR_LEADS_H), np.log(ratio)) for ratio in ratios)
        return cls(log_track, log_wind, np.zeros(1))


@dataclass(frozen=True)
class BlendWeights:
    """The blend's settings, and `model_errors` keyed by `get_canonical_name`."""

    settings: BlendSettings = BlendSettings()
    model_errors: dict[str, ModelErrors] = field(default_factory=dict)
    digest: str = ""

    def get_model_errors(self, model: str) -> ModelErrors:
        """Return the fitted errors of `model`, or else its prior errors from the registry."""
        info = get_model_info(model)
        return self.model_errors.get(get_canonical_name(info)) or ModelErrors.from_model_info(info)

    def stack_model_errors(self, models: np.ndarray) -> ModelErrors:
        """Return `get_model_errors` for an array of names, as arrays of that leading shape."""
        names, indices = np.unique(models, return_inverse=True)
        return ModelErrors(
            *(np.array(column)[indices] for column in zip(*map(self.get_model_errors, names)))
        )


def get_canonical_name(info: ModelInfo) -> str:
    """Return the upper-case name that all the ids and products of one model share."""
    return (info.same_as or info.model).upper()


def save_blend_weights(
    weights: BlendWeights, directory: Path, training: str, scores: object = None
) -> None:
    """Write `weights` to `directory`, with the description `training` and any `scores`."""
    arrays = {
        name: np.array(column)
        for name, column in zip(ModelErrors._fields, zip(*weights.model_errors.values()))
    }
    config = {"models": list(weights.model_errors), "settings": asdict(weights.settings)}
    card = {"kind": WEIGHTS_KIND, "config": config, "training": training, "scores": scores}
    write_weights(directory / f"{WEIGHTS_KIND}{WEIGHTS_SUFFIX}", arrays, card)


def load_blend_weights(directory: str | os.PathLike[str]) -> BlendWeights:
    """Load the blend weights in `directory`, or the shipped ones if it has none.

    Raises `EyewallError` if the file is not valid blend weights.
    """
    user_path = Path(directory, f"{WEIGHTS_KIND}{WEIGHTS_SUFFIX}")
    path = user_path if user_path.exists() else WEIGHTS / user_path.name
    return _read_blend_weights(path, compute_fingerprint(path))


@lru_cache(4)
def _read_blend_weights(path: Path, _fingerprint: str) -> BlendWeights:
    file = read_weights(path, WEIGHTS_KIND)
    try:
        config = file.card["config"]
        values = {
            name: np.array(value, float).tolist() for name, value in config["settings"].items()
        }
        settings: dict = {
            name: SpreadParameters(*value) if isinstance(value, list) else value
            for name, value in values.items()
        }
        models, widths = config["models"], (len(ERROR_LEADS_H), len(ERROR_LEADS_H), 1)
        columns = (
            file.arrays[name].reshape(len(models), width)
            for name, width in zip(ModelErrors._fields, widths)
        )
        return BlendWeights(
            BlendSettings(**settings), dict(zip(models, map(ModelErrors, *columns))), file.digest
        )
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise EyewallError(f"The weights in {path} do not fit the blend.") from error
