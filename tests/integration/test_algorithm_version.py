"""A change to the numerical results must come with a new `ALGORITHM_VERSION`."""

import json

import numpy as np
import pytest

from tests.support.algorithm_results import RESULT_FUNCTIONS, RESULTS_PATH

RECORD_COMMAND = "python -m tests.support.algorithm_results"
# These allow for float32 rounding, which differs between CPUs.
RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE = 1e-4, 2e-3


@pytest.mark.parametrize("subject", RESULT_FUNCTIONS)
def test_results_match_those_recorded_for_version(subject, tmp_path):
    assert RESULTS_PATH.exists(), f"Record this version's results with `{RECORD_COMMAND}`."
    recorded = json.loads(RESULTS_PATH.read_text(encoding="utf-8"))
    expected = {
        key.removeprefix(f"{subject}/"): np.array(values, float)
        for key, values in recorded.items()
        if key.startswith(f"{subject}/")
    }
    actual = RESULT_FUNCTIONS[subject](tmp_path)
    advice = (
        "The results changed. If that is intended, increment ALGORITHM_VERSION in"
        f" engine/algorithm_version.py and run `{RECORD_COMMAND}`."
    )
    assert actual.keys() == expected.keys(), advice
    for name, values in actual.items():
        np.testing.assert_allclose(
            np.ravel(values),
            expected[name],
            rtol=RELATIVE_TOLERANCE,
            atol=ABSOLUTE_TOLERANCE,
            err_msg=f"{name}: {advice}",
        )
