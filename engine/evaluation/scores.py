"""Summary statistics of errors: homogeneous samples, means, skill and bootstrap intervals."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from engine.evaluation.errors import RADII_ERROR_COLUMNS
from engine.exceptions import EyewallError
from engine.model_registry import get_model_info

CASE_COLUMNS = ["storm", "cycle", "lead_h"]
GROUPINGS = {"lead": "lead_h", "basin": "basin", "storm": "storm", "strength": "strength"}
STANDARD_LEADS_H = (12, 24, 36, 48, 72)
EVENTS = ("rapid", "hurricane")  # scored probabilities: a 30 kt gain in 24 h, and 64 kt or more
MIN_CASE_FRACTION = 0.5  # of the median case count; models below it are ranked last
BOOTSTRAP_SAMPLE_COUNT = 1000
MIN_BOOTSTRAP_STORMS = 3  # with fewer, the interval is NaN


def select_homogeneous_sample(errors: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of `errors` for the cases that every model forecast.

    A case's wind, pressure or radii errors are masked unless every model that forecasts that
    quantity has a value.
    """
    errors = errors.drop_duplicates(["model", *CASE_COLUMNS], keep="last")
    errors = errors[
        errors.groupby(CASE_COLUMNS).model.transform("size") == errors.model.nunique()
    ].copy()
    for name in ("wind_ms", "pressure_hpa", *RADII_ERROR_COLUMNS):
        is_missing = errors[name].isna() & errors[name].notna().groupby(errors.model).transform(
            "any"
        )
        errors[name] = errors[name].mask(
            is_missing.groupby([errors[key] for key in CASE_COLUMNS]).transform("any")
        )
    return errors


def select_comparable_models(errors: pd.DataFrame) -> list[str]:
    """Return models that can be compared on a homogeneous sample.

    Models are ranked with the official forecast first and then by case count. Each is included if
    the shared sample retains at least half of the first model's cases.
    """
    standard_rows = errors[errors.lead_h.isin(STANDARD_LEADS_H)]
    standard_rows = errors if standard_rows.empty else standard_rows
    cases = {
        str(model): set(zip(*(rows[key] for key in CASE_COLUMNS)))
        for model, rows in standard_rows.groupby("model")
    }
    ranked = sorted(cases, key=lambda model: (not _is_official(model), -len(cases[model])))
    shared_cases = cases[ranked[0]]
    selected = []
    for model in ranked:
        if 2 * len(shared_cases & cases[model]) >= len(cases[ranked[0]]):
            shared_cases = shared_cases & cases[model]
            selected.append(model)
    return selected


def _is_official(model: str) -> bool:
    model_info = get_model_info(model)
    return model_info.role == "official" and model_info.model == model


def bootstrap_storm_interval(
    values: np.ndarray, storm_ids: np.ndarray, denominators: np.ndarray | None = None, seed: int = 0
) -> tuple[float, float]:
    """Return the 95% interval of the mean of `values`, or of sum(values) / sum(denominators).

    Errors of successive cycles are correlated, so this block bootstrap resamples entire storms.
    """
    denominators = np.ones(len(values)) if denominators is None else denominators
    is_finite = np.isfinite(values + denominators)
    codes, storms = pd.factorize(storm_ids[is_finite], sort=True)
    if len(storms) < MIN_BOOTSTRAP_STORMS:
        return np.nan, np.nan
    draws = np.random.default_rng(seed).integers(
        len(storms), size=(BOOTSTRAP_SAMPLE_COUNT, len(storms))
    )
    numerator, denominator = (
        np.bincount(codes, part[is_finite])[draws].sum(axis=1) for part in (values, denominators)
    )
    low, high = np.quantile(numerator / np.maximum(denominator, 1e-12), [0.025, 0.975])
    return float(low), float(high)


def _get_group_columns(by: Sequence[str]) -> list[str]:
    if unknown := set(by) - set(GROUPINGS):
        raise EyewallError(
            f"Scores cannot be grouped by '{min(unknown)}'; choose from {', '.join(GROUPINGS)}."
        )
    return ["model", *(GROUPINGS[name] for name in by)]


def summarise_errors(
    errors: pd.DataFrame, by: Sequence[str] = ("lead",), baseline: pd.DataFrame | None = None
) -> pd.DataFrame:
    """Return a row of scores for each model and group in `by`.

    Skill is measured against the errors in `baseline`.

    Raises:
        EyewallError: If `by` contains a name that is not in `GROUPINGS`.
    """
    keys = _get_group_columns(by)
    if "lead" not in by:
        errors = errors[errors.lead_h > 0]
    reference = (errors[:0] if baseline is None else baseline).drop_duplicates(CASE_COLUMNS)[
        [*CASE_COLUMNS, "track_km", "wind_ms"]
    ]
    rows = errors.merge(reference, "left", CASE_COLUMNS, suffixes=("", "_base"))
    wind = rows.wind_ms.abs()
    base_wind = rows.wind_ms_base.abs()
    means = {
        "track_km": rows.track_km,
        "wind_mae_ms": wind,
        "wind_bias_ms": rows.wind_ms,
        "pressure_mae_hpa": rows.pressure_hpa.abs(),
        "pressure_bias_hpa": rows.pressure_hpa,
        **{f"{axis}_mae_km": rows[f"{axis}_km"].abs() for axis in ("along", "cross")},
        **{f"{axis}_bias_km": rows[f"{axis}_km"] for axis in ("along", "cross")},
        "cone_coverage": rows.in_cone,
        "band_coverage": rows.in_band,
    }
    radii_and_event_columns = {
        name.replace("_km", "_mae_km"): rows[name] for name in RADII_ERROR_COLUMNS
    }
    for event in EVENTS:
        radii_and_event_columns[f"{event}_brier"] = (
            rows[f"{event}_chance"] - rows[f"was_{event}"]
        ) ** 2
        radii_and_event_columns[f"{event}_rate"] = rows[f"was_{event}"]
    pairs = {"track": (rows.track_km, rows.track_km_base), "wind": (wind, base_wind)}
    for name, (model_error, base) in pairs.items():
        means |= {
            f"{name}_gain": base - model_error,
            f"{name}_base": base.where(model_error.notna()),
        }
    groups = (
        rows[[*dict.fromkeys([*keys, "storm"])]]
        .assign(**means, **radii_and_event_columns)
        .groupby(keys, sort=True)
    )
    table = groups[list(means)].mean()
    table.insert(0, "n", groups.size())
    table["n_wind"] = groups.wind_mae_ms.count()
    table["storms"] = groups.storm.nunique()
    storms = pd.factorize(rows.storm, sort=True)[0]
    group_indices = groups.indices
    for name, unit in (("track", "km"), ("wind", "ms")):
        base = table.pop(f"{name}_base")
        table[f"{name}_skill_pct"] = 100 * table.pop(f"{name}_gain") / base.where(base > 1e-6)
        values = pairs[name][0].to_numpy()
        bounds = [
            bootstrap_storm_interval(values[group_indices[key]], storms[group_indices[key]])
            for key in table.index
        ]
        table[[f"{name}_low_{unit}", f"{name}_high_{unit}"]] = np.reshape(bounds, (-1, 2))
    table[list(radii_and_event_columns)] = groups[list(radii_and_event_columns)].mean()
    table["n_radii"] = groups.r34_mae_km.count()
    for event in EVENTS:  # the reference always forecasts the sample's base rate
        reference_brier = table[f"{event}_rate"] * (1 - table[f"{event}_rate"])
        table[f"{event}_skill_pct"] = 100 * (
            1 - table[f"{event}_brier"] / reference_brier.where(reference_brier > 0)
        )
    return table.reset_index()


def compute_paired_differences(
    errors: pd.DataFrame, against: str, by: Sequence[str] = ("lead",)
) -> pd.DataFrame:
    """Return each model's absolute errors minus those of `against`, on their shared cases.

    Negative is better. A difference is significant if its 95% interval excludes zero.

    Raises:
        EyewallError: If no other model shares a case with `against`.
    """
    errors = errors.drop_duplicates(["model", *CASE_COLUMNS], keep="last")
    errors = errors if "lead" in by else errors[errors.lead_h > 0]
    reference = errors.loc[errors.model == against, [*CASE_COLUMNS, "track_km", "wind_ms"]]
    pairs = errors[errors.model != against].merge(
        reference, "inner", CASE_COLUMNS, suffixes=("", "_reference")
    )
    if pairs.empty:
        raise EyewallError(
            f"No other model shares a case with '{against}'; the models are"
            f" {', '.join(sorted(set(errors.model)))}."
        )
    keys = _get_group_columns(by)
    rows = []
    for group, group_rows in pairs.groupby(keys):
        row = dict(zip(keys, group)) | {"against": against, "storms": group_rows.storm.nunique()}
        for name, unit, count in (("track", "km", "n"), ("wind", "ms", "n_wind")):
            difference = (
                group_rows[f"{name}_{unit}"].abs() - group_rows[f"{name}_{unit}_reference"].abs()
            )
            low, high = bootstrap_storm_interval(difference.to_numpy(), group_rows.storm.to_numpy())
            row |= {count: difference.count(), f"{name}_difference_{unit}": difference.mean()}
            row |= {f"{name}_low_{unit}": low, f"{name}_high_{unit}": high}
        rows.append(row)
    return pd.DataFrame(rows)


def compare_with_median_model(errors: pd.DataFrame) -> pd.DataFrame:
    """Return each model's mean errors and gain over the median model, by descending track gain.

    Each model is compared on its own cases, so skipping difficult leads is no advantage. Models
    with few cases are listed last.
    """
    absolute_errors = errors.assign(wind_ms=errors.wind_ms.abs())
    for name in ("track_km", "wind_ms"):
        absolute_errors[f"median_{name}"] = (
            absolute_errors.groupby(CASE_COLUMNS)[name]
            .transform("median")
            .where(absolute_errors[name].notna())
        )
    groups = absolute_errors.groupby("model")
    means = groups[["track_km", "wind_ms", "median_track_km", "median_wind_ms"]].mean()
    table = means[["track_km", "wind_ms"]].assign(
        n=groups.size(),
        n_wind=groups.wind_ms.count(),
        track_gain_pct=100 * (1 - means.track_km / means.median_track_km),
        wind_gain_pct=100 * (1 - means.wind_ms / means.median_wind_ms),
        is_fair=groups.size() >= MIN_CASE_FRACTION * groups.size().median(),
    )
    return table.sort_values(["is_fair", "track_gain_pct"], ascending=False).reset_index()


def select_worst_cases(
    errors: pd.DataFrame, count: int = 10, column: str = "track_km"
) -> pd.DataFrame:
    """Return the `count` rows whose `column` most exceeds its lead's mean, at most one a storm."""
    magnitude = errors[column].abs()
    ranked = errors.assign(
        excess=magnitude - magnitude.groupby(errors.lead_h).transform("mean")
    ).dropna(subset="excess")
    return ranked.sort_values("excess", ascending=False).drop_duplicates("storm").head(count)
