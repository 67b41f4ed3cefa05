"""Training of the calibrator on an archive of forecasts, and its cross-validated scores."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
import torch

from engine.core.forecast import Forecast
from engine.core.storm import Storm
from engine.core.track import Track
from engine.core.units import RAPID_INTENSIFICATION_H, RAPID_INTENSIFICATION_MS
from engine.evaluation.errors import compute_case_errors, get_verifying_values
from engine.models.calibrator.apply import calibrate_tracks
from engine.models.calibrator.inputs import TRAINED_LEAD_H, CalibratorInputs, get_central_target
from engine.models.calibrator.network import Calibrator, CalibratorConfig, ClimateNetwork
from engine.training.calibrator_examples import (
    ForecastPairs,
    build_archive_examples,
    build_best_track_examples,
)
from engine.training.calibrator_fit import (
    CALIBRATOR_SCHEDULE,
    CLIMATE_SCHEDULE,
    fit_calibrator,
    fit_climate,
)
from engine.training.loop import Schedule, Trainer
from engine.training.samples import assign_storm_folds, select_rows
from engine.training.scorecard import Score, compute_scores

MAX_SHORT_LEAD_H, MAX_WIND_LEAD_H = 48, 72
type FinalTracks = dict[Forecast, Track]


@dataclass
class CalibratorTraining:
    """Fits calibrators to all or part of one archive, sharing examples and the climate network."""

    pairs: ForecastPairs
    best_tracks: Sequence[Storm]  # excludes the storms whose winds are corrected
    trainer: Trainer
    climate_schedule: Schedule = CLIMATE_SCHEDULE
    schedule: Schedule = CALIBRATOR_SCHEDULE
    config: CalibratorConfig = field(default_factory=CalibratorConfig)
    recent_storms: Sequence[Storm] = ()  # additional best tracks for the baselines' spread

    @cached_property
    def archive(self) -> CalibratorInputs:
        """The labelled examples of the forecasts and their variants."""
        return build_archive_examples(
            self.pairs, self.recent_storms, self.config.keeps, self.trainer.seed
        )

    @cached_property
    def _best_track_examples(self) -> CalibratorInputs:
        return build_best_track_examples(self.best_tracks)

    @cached_property
    def _climate(self) -> ClimateNetwork:
        torch.manual_seed(self.trainer.seed)
        climate = ClimateNetwork(self.config)
        fit_climate(climate, self._best_track_examples, self.trainer, self.climate_schedule)
        return climate

    def fit_model(self, name: str = "all", rows: np.ndarray | None = None) -> Calibrator:
        """Return a calibrator fitted to `rows` of the archive, or all; checkpointed as `name`."""
        climate = copy.deepcopy(self._climate)
        torch.manual_seed(self.trainer.seed)
        model = Calibrator(self.config)
        model.climate = climate
        archive = self.archive if rows is None else select_rows(self.archive, rows)
        fit_calibrator(
            model,
            archive,
            self._best_track_examples,
            self.trainer,
            self.schedule,
            f"calibrator-{name}",
        )
        return model

    def fit_fold_models(
        self, folds: int, excluded_models: Sequence[str] = ()
    ) -> dict[str, Calibrator]:
        """Return, by storm id, a calibrator fitted without that storm or `excluded_models`."""
        storm_ids = self.archive["storm"]
        allowed = ~np.isin(self.archive["model"], excluded_models)
        models: dict[str, Calibrator] = {}
        for fold in range(folds):
            rows = assign_storm_folds(storm_ids, folds) == fold
            if rows.any() and not rows.all():
                name = "-".join([f"fold{fold + 1}", *excluded_models])
                models |= dict.fromkeys(
                    storm_ids[rows].tolist(), self.fit_model(name, ~rows & allowed)
                )
        return models


def predict_held_out_tracks(
    pairs: ForecastPairs, models: dict[str, Calibrator], device: torch.device
) -> FinalTracks:
    """Return each forecast's final track from the one of `models` that excluded its storm."""
    final_tracks: FinalTracks = {}
    for model in dict.fromkeys(models.values()):
        forecasts = [forecast for forecast, storm in pairs if models.get(storm.id) is model]
        final_tracks |= zip(
            forecasts, calibrate_tracks(list(map(get_central_target, forecasts)), model, device)
        )
    return final_tracks


def compute_paired_errors(pairs: ForecastPairs, final_tracks: FinalTracks) -> pd.DataFrame:
    """Return the final tracks' errors after hour 0, with two baseline columns.

    "raw_ms" is the model's wind error, and "shifted_ms" is that minus its error at hour 0.
    """
    pairs = [(forecast, storm) for forecast, storm in pairs if forecast in final_tracks]
    raw = compute_case_errors((forecast.first, storm) for forecast, storm in pairs)
    final = compute_case_errors(
        (final_tracks[forecast].with_labels(stage=""), storm) for forecast, storm in pairs
    )
    initial_error_ms = (
        raw.wind_ms.where(raw.lead_h == 0)
        .groupby([raw.storm, raw.model, raw.cycle])
        .transform("first")
    )
    errors = final.assign(raw_ms=raw.wind_ms, shifted_ms=raw.wind_ms - initial_error_ms.fillna(0))
    return errors[final.lead_h.between(1, TRAINED_LEAD_H)]


def compute_wind_scores(model: str, rows: pd.DataFrame) -> list[Score]:
    """Return the wind error before and after correction, up to `MAX_WIND_LEAD_H`."""
    early = rows[rows.lead_h <= MAX_WIND_LEAD_H]
    return compute_scores(
        f"{model} wind, 6-{MAX_WIND_LEAD_H} h",
        "m/s",
        early,
        {"raw_ms": "raw", "shifted_ms": "shifted to the fix", "wind_ms": "Eyewall"},
    )


def compute_coverage_scores(model: str, rows: pd.DataFrame, by_span: bool = True) -> list[Score]:
    """Return the band and cone coverage, separately for short and long leads if `by_span`."""
    is_short = rows.lead_h <= MAX_SHORT_LEAD_H
    spans = {
        f"{model}, to {MAX_SHORT_LEAD_H} h": rows[is_short],
        f"{model}, after {MAX_SHORT_LEAD_H} h": rows[~is_short],
    }
    tasks = {"in_band": "Outcomes in the 10-90% wind band", "in_cone": "Centres in the cone"}
    return [
        score
        for column, task in tasks.items()
        for name, span_rows in (spans if by_span else {model: rows}).items()
        for score in compute_scores(
            task, "%", span_rows.assign(coverage=100 * span_rows[column]), {"coverage": name}
        )
    ]


def compute_rapid_intensification_scores(
    pairs: ForecastPairs, final_tracks: FinalTracks
) -> list[Score]:
    """Return each model's Brier skill for rapid intensification, against the sample's base rate."""
    rows = []
    for forecast, storm in pairs:
        initial_ms, final_ms = get_verifying_values(
            storm, forecast.cycle, np.array([0, RAPID_INTENSIFICATION_H])
        )[-1]
        final = forecast in final_tracks and final_tracks[forecast].interpolate_to(
            forecast.cycle + pd.Timedelta(hours=RAPID_INTENSIFICATION_H), 0
        )
        if final and np.isfinite(final_ms - initial_ms):
            rows.append(
                (
                    storm.id,
                    forecast.model,
                    final.required_spread.rapid[0],
                    final_ms - initial_ms >= RAPID_INTENSIFICATION_MS,
                )
            )
    table = pd.DataFrame(rows, columns=["storm", "model", "probability", "occurred"])
    task = f"Rapid intensification in {RAPID_INTENSIFICATION_H} h: Brier skill"
    scores = []
    for model, cases in table.groupby("model"):
        if cases.occurred.any():
            errors = cases.assign(
                brier=(cases.probability - cases.occurred) ** 2,
                reference=(cases.occurred.mean() - cases.occurred) ** 2,
            )
            scores += compute_scores(
                task, "%", errors, {"brier": str(model)}, reference_column="reference"
            )
    return scores


def compute_calibrator_scores(pairs: ForecastPairs, final_tracks: FinalTracks) -> list[Score]:
    """Return the wind, coverage and rapid intensification scores of each model."""
    by_model = (
        list(compute_paired_errors(pairs, final_tracks).groupby("model")) if final_tracks else []
    )
    by_model = sorted(
        (group for group in by_model if group[1].storm.nunique() > 1),
        key=lambda group: -len(group[1]),
    )
    winds = [score for model, rows in by_model for score in compute_wind_scores(str(model), rows)]
    coverages = [
        score for model, rows in by_model for score in compute_coverage_scores(str(model), rows)
    ]
    return (
        winds
        + sorted(coverages, key=lambda score: score["task"])
        + compute_rapid_intensification_scores(pairs, final_tracks)
    )
