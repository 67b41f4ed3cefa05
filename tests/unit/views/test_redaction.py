from pathlib import Path

import pytest

from engine.views.redaction import redact_paths

SERVER_PATHS = [Path("/srv/duty office/runs"), Path("/data"), Path("/")]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/srv/duty office/runs/ifs/a.nc is damaged.", "runs/ifs/a.nc is damaged."),
        (
            "Cannot use it, /var/lib/eyewall/alerts.sqlite: full.",
            "Cannot use it, alerts.sqlite: full.",
        ),
        (
            "[Errno 13] Permission denied: '/home/kim/a.csv'",
            "[Errno 13] Permission denied: 'a.csv'",
        ),
        (r"C:\Users\kim\a.csv is empty.", "a.csv is empty."),
        (r"\\nas\share\a.csv is empty.", "a.csv is empty."),
    ],
)
def test_path_is_shortened(text, expected):
    assert redact_paths(text, SERVER_PATHS) == expected


@pytest.mark.parametrize(
    "text",
    ["https://data.ecmwf.int/data/a.grib2", "30 m/s or 108 km/h on 28/09/2022", "34 / 50 / 64 kt"],
)
def test_other_text_is_unchanged(text):
    assert redact_paths(text, SERVER_PATHS) == text
