"""The version of the numerical results, which is part of the key of every cached result.

Increment `ALGORITHM_VERSION` with any change that gives different numbers for the same inputs and
weights: in a parser, the tracker, a network, the calibrator, the blend or training. That
invalidates users' hindcasts, catalog scans, training samples and checkpoints, so leave it unchanged
for refactoring and for changes to presentation. Weights and the model registry are keyed
separately, by their checksums.

tests/integration/test_algorithm_version.py compares results with those recorded for this version.
"""

ALGORITHM_VERSION = 1
