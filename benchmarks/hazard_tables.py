"""Score hazards from NHC's advisories against NHC's probabilities, radii and landfall winds."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from engine.core.forecast import Forecast
from engine.core.geodesy import compute_distance_km
from engine.core.storm import Storm
from engine.core.track import TROPICAL_STATUSES, Track
from engine.core.units import HOUR, KNOT_MS, RAPID_INTENSIFICATION_H, RAPID_INTENSIFICATION_MS
from engine.evaluation.errors import get_verifying_values
from engine.formats.tracks.aids import MatchedForecast
from engine.geography.land import is_land
from engine.geography.towns import Place
from engine.hazards.central_track import prepend_initial_fix
from engine.hazards.hazards import Hazards
from engine.training.scorecard import Score, compute_scores

# Corrects each forecast with the weights that held out its storm.
type Corrector = Callable[[Sequence[MatchedForecast]], list[Forecast]]
MAX_DISTANCE_KM, PASSED_WITHIN_H = 1500.0, 48
HURRICANE_MS, LANDFALL_WITHIN_H, SAME_LANDFALL_KM, SAME_LANDFALL_H = 63.5 * KNOT_MS, 24, 200, 12
RAPID_BINS = (0, 0.1, 0.3, 0.5, 1)


def score_probabilities(
    data: Path, pairs: Sequence[MatchedForecast], correct: Corrector
) -> list[Score]:
    """Return the Brier skill of the 120 h wind probabilities, at NHC's locations.

    The archived advisories end at 72 h, whereas NHC's probabilities used all five days. So the
    locations that the track passes within `PASSED_WITHIN_H` are also scored separately.
    """
    table = pd.read_csv(data / "reference/nhc-wind-probabilities.csv.gz", parse_dates=["cycle"])
    cases = table.groupby(["storm", "cycle"]).indices
    pairs = [(aid, storm) for aid, storm in pairs if (storm.id, aid.cycle) in cases]
    predicted, passed_h = np.full((2, len(table)), np.nan)
    for forecast in correct(pairs):
        hazards = Hazards(forecast, "cpu")
        rows = table.iloc[cases[forecast.storm.id, forecast.cycle]]
        track = hazards.realisations.track
        for (lat, lon), group in rows.groupby(["lat", "lon"]):
            separation_km = compute_distance_km(lat, lon, track.lat, track.lon)
            predicted[group.index], passed_h[group.index] = 0, track.lead_h[separation_km.argmin()]
            if separation_km.min() < MAX_DISTANCE_KM:
                probabilities = {
                    wind.threshold_kt: wind.chance for wind in hazards.at(Place("", lat, lon)).winds
                }
                predicted[group.index] = group.threshold_kt.map(probabilities)
    table = table.assign(
        eyewall=(predicted - table.came) ** 2, nhc=(table.nhc_chance - table.came) ** 2
    )
    samples = {
        f"places passed within {PASSED_WITHIN_H} h": table[passed_h <= PASSED_WITHIN_H],
        "all places": table,
    }
    return [
        score
        for name, group in samples.items()
        for kt, rows in group.groupby("threshold_kt")
        for score in compute_scores(
            f"Brier score under NHC's own, {name}",
            "%",
            rows,
            {"eyewall": f"{kt} kt"},
            reference_column="nhc",
        )
    ]


def score_radii(title: str, pairs: Sequence[MatchedForecast], correct: Corrector) -> list[Score]:
    """Score the 34 kt radii predicted from NHC's track and wind, by quadrant, at 12-72 h."""
    without_radii = [
        (replace(official, tracks={"raw": replace(official.first, radii_km=np.empty(0))}), storm)
        for official, storm in pairs
    ]
    rows = []
    for (official, storm), learned in zip(pairs, correct(without_radii)):
        if truth := storm.track.interpolate_to(
            official.first.time[np.isin(official.first.lead_h, range(12, 73))], max_gap_h=0
        ):
            is_verified = np.isin(official.first.time, truth.time)
            true_km = truth.radii_km[:, 0]
            official_km = official.first.radii_km[is_verified, 0]
            learned_km = learned.best.radii_km[is_verified, 0]
            is_valid = (
                (true_km > 0).any(axis=1)
                & (official_km > 0).any(axis=1)
                & np.isin(truth.status, TROPICAL_STATUSES)
            )
            initial_km = np.nan_to_num(official.storm.track.radii_km[-1, 0])
            errors = (
                abs(km - true_km)[is_valid].mean(axis=1)
                for km in (initial_km, official_km, learned_km)
            )
            rows += [(storm.id, *row) for row in zip(*errors)]
    methods = {"persistence": "the fix's, unchanged", "official": "NHC's own", "eyewall": "learned"}
    return compute_scores(
        f"34 kt radii, {title}", "km", pd.DataFrame(rows, columns=["storm", *methods]), methods
    )


def score_rapid_intensification(
    title: str, pairs: Sequence[MatchedForecast], correct: Corrector
) -> list[Score]:
    """Return the Brier skill and reliability of the 24 h rapid intensification probability."""
    rows = []
    for (_, storm), forecast in zip(pairs, correct(pairs)):
        before, after = get_verifying_values(
            storm, forecast.cycle, np.array([0, RAPID_INTENSIFICATION_H])
        )[-1]
        probabilities = forecast.best.required_spread.rapid[
            forecast.best.lead_h == RAPID_INTENSIFICATION_H
        ]
        if len(probabilities) and np.isfinite(after - before):
            rows.append(
                (storm.id, probabilities[0], float(after - before >= RAPID_INTENSIFICATION_MS))
            )
    table = pd.DataFrame(rows, columns=["storm", "probability", "occurred"])
    task = f"Rapid intensification, {title}"
    table = table.assign(
        brier=(table.probability - table.occurred) ** 2,
        climatology=(table.occurred.mean() - table.occurred) ** 2,
        percent=100 * table.occurred,
    )
    scores = compute_scores(
        task, "%", table, {"brier": "Brier skill"}, reference_column="climatology"
    )
    for _, group in table.groupby(pd.cut(table.probability, RAPID_BINS), observed=True):
        scores += compute_scores(
            task, "%", group, {"percent": f"came, of forecast {group.probability.mean():.0%}"}
        )
    return scores


def _find_hurricane_landfalls(storm: Storm) -> list[Track]:
    """Return the best-track fixes of hurricane landfalls that follow 6 h over water.

    HURDAT2 has a fix at each landfall.
    """
    interpolated = storm.track.resample_every(0.25)
    over_land = is_land(interpolated.lat, interpolated.lon)
    landfall_indices = [
        index
        for index in np.flatnonzero(over_land)
        if index > 24 and not over_land[index - 24 : index].any()
    ]
    nearest = (
        int(abs(storm.track.time - interpolated.time[index]).argmin()) for index in landfall_indices
    )
    fixes = (
        storm.track[index : index + 1]
        for index, landfall_index in zip(nearest, landfall_indices)
        if abs(storm.track.time[index] - interpolated.time[landfall_index]) <= HOUR
    )
    return [
        fix
        for fix in fixes
        if fix.wind_ms[0] >= HURRICANE_MS and fix.status[0] in TROPICAL_STATUSES
    ]


def score_landfalls(
    title: str, pairs: Sequence[MatchedForecast], correct: Corrector
) -> list[Score]:
    """Score the wind at hurricane landfalls, in forecasts made up to 24 h before them."""
    observed_landfalls = {
        storm: _find_hurricane_landfalls(storm) for storm in {storm for _, storm in pairs}
    }
    cases = [
        (aid, storm, fix)
        for aid, storm in pairs
        for fix in observed_landfalls[storm]
        if 0 < (fix.start - aid.cycle) / HOUR <= LANDFALL_WITHIN_H
    ]
    rows = []
    for (_, storm, fix), forecast in zip(cases, correct([case[:2] for case in cases])):
        matches = [
            landfall
            for landfall in Hazards(forecast, "cpu").landfalls
            if compute_distance_km(landfall.lat, landfall.lon, fix.lat, fix.lon) < SAME_LANDFALL_KM
            and abs(landfall.time - fix.start) / HOUR < SAME_LANDFALL_H
        ]
        if matches:
            landfall = min(matches, key=lambda landfall: abs(landfall.time - fix.start))
            true_ms = fix.wind_ms[0]
            interpolated = prepend_initial_fix(forecast).interpolate_to(landfall.time) or fix
            is_in_range = landfall.wind_range_ms[0] <= true_ms <= landfall.wind_range_ms[1]
            rows.append(
                (
                    storm.id,
                    (interpolated.wind_ms[0] - true_ms) / KNOT_MS,
                    (landfall.wind_ms - true_ms) / KNOT_MS,
                    100 * is_in_range,
                )
            )
    table = pd.DataFrame(rows, columns=["storm", "interpolated", "eyewall", "in_range"])
    methods = {"interpolated": "a straight line", "eyewall": "Eyewall"}
    task = f"Wind at landfall, {title}"
    return [
        *compute_scores(f"{task}: bias", "kt", table, methods, signed=True),
        *compute_scores(f"{task}: error", "kt", table, methods),
        *compute_scores(f"{task}: in the range", "%", table, {"in_range": "Eyewall"}),
    ]
