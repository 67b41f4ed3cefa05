"""The CSV writer."""

import numpy as np
import pandas as pd

from engine.formats.exports.delimited import format_csv


def test_format_csv_matches_pandas():
    rows = pd.DataFrame(
        {
            'the "name"': ["a,b", 'say "x"', None, "two\nlines", "海葵"],
            "wind": [0, -3, np.nan, 2.25, np.inf],
            "single": np.float32([0.1, 1, 2, 3, 4]),
            "member": pd.array([1, None, 3, 4, -5], "Int64"),
            "flag": [True, False, True, True, False],
        }
    )
    for subset in (rows, rows[:0]):
        assert format_csv(subset) == subset.to_csv(index=False, lineterminator="\n")
