"""Score the ensemble's formation probabilities against observed genesis.

Run `python -m benchmarks.formation_skill DATA`.
"""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

import engine
from benchmarks.manual import publish_scores
from engine.climatology.best_tracks import load_archived_storms
from engine.core.geodesy import compute_distance_km
from engine.core.storm import Storm
from engine.core.track import TROPICAL_STATUSES, Track
from engine.hazards.formation import AREA_RADIUS_KM, OUTLOOK_PERIODS_H
from engine.training.scorecard import Score, compute_scores
from engine.views.tropics import find_genesis_areas

BINS = (0, 0.3, 0.6, 1)
LAST_CLIMATOLOGY_SEASON = 2022


def _find_genesis_points(storms: Sequence[Storm]) -> pd.DataFrame:
    """Return each storm's first tropical or subtropical fix, indexed by position in `storms`."""
    rows = {
        storm_index: (
            storm.track.time[fix_index],
            storm.track.lat[fix_index],
            storm.track.lon[fix_index],
        )
        for storm_index, storm in enumerate(storms)
        for fix_index in np.flatnonzero(np.isin(storm.track.status, TROPICAL_STATUSES))[:1]
    }
    return pd.DataFrame.from_dict(rows, orient="index", columns=["time", "lat", "lon"])


def _compute_climatological_probability(
    history: pd.DataFrame, cycle: pd.Timestamp, days: int, lat: float, lon: float
) -> float:
    """Return the fraction of years with genesis near a point, in `days` from `cycle`'s date."""
    near = history[
        compute_distance_km(lat, lon, history.lat.to_numpy(), history.lon.to_numpy())
        < AREA_RADIUS_KM
    ]
    within = (near.time.dt.day_of_year - cycle.day_of_year) % 365 < days
    return near.time[within].dt.year.nunique() / history.time.dt.year.nunique()


def _iter_cases(members: list[Track], storms: list[Storm], history: pd.DataFrame) -> Iterator[dict]:
    """Yield a case for each forecast area, and one of probability 0 for each missed genesis."""
    cycle, genesis = members[0].base_time, _find_genesis_points(storms)
    existing_storms = (storms[index] for index in genesis.index[genesis.time <= cycle])
    areas = find_genesis_areas(
        members, [storm for storm in existing_storms if storm.is_active_at(cycle)]
    )
    for index, days in enumerate(span_h // 24 for span_h in OUTLOOK_PERIODS_H):
        new = genesis[(genesis.time > cycle) & (genesis.time <= cycle + pd.Timedelta(days=days))]
        cases, missed = [], np.ones(len(new), bool)
        for area in areas:
            near = (
                compute_distance_km(area.lat, area.lon, new.lat.to_numpy(), new.lon.to_numpy())
                < AREA_RADIUS_KM
            )
            cases.append(
                (area.lat, area.lon, (area.in_2_days, area.in_7_days)[index], bool(near.any()))
            )
            missed &= ~near
        cases += [(point.lat, point.lon, 0.0, True) for point in new[missed].itertuples()]
        for lat, lon, fraction, occurred in cases:
            climatology = _compute_climatological_probability(history, cycle, days, lat, lon)
            yield {
                "storm": f"{cycle:%G-%V}",
                "days": days,
                "probability": fraction,
                "occurred": occurred,
                "climatology": climatology,
            }


def score_formation(data: Path) -> list[Score]:
    """Return the Brier skill and reliability of the formation probabilities.

    Consecutive cycles share storms, so the confidence intervals resample whole weeks.
    """
    storms = engine.read_storms([data / "tracks/hurdat2", data / "tracks/jtwc"])
    history = _find_genesis_points(
        [storm for storm in load_archived_storms() if storm.season <= LAST_CLIMATOLOGY_SEASON]
    )
    rows: list[dict] = []
    for file in sorted((data / "guidance/ecmwf-ens-2023").glob("*.bufr")):
        members = [track for track in engine.read_guidance(file) if track.member is not None]
        rows += _iter_cases(members, storms, history)
    scores = []
    for days, table in pd.DataFrame(rows).groupby("days"):
        table = table.assign(
            brier=(table.probability - table.occurred) ** 2,
            climatology=(table.climatology - table.occurred) ** 2,
            percent=100 * table.occurred,
            flagged=100.0 * (table.probability > 0),
        )
        task = f"A storm forms in {days} days"
        scores += compute_scores(
            task,
            "%",
            table,
            {"brier": "Brier skill on climatology"},
            reference_column="climatology",
        )
        scores += compute_scores(
            task, "%", table[table.occurred > 0], {"flagged": "storms in an area"}
        )
        for _, group in table.groupby(pd.cut(table.probability, BINS), observed=True):
            label = f"came, of a share of {group.probability.mean():.0%}"
            scores += compute_scores(task, "%", group, {"percent": label})
    return scores


if __name__ == "__main__":
    publish_scores("formation", score_formation(Path(sys.argv[1])))
