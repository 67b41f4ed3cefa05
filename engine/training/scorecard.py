"""A score with its sample size and confidence interval."""

from typing import TypedDict

import numpy as np
import pandas as pd

from engine.evaluation.scores import bootstrap_storm_interval


class Score(TypedDict):
    """One method's result on one task. Keys are serialized in weights cards and scores.json."""

    task: str
    method: str
    unit: str
    value: float
    low: float | None  # 95% interval, from a bootstrap over storms
    high: float | None
    n: int
    storms: int


def compute_scores(
    task: str,
    unit: str,
    rows: pd.DataFrame,
    methods: dict[str, str],
    reference_column: str | None = None,
    signed: bool = False,
) -> list[Score]:
    """Return the mean absolute value of each column in `methods`, on rows where none is NaN.

    `methods` maps column names to method labels. With `reference_column`, the score is the skill in
    percent: one minus the ratio of the sums. With `signed`, it is the bias.
    """
    rows = rows.dropna(subset=list(methods))
    scores: list[Score] = []
    for column, method in methods.items() if len(rows) else ():
        values = rows[column].to_numpy(float)
        reference = (
            rows[reference_column].to_numpy(float) if reference_column else np.ones(len(rows))
        )
        values = values if signed else abs(values)
        values = 100 * (reference - values) if reference_column else values
        bounds = [
            round(bound, 2) if np.isfinite(bound) else None
            for bound in bootstrap_storm_interval(values, rows.storm.to_numpy(), reference)
        ]
        value = round(float(values.sum() / max(reference.sum(), 1e-12)), 2)
        scores.append(
            Score(
                task=task,
                method=method,
                unit=unit,
                value=value,
                low=bounds[0],
                high=bounds[1],
                n=len(rows),
                storms=rows.storm.nunique(),
            )
        )
    return scores
