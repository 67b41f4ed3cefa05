"""The calibrator's networks, which correct a first guess of intensity and predict the spread."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from engine.core.quantiles import MEDIAN_INDEX
from engine.core.track import STUDENT_T_DEGREES
from engine.models.calibrator.features import (
    AID_FEATURES,
    HARMONIC_FEATURES,
    SIGNAL_FEATURES,
    SOURCE_FEATURES,
    STORM_FEATURES,
    FeatureContext,
    compute_change,
    compute_features,
    estimate_pressure_hpa,
    fill_nan,
)
from engine.models.calibrator.inputs import STEP_H, TRAINED_STEPS
from engine.models.inputs import Batch

# The radius that contains two thirds of track errors, in scale units of a Student's t.
CONE_SCALES = math.sqrt(STUDENT_T_DEGREES * (3 ** (2 / STUDENT_T_DEGREES) - 1))
# Each class of aid has its own widening factors; see `classify_aids`.
AID_CLASSES = (
    "corrected",
    "kept",
    "kept without pressure",
    "single run",
    "climatology",
    "fair",
    "kept, of old",
    "extrapolation",
)
MODERN_ERA_YEAR = 2015  # intensity errors were much larger before this year
MIN_WIND_MS = 5.0
DEFAULT_INITIAL_WIND_MS = 25.0

# The first guess, and the increment for each unit of network output.
ERROR_DECAY_H = 48.0  # e-folding time of the model's initial error
CLIMATE_WEIGHT = 0.2
DEFICIT_STEP, CLIMATE_STEP, MODEL_WIND_STEP = 0.5, 0.3, 0.3
SHIFT_STEP_MS, SHIFT_ONSET_H, SHIFT_OFFSET_H = 6.0, 18.0, 3.0
CLIMATE_STEP_MS, DEEPENING_STEP_HPA = 10.0, 8.0
# Base gaps between adjacent quantiles, which are scaled by lead and by intensity.
BASE_GAPS_MS = (6.0, 4.5, 4.5, 5.0, 5.5, 8.0)
INITIAL_GAP_FRACTION, CALM_GAP_FRACTION, GAP_WIND_MS = 0.4, 0.4, 50.0
HPA_PER_MS = 1.6
MAX_LOG_GAP = 3.0
# Log odds of rapid intensification: the intercept, and the slopes for output and forecast gain.
RAPID_BASE, RAPID_STEP, RAPID_PER_MS, RAPID_GAINS_MS = -4.0, 4.0, 0.7 / 3, (-12.0, 18.0)
# The base cone, and the limits on the network's adjustment of it.
REFERENCE_ERROR_KM = 130.0  # the 48 h error of a model that gets the base cone
CONE_START_KM, CONE_KM_PER_H, MAX_LOG_CONE, STRETCH_STEP = 35.0, 1.6, 2.0, 0.5

_GAP_COUNT = len(BASE_GAPS_MS)
_CORRECTION_COUNT = 6  # shift, deepening, rapid; weights of deficit, climate and model wind
_LEAD_BASIS_COUNT = 3  # linear coefficients for early, middle and late leads


@dataclass(frozen=True)
class CalibratorConfig:
    """The networks' sizes and feature names. Field names are serialized in the weights card."""

    width: int = 28
    networks: int = 4
    climate_width: int = 96
    track_width: int = 12
    climate_features: tuple[str, ...] = (*STORM_FEATURES, *HARMONIC_FEATURES)
    wind_features: tuple[str, ...] = (
        *STORM_FEATURES,
        *AID_FEATURES,
        *SIGNAL_FEATURES,
        *SOURCE_FEATURES,
        "era",
    )
    linear_features: tuple[str, ...] = (*SIGNAL_FEATURES,)
    track_features: tuple[str, ...] = (
        *("lead", "first_hours", "no_pressure", "starting_wind", "corrected_wind", "latitude"),
        *("recent_speed", "usual_track_error", "track_spread", "is_mean", "is_member", "age"),
        *("era", "climatology"),
    )
    keeps: tuple[str, ...] = ("good",)  # the registry's intensity classes that pass through
    cone_power: float = 1.0  # the base cone scales as this power of the model's typical error


class CalibratorOutput(NamedTuple):
    """Tensors of (network, forecast, lead). Wind and pressure have a final quantile axis."""

    wind_ms: Tensor
    pressure_hpa: Tensor
    rapid_logit: Tensor
    cone_km: Tensor
    stretch: Tensor  # half the log ratio of along-track to cross-track error

    def average_networks(self) -> CalibratorOutput:
        """Return the mean over the network axis."""
        return CalibratorOutput(*(part.mean(0) for part in self))

    @property
    def scales_km(self) -> tuple[Tensor, Tensor]:
        """The along-track and cross-track scales of the error distribution."""
        scale = self.cone_km / CONE_SCALES / torch.cosh(self.stretch)
        return scale * self.stretch.exp(), scale / self.stretch.exp()


def classify_aids(inputs: Batch) -> Tensor:
    """Return each forecast's index in `AID_CLASSES`: the last class whose condition it meets."""
    is_passthrough = inputs["kept"] > 0
    conditions = {
        "kept": is_passthrough,
        "kept without pressure": is_passthrough & inputs["pressure"][:, 0].isnan(),
        "single run": inputs["refined"] > inputs["is_mean"],
        "climatology": inputs["climatology"] > 0,
        "fair": inputs["fair"] > 0,
        "kept, of old": is_passthrough & (inputs["year"] < MODERN_ERA_YEAR),
        "extrapolation": (inputs["climatology"] > 0) & inputs["wind"][:, 0].isnan(),
    }
    return torch.stack(
        [condition * AID_CLASSES.index(name) for name, condition in conditions.items()]
    ).amax(0)


def get_reliable_wind_mask(inputs: Batch) -> Tensor:
    """Return (forecast, 2): whether the wind is a refined sharp model's, or a fair model's."""
    return torch.stack([inputs["refined"] * inputs["sharp"] > 0, inputs["fair"] > 0], dim=-1)


class ClimateNetwork(nn.Module):
    """Predicts the wind along a track from climatology, persistence and decay over land."""

    def __init__(self, config: CalibratorConfig) -> None:
        super().__init__()
        self.names, width = config.climate_features, config.climate_width
        self.layers = nn.Sequential(
            nn.Linear(len(self.names), width),
            nn.SiLU(),
            nn.Linear(width, width),
            nn.SiLU(),
            nn.Linear(width, 1),
        )

    def forward(self, inputs: Batch) -> Tensor:
        """Return the wind in m/s as (forecast, lead)."""
        state = FeatureContext(inputs)
        gain_ms = CLIMATE_STEP_MS * self.layers(compute_features(state, self.names))[..., 0]
        return (fill_nan(state.observed_ms, DEFAULT_INITIAL_WIND_MS) + gain_ms).clamp(
            min=MIN_WIND_MS
        )


class NetworkEnsemble(nn.Module):
    """`count` small MLPs with layer `sizes`, evaluated as one batch.

    With so few training storms, their mean has less variance than a single network.
    """

    def __init__(self, count: int, *sizes: int) -> None:
        super().__init__()
        shapes = list(pairwise(sizes))
        self.weights = nn.ParameterList(
            torch.randn(count, fan_in, fan_out) / math.sqrt(fan_in) for fan_in, fan_out in shapes
        )
        self.biases = nn.ParameterList(torch.zeros(count * fan_out) for _, fan_out in shapes)
        self.weights[-1].data *= 0.1

    def forward(self, features: Tensor) -> Tensor:
        """Map `features` of (..., feature) to (network, ..., output)."""
        values = features.flatten(0, -2)
        for index, (weight, bias) in enumerate(zip(self.weights, self.biases)):
            values = (functional.silu(values) if index else values) @ weight + bias.view(
                len(weight), 1, -1
            )
        return values.unflatten(1, features.shape[:-1]).float()


class Calibrator(nn.Module):
    """Corrects intensity and predicts spread, mainly from pressure and changes since hour 0.

    The model's name is not an input, so the calibrator generalises to unseen models.
    """

    widening: Tensor  # (class, lead, 3): factors for the lower band, upper band and cone
    own_share: Tensor  # (2, lead): weight of a refined or a fair model's uncorrected wind

    def __init__(self, config: CalibratorConfig) -> None:
        super().__init__()
        self.config = config
        count = config.networks
        width = config.width
        self.climate = ClimateNetwork(config)
        self.intensity = NetworkEnsemble(
            count, len(config.wind_features), width, width, 2 * _GAP_COUNT + _CORRECTION_COUNT
        )
        self.linear = NetworkEnsemble(count, _LEAD_BASIS_COUNT * len(config.linear_features), 1)
        self.track = NetworkEnsemble(count, len(config.track_features), config.track_width, 2)
        # Fitted out of bag after training; `widening` gives bands and cones their nominal coverage.
        self.register_buffer("widening", torch.ones(len(AID_CLASSES), TRAINED_STEPS, 3))
        self.register_buffer("own_share", torch.zeros(2, TRAINED_STEPS))

    def forward(self, inputs: Batch) -> CalibratorOutput:
        """Return each network's corrected intensity quantiles and spread."""
        state = FeatureContext(inputs)
        state.climate_ms = self.climate(inputs).detach().float()
        output = self.intensity(compute_features(state, self.config.wind_features))
        log_wind_gaps, log_pressure_gaps, corrections = output.split(
            [_GAP_COUNT, _GAP_COUNT, _CORRECTION_COUNT], -1
        )
        shift, deepening, rapid, *weights = corrections.unbind(-1)
        decay = torch.exp(-state.lead_h / ERROR_DECAY_H)

        wind_ms = _correct_wind(
            state, decay, shift + self._compute_linear_shift(state, decay), *weights
        )
        pressure_hpa = _correct_pressure(state, decay, wind_ms.detach(), deepening)
        state.corrected_ms = wind_ms.detach().mean(0)
        gain_ms = compute_change(state.corrected_ms, 24).clamp(*RAPID_GAINS_MS)

        step = (state.trained_lead_h[0] / STEP_H).long()
        widening = self.widening[classify_aids(inputs)][:, step]
        model_wind_weight = get_reliable_wind_mask(inputs).float() @ self.own_share[:, step]
        wind_ms = wind_ms + (model_wind_weight * (state.wind_ms - wind_ms.detach())).nan_to_num(0)
        gaps_ms = _compute_base_gaps_ms(state, decay)
        band_factors = widening[..., :2].repeat_interleave(MEDIAN_INDEX, -1)
        wind_gaps = gaps_ms * band_factors * log_wind_gaps.clamp(max=MAX_LOG_GAP).exp()
        pressure_gaps = (
            HPA_PER_MS
            * gaps_ms
            * band_factors.flip(-1)
            * log_pressure_gaps.clamp(max=MAX_LOG_GAP).exp()
        )
        log_size, stretch = self.track(compute_features(state, self.config.track_features)).unbind(
            -1
        )
        km_per_h = (
            CONE_KM_PER_H
            * (state.get_scalar("usual_km") / REFERENCE_ERROR_KM) ** self.config.cone_power
        )
        base_cone_km = CONE_START_KM + km_per_h * state.lead_h
        return CalibratorOutput(
            _build_quantiles(wind_ms, wind_gaps).clamp(min=0),
            _build_quantiles(pressure_hpa, pressure_gaps),
            RAPID_BASE + RAPID_STEP * rapid + RAPID_PER_MS * gain_ms,
            base_cone_km * log_size.clamp(-MAX_LOG_CONE, MAX_LOG_CONE).exp() * widening[..., 2],
            STRETCH_STEP * stretch,
        )

    def _compute_linear_shift(self, state: FeatureContext, decay: Tensor) -> Tensor:
        """Return a linear regression on the signal features, with lead-dependent coefficients."""
        early, onset = decay**3, 1 - decay**6
        basis = torch.stack([early, decay - early, 1 - decay], dim=-1) * onset[..., None]
        terms = (
            basis[..., None] * compute_features(state, self.config.linear_features)[..., None, :]
        )
        return self.linear(terms.flatten(-2))[..., 0]


def _correct_wind(
    state: FeatureContext,
    decay: Tensor,
    shift: Tensor,
    deficit_output: Tensor,
    climate_output: Tensor,
    model_wind_output: Tensor,
) -> Tensor:
    """Return the signal plus weighted terms for its initial error, climatology and model wind."""
    signal_ms = fill_nan(state.signal_ms, state.climate_ms)
    onset = 1 - torch.exp(-(state.lead_h + SHIFT_OFFSET_H) / SHIFT_ONSET_H)
    wind_ms = (
        signal_ms
        + state.initial_deficit_ms.nan_to_num(0) * (decay + DEFICIT_STEP * deficit_output)
        + (state.climate_ms - signal_ms) * (CLIMATE_WEIGHT + CLIMATE_STEP * climate_output)
        + (state.wind_ms - signal_ms).nan_to_num(0) * MODEL_WIND_STEP * model_wind_output
        + SHIFT_STEP_MS * onset * shift
    )
    initial_ms = fill_nan(state.observed_ms, wind_ms)
    wind_ms = torch.where(state.lead_h == 0, initial_ms, wind_ms.clamp(min=MIN_WIND_MS))
    return torch.where(state.get_scalar("kept") > 0, fill_nan(state.wind_ms, wind_ms), wind_ms)


def _correct_pressure(
    state: FeatureContext, decay: Tensor, wind_ms: Tensor, deepening: Tensor
) -> Tensor:
    """Return the climatological pressure for `wind_ms` plus the decayed observed departure."""
    departure_hpa = (state.observed_hpa - estimate_pressure_hpa(state.observed_ms)).nan_to_num(0)
    hpa = estimate_pressure_hpa(wind_ms) + departure_hpa * decay - DEEPENING_STEP_HPA * deepening
    hpa = torch.where(state.lead_h == 0, fill_nan(state.observed_hpa, hpa), hpa)
    return torch.where(state.get_scalar("kept") > 0, fill_nan(state.pressure_hpa, hpa), hpa)


def _compute_base_gaps_ms(state: FeatureContext, decay: Tensor) -> Tensor:
    """Return the base gaps between wind quantiles as (forecast, lead, gap)."""
    lead_factor = INITIAL_GAP_FRACTION + (1 - INITIAL_GAP_FRACTION) * (1 - decay)
    intensity_factor = CALM_GAP_FRACTION + state.corrected_ms / GAP_WIND_MS
    return (lead_factor * intensity_factor)[..., None] * torch.tensor(
        BASE_GAPS_MS, device=decay.device
    )


def _build_quantiles(median: Tensor, gaps: Tensor) -> Tensor:
    """Return monotonic quantiles from `median` and the positive `gaps` between neighbours."""
    cumulative_gaps = functional.pad(gaps.cumsum(-1), (1, 0))
    return median[..., None] + (cumulative_gaps - cumulative_gaps[..., MEDIAN_INDEX, None])
