"""Samples on disk, in atomically written shards so that an interrupted build can resume."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from engine.climatology.best_tracks import load_archived_storms
from engine.models.patches import Frames, concatenate_frames
from engine.training.batches import TRAINING_KEYS
from engine.training.simulated import iter_simulated_samples
from engine.utils.paths import replace_atomically

SIMULATED_PER_SHARD = 500
FIRST_UNSIMULATED_SEASON = 2023


def write_shard(path: Path, samples: Frames | None) -> None:
    """Write `samples` to `path`. An empty shard records that its fields were processed."""
    with replace_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        np.savez(file, allow_pickle=False, **(samples or {}))


def read_shards(paths: Sequence[Path]) -> Frames | None:
    """Return the concatenated samples in `paths`, or None if every shard is empty."""
    parts = []
    for path in paths:
        with np.load(path) as shard:
            parts.append(dict(shard))
    return (
        concatenate_frames(non_empty) if (non_empty := [part for part in parts if part]) else None
    )


def filter_simulable_ids(ids: Sequence[str]) -> list[str]:
    """Return the `ids` of the archived storms that the simulator can sample."""
    return [
        storm.id
        for storm in load_archived_storms()
        if storm.season < FIRST_UNSIMULATED_SEASON and storm.id in ids
    ]


def simulate_shard(
    count: int, variables: Sequence[str], seed: int, excluded_ids: Sequence[str]
) -> Frames:
    """Return `count` simulated samples of archived storms other than `excluded_ids`."""
    storms = [
        storm
        for storm in load_archived_storms()
        if storm.season < FIRST_UNSIMULATED_SEASON and storm.id not in excluded_ids
    ]
    samples = concatenate_frames(list(iter_simulated_samples(storms, count, variables, seed)))
    return {name: samples[name] for name in TRAINING_KEYS}
