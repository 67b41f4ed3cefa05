"""Train the two shipped networks, and score them on ERA5.

Run `python -m benchmarks.network_skill DATA`. It also saves in `--work` the real runs, each refined
by the networks that held out its storm, as input for `benchmarks.calibrator_skill`.
"""

from pathlib import Path

from benchmarks.manual import parse_skill_options, publish_scores
from engine.api.train import TrainingRun
from engine.cli.console import show_progress_bars
from engine.config import load_settings
from engine.core.forecast import FULL_LENGTH_H, Forecast
from engine.core.storm import Storm
from engine.forecasting.pipeline import refine_run, resolve_models
from engine.formats.fields.runs import read_runs
from engine.formats.saved_forecast import serialize_forecast
from engine.formats.tracks.read import read_storms
from engine.training.loop import Trainer
from engine.training.network_skill import CrossValidationResult
from engine.training.presets import SHIPPED_PRESET
from engine.utils.device import select_device
from engine.utils.paths import WEIGHTS, write_bytes_atomic

HELD_OUT_RUNS = "held-out-runs"


def save_held_out_runs(
    fields: Path, storms: list[Storm], networks: CrossValidationResult, directory: Path
) -> None:
    """Save stages 1 to 3 of each run in `fields`, using the networks that held out each storm."""
    for run in read_runs(fields):
        for storm in (
            candidate
            for candidate in storms
            if candidate.is_active_at(run.cycle) and candidate.id in networks.models
        ):
            centre, intensity = networks.models[storm.id]
            models = resolve_models(device="cpu")._replace(
                centre=centre.cpu(), intensity=intensity.cpu()
            )
            if run.analysis or not isinstance(
                forecast := refine_run(run, [storm], FULL_LENGTH_H, models)[0], Forecast
            ):
                continue
            write_bytes_atomic(
                directory / f"{storm.id}-{run.cycle:%Y%m%d%H}.json",
                serialize_forecast(forecast).encode(),
            )


def main() -> None:
    """Train and score the networks, then write the weights and the table."""
    options = parse_skill_options(__doc__)
    storms = read_storms(options.data / "tracks", archive=True)
    with show_progress_bars() as progress:
        trainer = Trainer(device=select_device(options.device), progress=progress)
        fields = [str(options.data / "fields" / name) for name in ("era5", "ifs")]
        run = TrainingRun(load_settings(), WEIGHTS, options.work, trainer)
        scores, networks = run.train_networks(fields, storms, SHIPPED_PRESET, ablate=True)
    save_held_out_runs(options.data / "fields/ifs", storms, networks, options.work / HELD_OUT_RUNS)
    publish_scores("networks", scores)


if __name__ == "__main__":
    main()
