"""Train the shipped radii network, and score the hazards.

Run `python -m benchmarks.hazard_skill DATA` after `benchmarks.calibrator_skill`, with the same
`--work`.
"""

from collections.abc import Sequence

import numpy as np

from benchmarks import hazard_tables
from benchmarks.hazard_reliability import score_reliability
from benchmarks.held_out import load_folds, split_by_fold
from benchmarks.manual import parse_skill_options, publish_scores
from engine.api.train import select_training_pairs
from engine.core.forecast import Forecast
from engine.forecasting.pipeline import calibrate_forecasts
from engine.formats.tracks.aids import MatchedForecast
from engine.formats.tracks.read import read_storms
from engine.models.weights import save_model
from engine.training.loop import Trainer
from engine.training.radii import build_radii_examples, fit_radii
from engine.training.samples import select_rows
from engine.utils.paths import WEIGHTS

FIRST_RADII_SEASON = 2004  # of HURDAT2


def main() -> None:
    """Train the radii network and score the hazards, then write the weights and the tables."""
    options = parse_skill_options(__doc__)
    data, storms = options.data, read_storms(options.data / "tracks", archive=True)
    examples = build_radii_examples(
        read_storms([data / "tracks", data / "tables/tcvitals-2020-2023"])
    )
    folds = []
    for models, test_storms in load_folds(options.work):
        training_examples = select_rows(examples, ~np.isin(examples["storm"], list(test_storms)))
        folds.append((models._replace(radii=fit_radii(training_examples, Trainer())), test_storms))

    def correct_held_out(pairs: Sequence[MatchedForecast]) -> list[Forecast]:
        finals: dict[Forecast, Forecast] = {}
        for models, fold_pairs in split_by_fold(pairs, folds):
            forecasts = [forecast for forecast, _ in fold_pairs]
            finals |= zip(forecasts, calibrate_forecasts(forecasts, models))
        return [finals[forecast] for forecast, _ in pairs]

    recent, archived = (
        select_training_pairs(data / "guidance" / name, storms)
        for name in ("nhc-official", "nhc-archive")
    )
    archived = [
        (forecast, storm) for forecast, storm in archived if storm.season >= FIRST_RADII_SEASON
    ]
    scores = hazard_tables.score_probabilities(data, archived, correct_held_out)
    radii_card_scores = []
    for scorer in (
        hazard_tables.score_radii,
        hazard_tables.score_rapid_intensification,
        hazard_tables.score_landfalls,
    ):
        for title, pairs in (("2022-25", recent), ("2004-16", archived)):
            period_scores = scorer(title, pairs, correct_held_out)
            scores += period_scores
            if scorer is hazard_tables.score_radii:
                radii_card_scores += period_scores
    training = f"The radii of {len(set(examples['storm']))} storms, 2004-2025."
    save_model(fit_radii(examples, Trainer()), WEIGHTS, training, radii_card_scores)
    publish_scores("threats", scores)
    publish_scores("hazards", score_reliability(recent, correct_held_out))


if __name__ == "__main__":
    main()
