"""Train the shipped calibrator and CLIPER, and score the calibrator.

Run `python -m benchmarks.calibrator_skill DATA` after `benchmarks.network_skill`, with the same
`--work`. It saves each fold's calibrator there, for the blend and hazard benchmarks.
"""

from benchmarks.archive import read_guidance_archive
from benchmarks.calibrator_tables import score_ablations, score_calibrator, score_runs
from benchmarks.held_out import save_folds
from benchmarks.manual import parse_skill_options, publish_scores
from benchmarks.network_skill import HELD_OUT_RUNS
from engine.api.train import CLIMATE_SEASONS, TrainingRun
from engine.cli.console import show_progress_bars
from engine.climatology import cliper
from engine.climatology.best_tracks import load_archived_storms
from engine.config import load_settings
from engine.forecasting.guidance import match_guidance
from engine.formats.tracks.read import read_storms
from engine.training.calibrator_skill import predict_held_out_tracks
from engine.training.loop import Trainer
from engine.utils.device import CPU, select_device
from engine.utils.paths import WEIGHTS

ARCHIVE_STRIDE = 3  # subsamples NHC's archive, which would otherwise outnumber all the other sets


def main() -> None:
    """Train and score the calibrator, then write the weights and the tables."""
    options = parse_skill_options(__doc__)
    history = [storm for storm in load_archived_storms() if storm.season <= CLIMATE_SEASONS[-1]]
    cliper.fit_cliper(
        history,
        WEIGHTS / cliper.WEIGHTS_FILENAME,
        f"IBTrACS 1980-{CLIMATE_SEASONS[-1]}, {len(history)} storms.",
    )
    archive = read_guidance_archive(options.data)
    archive["NHC archive"] = archive["NHC archive"][::ARCHIVE_STRIDE]
    runs = match_guidance(
        options.work / HELD_OUT_RUNS, read_storms(options.data / "tracks", archive=True)
    )
    pairs = [pair for group in archive.values() for pair in group] + runs
    with show_progress_bars() as progress:
        trainer = Trainer(device=select_device(options.device), progress=progress)
        _, calibrators, training = TrainingRun(
            load_settings(), WEIGHTS, options.work, trainer
        ).train_calibrator(pairs)
        calibrators = {storm: model.to(CPU) for storm, model in calibrators.items()}
        save_folds(calibrators, options.work)
        ablations = score_ablations(archive["Weather Lab"], training, calibrators)
    finals = predict_held_out_tracks(pairs, calibrators, CPU)
    publish_scores("calibrator", score_calibrator(archive, finals, ablations))
    publish_scores("runs", score_runs(runs, finals))


if __name__ == "__main__":
    main()
