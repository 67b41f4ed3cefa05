"""The bundled best tracks: IBTrACS 1980-2024, with 1-minute winds and without names."""

from functools import cache
from itertools import pairwise

import numpy as np

from engine.core.storm import Storm
from engine.core.track import Track
from engine.core.units import KNOT_MS
from engine.utils.paths import ASSETS

SOURCE = "IBTrACS 1980-2024"


@cache
def _load_archive() -> dict[str, np.ndarray]:
    with np.load(ASSETS / "best-tracks.npz") as columns:
        return dict(columns)


def find_archived_storm(ibtracs_id: str) -> Storm | None:
    """Return the archived storm with `ibtracs_id`, or None."""
    columns = _load_archive()
    indices = np.flatnonzero(columns["id"] == ibtracs_id.upper())
    return (
        _build_storm(ibtracs_id.upper(), slice(*columns["first"][indices[0] : indices[0] + 2]))
        if len(indices)
        else None
    )


@cache
def load_archived_storms() -> tuple[Storm, ...]:
    """Return every archived storm, in chronological order."""
    columns = _load_archive()
    return tuple(
        _build_storm(str(storm_id), slice(*rows))
        for storm_id, rows in zip(columns["id"], pairwise(columns["first"]))
    )


def _build_storm(storm_id: str, rows: slice) -> Storm:
    columns = _load_archive()
    wind_kt, pressure_hpa = columns["wind_kt"][rows], columns["pressure_hpa"][rows]
    track = Track(
        columns["hour"][rows].astype("datetime64[h]"),
        columns["lat"][rows] / 10,
        columns["lon"][rows] / 10,
        np.where(wind_kt > 0, wind_kt * KNOT_MS, np.nan),
        np.where(pressure_hpa > 0, pressure_hpa, np.nan),
        columns["stages"][columns["stage"][rows]],
    )
    return Storm(storm_id, "", track, source=SOURCE)
