"""Save each fold's calibrator in `--work`, and load it for later benchmarks."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from engine.forecasting.pipeline import resolve_models
from engine.formats.tracks.aids import MatchedForecast
from engine.models.calibrator.network import Calibrator
from engine.models.weights import Models, save_model

type Folds = list[tuple[Models, set[str]]]
FOLDS_DIRECTORY, STORMS_FILE = "held-out-calibrators", "storms.json"


def save_folds(calibrators: Mapping[str, Calibrator], work: Path) -> None:
    """Save each fold under `work`. `calibrators` maps a storm id to the model that held it out."""
    for fold_index, model in enumerate(dict.fromkeys(calibrators.values())):
        directory = save_model(model, work / FOLDS_DIRECTORY / str(fold_index), "One fold.").parent
        (directory / STORMS_FILE).write_text(
            json.dumps([storm for storm, calibrator in calibrators.items() if calibrator is model])
        )


def load_folds(work: Path) -> Folds:
    """Return each fold's models, and the ids of the storms that its calibrator held out."""
    files = sorted((work / FOLDS_DIRECTORY).glob(f"*/{STORMS_FILE}"))
    return [
        (resolve_models(file.parent, "cpu"), set(json.loads(file.read_text()))) for file in files
    ]


def split_by_fold(
    pairs: Sequence[MatchedForecast], folds: Folds
) -> list[tuple[Models, list[MatchedForecast]]]:
    """Return each fold's models and test pairs. A storm in no fold is assigned to the first."""
    fold_indices = {storm: index for index, (_, storms) in enumerate(folds) for storm in storms}
    return [
        (models, [pair for pair in pairs if fold_indices.get(pair[1].id, 0) == index])
        for index, (models, _) in enumerate(folds)
    ]
