"""Training from the user's files: build samples, train, cross-validate and save the weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from engine.algorithm_version import ALGORITHM_VERSION
from engine.api.correct import deduplicate_forecasts
from engine.blending.early import MAX_RUN_AGE_H
from engine.catalog.run_entries import (
    LocalRunEntry,
    filter_storms_by_period,
    list_runs,
)
from engine.climatology.best_tracks import load_archived_storms
from engine.climatology.cliper import LAST_FITTED_SEASON
from engine.config import Settings
from engine.core.fields import SURFACE_WIND
from engine.core.forecast import FULL_LENGTH_H
from engine.core.storm import Storm
from engine.exceptions import EyewallError
from engine.forecasting.guidance import GuidanceInput, match_guidance
from engine.formats.tracks.aids import MatchedForecast
from engine.model_registry import get_model_info, get_registry_digest
from engine.models.calibrator.network import Calibrator
from engine.models.patches import Frames
from engine.models.weights import save_model
from engine.training import shards
from engine.training.calibrator_skill import (
    CalibratorTraining,
    compute_calibrator_scores,
    predict_held_out_tracks,
)
from engine.training.loop import Trainer, is_main_process, synchronize_processes
from engine.training.network_skill import (
    CrossValidationResult,
    compute_network_scores,
    cross_validate_networks,
)
from engine.training.networks import NetworkTraining
from engine.training.presets import Preset, is_in_paper_dataset
from engine.training.samples import extract_run_samples
from engine.training.scorecard import Score
from engine.utils.cluster import Cluster
from engine.utils.hashing import compute_digest

CLIMATE_SEASONS = range(1990, LAST_FITTED_SEASON + 1)
MIN_STORM_COUNT = 2
SHARD_SEED_STRIDE = 10**6  # between the shard seeds of consecutive training seeds

type SampleTasks = dict[str, Callable[[], Frames | None]]  # by cache key


@dataclass(frozen=True)
class TrainingRun:
    """One invocation of `eyewall train`.

    Attributes:
        output_directory: Destination of the weights files.
        work_directory: Cache of sample shards and checkpoints, from which an interrupted run
            resumes.
        trainer: Device, seed, precision and progress callback.
        folds: Number of cross-validation folds; 0 skips cross-validation.
        cluster: Executor of the tasks that build samples.
    """

    settings: Settings
    output_directory: Path
    work_directory: Path
    trainer: Trainer
    folds: int = 5
    cluster: Cluster = Cluster()  # noqa: RUF009

    def train_networks(
        self, fields: Sequence[str], storms: Sequence[Storm], preset: Preset, ablate: bool = False
    ) -> tuple[list[Score], CrossValidationResult]:
        """Train and save the centre refiner and the intensity network.

        With `ablate`, also score the paper's refiner and each of Eyewall's additions.

        Raises:
            EyewallError: If `fields` contain none of `storms`, or a sampling task fails.
        """
        if preset.by_season:
            storms = [storm for storm in storms if is_in_paper_dataset(storm.basin, storm.season)]
        real_tasks = _make_real_sample_tasks(
            self.settings.without_secrets(), fields, storms, preset.variables
        )
        if not (real_samples := self._build_samples("real samples", real_tasks)):
            raise EyewallError(
                "The fields contain no storm from the tracks, so there are no training samples."
            )
        sampled_ids = set(real_samples["storm"].tolist())
        sampled_storms = [storm for storm in storms if storm.id in sampled_ids]
        simulated_tasks = _make_simulated_sample_tasks(preset, sampled_storms, self.trainer.seed)
        training = NetworkTraining(
            preset,
            self._build_samples("simulated samples", simulated_tasks),
            self._make_trainer(preset, list(simulated_tasks)),
            self._make_trainer(preset, list(real_tasks)),
        )
        validation = cross_validate_networks(training, real_samples, self.folds, ablate)
        if preset.by_season and validation.models:
            networks = next(iter(validation.models.values()))
        else:
            networks = training.tune_networks(real_samples, "all")
        scores = compute_network_scores(validation.errors)
        if is_main_process():
            sources = ", ".join(sorted(set(real_samples["model"].tolist())))
            description = (
                f"Preset {preset.name}: {len(real_samples['lat'])} frames ({sources}) of"
                f" {len(sampled_ids)} storms, after {preset.simulated_count} simulated frames."
            )
            for network in networks:
                save_model(network, self.output_directory, description, scores)
        return scores, validation

    def train_calibrator(
        self, pairs: Sequence[MatchedForecast], steps: int | None = None
    ) -> tuple[list[Score], dict[str, Calibrator], CalibratorTraining]:
        """Train and save the calibrator. `steps` shortens every phase, for a trial run.

        Returns:
            The cross-validated scores, the fold calibrators by held-out storm id, and the training
                state.

        Raises:
            EyewallError: If `pairs` cover fewer than `MIN_STORM_COUNT` storms.
        """
        storm_ids = {storm.id for _, storm in pairs}
        if len(storm_ids) < MIN_STORM_COUNT:
            raise EyewallError(
                f"Fitting the calibrator requires forecasts of at least {MIN_STORM_COUNT} storms"
                f" in the tracks, but found {len(storm_ids)}."
            )
        climate_storms = select_climate_storms(pairs)
        training = CalibratorTraining(
            pairs, climate_storms[-steps:] if steps else climate_storms, self.trainer
        )
        if steps:
            training.schedule = replace(training.schedule, steps=steps)
            training.climate_schedule = replace(training.climate_schedule, steps=steps)
        else:
            training.recent_storms = [
                storm for storm in load_archived_storms() if storm.season > LAST_FITTED_SEASON
            ]
        track_signatures = sorted(
            (storm.id, storm.track.signature) for storm in {storm for _, storm in pairs}
        )
        forecast_signatures = [
            (storm.id, forecast.model, [track.signature for track in forecast.all_tracks])
            for forecast, storm in pairs
        ]
        training.trainer = self._make_trainer(
            training.config,
            training.schedule,
            training.climate_schedule,
            forecast_signatures,
            track_signatures,
        )
        fold_models = training.fit_fold_models(self.folds)
        scores = compute_calibrator_scores(
            pairs, predict_held_out_tracks(pairs, fold_models, self.trainer.device)
        )
        model = training.fit_model()
        sources = {get_model_info(forecast.origin.model).model for forecast, _ in pairs}
        if is_main_process():
            description = (
                f"{len(pairs)} forecasts by {len(sources)} models of {len(storm_ids)} storms, and"
                f" {len(training.best_tracks)} best tracks."
            )
            save_model(model, self.output_directory, description, scores)
        return scores, fold_models, training

    def _make_trainer(self, *inputs: object) -> Trainer:
        """Return a trainer whose checkpoint directory is keyed on `settings`.

        A run with different settings or data therefore never resumes from a stale checkpoint.
        """
        cache_key = _compute_cache_key(
            *inputs, self.folds, self.trainer.seed, self.trainer.mixed_precision
        )
        return replace(
            self.trainer, checkpoint_directory=self.work_directory / "checkpoints" / cache_key
        )

    def _build_samples(self, title: str, tasks: SampleTasks) -> Frames | None:
        """Run the `tasks` that have no shard on disk, and return the samples of all shards."""
        paths = {key: self.work_directory / "samples" / f"{key}.npz" for key in tasks}
        if is_main_process():
            pending_tasks = {key: task for key, task in tasks.items() if not paths[key].exists()}
            failures = []
            for completed_count, (key, result) in enumerate(
                self.cluster.run_tasks(pending_tasks), len(tasks) - len(pending_tasks) + 1
            ):
                if isinstance(result, EyewallError):
                    failures.append(result)
                else:
                    shards.write_shard(paths[key], result)
                self.trainer.progress(title, completed_count, len(tasks))
            if failures:
                raise EyewallError(
                    f"{len(failures)} runs failed, and a second run retries only those:"
                    f" {failures[0]}"
                )
        synchronize_processes()
        return shards.read_shards(list(paths.values()))


def _make_real_sample_tasks(
    settings: Settings, fields: Sequence[str], storms: Sequence[Storm], variables: Sequence[str]
) -> SampleTasks:
    """Return one task for each run in `fields`."""
    tasks: SampleTasks = {}
    for run in list_runs(settings, fields, storms):
        active_storms = filter_storms_by_period((run.cycle, run.last_valid_time), storms)
        signatures = [(storm.id, storm.track.signature) for storm in active_storms]
        key = _compute_cache_key(run.compute_identity(), str(run.cycle), variables, signatures)
        tasks[key] = partial(_extract_entry_samples, settings, run, active_storms, variables)
    return tasks


def _make_simulated_sample_tasks(
    preset: Preset, excluded_storms: Sequence[Storm], seed: int
) -> SampleTasks:
    """Return one task for each shard, none of which simulates any of `excluded_storms`."""
    excluded_ids = shards.filter_simulable_ids(
        [storm_id for storm in excluded_storms for storm_id in (storm.id, *storm.aliases)]
    )
    tasks: SampleTasks = {}
    for offset in range(0, preset.simulated_count, shards.SIMULATED_PER_SHARD):
        count = min(shards.SIMULATED_PER_SHARD, preset.simulated_count - offset)
        arguments = count, preset.variables, seed * SHARD_SEED_STRIDE + offset, excluded_ids
        tasks[_compute_cache_key(*arguments)] = partial(shards.simulate_shard, *arguments)
    return tasks


def select_climate_storms(pairs: Sequence[MatchedForecast]) -> list[Storm]:
    """Return best tracks for the climate network, excluding seasons in which a model is scored."""
    scored_seasons = {
        storm.season for forecast, storm in pairs if forecast.origin.kind != "official"
    }
    storms = [storm for storm in load_archived_storms() if storm.season not in scored_seasons]
    recent_storms = [storm for storm in storms if storm.season in CLIMATE_SEASONS]
    return recent_storms or [storm for storm in storms if storm.season < CLIMATE_SEASONS[0]]


def select_training_pairs(
    guidance: GuidanceInput, storms: Sequence[Storm]
) -> list[MatchedForecast]:
    """Return the real, uncorrected forecasts whose storm has a fix at the cycle, with the storm."""
    return [
        (
            replace(forecast, storm=storm.known_at(forecast.cycle)).truncate_to_lead(
                FULL_LENGTH_H + MAX_RUN_AGE_H
            ),
            storm,
        )
        for forecast, storm in deduplicate_forecasts(match_guidance(guidance, storms))
        if forecast.origin.kind in ("run", "guidance", "official")
        and forecast.uncorrected_stage != "final"
        and forecast.cycle.to_datetime64() in storm.track.time
    ]


def _compute_cache_key(*inputs: object) -> str:
    """Return the key of a shard or checkpoint, which includes the algorithm version."""
    return compute_digest(*inputs, ALGORITHM_VERSION, get_registry_digest())


def _extract_entry_samples(
    settings: Settings, entry: LocalRunEntry, storms: Sequence[Storm], variables: Sequence[str]
) -> Frames | None:
    run = entry.open_run(settings)
    if missing := [name for name in variables if name not in (*run.variables, *SURFACE_WIND)]:
        raise EyewallError(
            f"The preset requires the variables {', '.join(missing)}, which {run.title} lacks."
        )
    return extract_run_samples(run, storms, variables)
