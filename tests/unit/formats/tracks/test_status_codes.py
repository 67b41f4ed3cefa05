"""Mapping of agencies' grades to ATCF status codes."""

import pytest

from engine.formats.tracks.status_codes import match_status_code


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("STS", "TS"),
        ("STY", "TY"),
        ("SuperTY", "ST"),
        ("H1", "HU"),
        ("hurricane", "HU"),
        ("Tropical depression", "TD"),
        ("extratropical", "EX"),
        ("other low", "LO"),
        ("Grade 7", None),
    ],
)
def test_match_status_code(text, expected):
    assert match_status_code(text) == expected
