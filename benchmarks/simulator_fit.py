"""Fit the simulator's storm size and core fraction to ERA5's pressure at best-track positions.

Run `python -m benchmarks.simulator_fit DATA`, and copy the printed coefficients to
`engine/simulation/storm_parameters.py`. Storms that have real fields are excluded, since the
networks are scored on those.
"""

from collections.abc import Collection
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from benchmarks.manual import parse_skill_options
from engine.catalog.run_entries import filter_storms_by_period, list_runs
from engine.config import load_settings
from engine.core.units import KNOT_MS
from engine.formats.tracks.read import read_storms
from engine.simulation.storm_parameters import (
    ANALYSIS_BLUR_KM,
    ENVIRONMENT_HPA,
    StructureDistribution,
    estimate_position_error_km,
)
from engine.simulation.vortex import Resolution, Vortex, compute_deficit_profile

AMBIENT_SPREAD_HPA = 2.0
MIN_WIND_KT, MAX_LAT = 34, 40
DRAW_COUNT, FITTED_PAIRS = 4, 1500  # the pairs are sampled with a bias towards intense storms
# Pressure at one point cannot distinguish a small storm from an unresolved core. If size explains
# all the variance, the network learns to infer intensity from shape, which fails on real frames.
MIN_CORE_SPREAD = 0.7
INITIAL_PARAMETERS = StructureDistribution(0, 0, 0, 0, 0, 0.33, -0.33, 0, 0.22)


def read_observed_pairs(file: Path, excluded_ids: Collection[str]) -> pd.DataFrame:
    """Return tropical storms' best-track wind and pressure, with ERA5's pressure there."""
    rows = pd.read_csv(file, parse_dates=["iso_time"]).dropna(subset=["wmo_wind", "wmo_pres"])
    earlier = rows.assign(iso_time=rows.iso_time + pd.Timedelta(hours=12))
    rows = rows.merge(
        earlier[["storm_id", "iso_time", "wmo_pres"]],
        on=["storm_id", "iso_time"],
        suffixes=("", "_before"),
    )
    return rows[
        (rows.wmo_wind >= MIN_WIND_KT) & (rows.lat < MAX_LAT) & ~rows.storm_id.isin(excluded_ids)
    ]


def simulate_pressure_hpa(pairs: pd.DataFrame, parameters: StructureDistribution) -> np.ndarray:
    """Return the simulated pressure at each best-track centre, with shape (draw, pair)."""
    lat, wind_kt, true_hpa, before_hpa = (
        np.tile(pairs[name].to_numpy(np.float32), DRAW_COUNT)[:, None]
        for name in ("lat", "wmo_wind", "wmo_pres", "wmo_pres_before")
    )
    normals = np.random.default_rng(0).standard_normal((5, *lat.shape), np.float32)
    ambient_hpa = ENVIRONMENT_HPA + AMBIENT_SPREAD_HPA * normals[2]
    wind_ms, deficit_hpa = wind_kt * KNOT_MS, np.maximum(ambient_hpa - true_hpa, 2)
    size, core_fraction = parameters.sample_structure(
        lat, wind_ms, deficit_hpa, before_hpa - true_hpa, normals
    )
    storms = Vortex._make((lat, 0, wind_ms, deficit_hpa, 0, 0, size))
    radius_km, deficit_pa = compute_deficit_profile(
        storms, Resolution(ANALYSIS_BLUR_KM, cast(float, core_fraction))
    )
    index = np.searchsorted(radius_km, estimate_position_error_km(wind_ms) * np.hypot(*normals[3:]))
    return (ambient_hpa - np.take_along_axis(deficit_pa, index, 1) / 100).reshape(DRAW_COUNT, -1)


def compute_crps_hpa(pairs: pd.DataFrame, samples_hpa: np.ndarray) -> float:
    """Return the mean continuous ranked probability score of `samples_hpa` (draw, pair)."""
    spread = abs(samples_hpa[:, None] - samples_hpa).sum(axis=(0, 1)) / (
        DRAW_COUNT * (DRAW_COUNT - 1)
    )
    return float((abs(samples_hpa - pairs.msl_hpa.to_numpy()).mean(axis=0) - spread / 2).mean())


def main() -> None:
    """Fit the coefficients and print them, with the initial and shipped coefficients' scores."""
    data = parse_skill_options(__doc__).data
    storms = read_storms(data / "tracks", archive=True)
    runs = list_runs(
        load_settings(), [str(data / "fields" / name) for name in ("era5", "ifs")], storms
    )
    with_fields = {
        storm
        for run in runs
        for storm in filter_storms_by_period((run.cycle, run.last_valid_time), storms)
    }
    ids = [name for storm in with_fields for name in (storm.id, *storm.aliases)]
    pairs = read_observed_pairs(data / "reference/era5-at-centres.csv.gz", ids)
    sample = pairs.sample(FITTED_PAIRS, weights=pairs.wmo_wind**1.5, random_state=0, replace=True)

    def compute_loss(values: np.ndarray) -> float:
        return compute_crps_hpa(
            sample, simulate_pressure_hpa(sample, StructureDistribution(*values))
        )

    start = np.array(INITIAL_PARAMETERS._replace(core_spread=MIN_CORE_SPREAD))
    bounds = [
        (MIN_CORE_SPREAD if name == "core_spread" else None, None)
        for name in StructureDistribution._fields
    ]
    fitted = minimize(
        compute_loss, start, method="L-BFGS-B", bounds=bounds, options={"eps": 0.02, "maxfun": 420}
    )
    print(
        f"{len(pairs)} pairs of {pairs.storm_id.nunique()} storms.",
        StructureDistribution(*fitted.x.round(2).tolist()),
    )
    for name, parameters in (
        ("Storms all alike", INITIAL_PARAMETERS),
        ("As shipped", StructureDistribution()),
    ):
        print(f"{name}: {compute_loss(np.array(parameters)):.2f} hPa")


if __name__ == "__main__":
    main()
