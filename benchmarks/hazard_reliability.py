"""Score the reliability of hazard probabilities, from official forecasts and best-track radii."""

import numpy as np
import pandas as pd

from benchmarks.hazard_tables import Corrector
from engine.core.geodesy import compute_bearing_deg, compute_distance_km
from engine.core.units import STRIKE_RADIUS_KM, WIND_THRESHOLDS_KT
from engine.hazards.hazards import Hazards
from engine.hazards.radii import POINT_RADIUS_FACTOR
from engine.training.calibrator_examples import ForecastPairs
from engine.training.scorecard import Score, compute_scores

CYCLE_STRIDE = 4  # use one cycle in this many
POINT_COUNT = 300
SYNOPTIC_INTERVAL_S = 6 * 3600
BINS = (0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 1.0)


def score_reliability(pairs: ForecastPairs, correct: Corrector) -> list[Score]:
    """Return the observed frequency of each hazard, in each bin of forecast probability."""
    pairs = [
        (guidance, matched_storm)
        for guidance, matched_storm in pairs[::CYCLE_STRIDE]
        if guidance.best.stop <= matched_storm.track.stop and guidance.hours >= 48
    ]
    rng, tables = np.random.default_rng(0), []
    for (_, storm), forecast in zip(pairs, correct(pairs)):
        hazards = Hazards(forecast, "cpu")
        synoptic = storm.track[storm.track.time.astype("int64") % SYNOPTIC_INTERVAL_S == 0]
        truth = synoptic.interpolate_to(
            hazards.realisations.track.time[hazards.realisations.first_step :]
        )
        if truth is None or np.isnan(truth.radii_km).any():
            continue
        maps = {
            "Strike": hazards.strike,
            **{f"{kt} kt wind": hazards.wind(kt) for kt in WIND_THRESHOLDS_KT},
        }
        rows, cols = (rng.integers(size, size=POINT_COUNT) for size in hazards.strike.values.shape)
        endpoints = (
            truth.lat,
            truth.lon,
            hazards.strike.lat[rows, None],
            hazards.strike.lon[cols, None],
        )
        separation_km = compute_distance_km(*endpoints)
        quadrant = (compute_bearing_deg(*endpoints) // 90).astype(int) % 4
        radii = [
            STRIKE_RADIUS_KM,
            *(
                POINT_RADIUS_FACTOR * truth.radii_km[np.arange(len(truth)), index, quadrant]
                for index in range(3)
            ),
        ]
        for (name, probabilities), radius_km in zip(maps.items(), radii):
            occurred = 100.0 * (separation_km < radius_km).any(axis=1)
            tables.append(
                pd.DataFrame(
                    {
                        "storm": storm.id,
                        "hazard": name,
                        "probability": probabilities.values[rows, cols],
                        "occurred": occurred,
                    }
                )
            )
    points = pd.concat(tables)
    return [
        score
        for name, rows in points.groupby("hazard", sort=False)
        for _, group in rows.groupby(pd.cut(rows.probability, BINS), observed=True)
        for score in compute_scores(
            f"{name}: how often it came",
            "%",
            group,
            {"occurred": f"forecast {group.probability.mean():.0%}"},
        )
    ]
