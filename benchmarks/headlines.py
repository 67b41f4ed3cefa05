"""Write the README's skill table from scores.json. Run `python -m benchmarks.headlines`."""

import json

import pandas as pd

from benchmarks.manual import format_markdown_table, replace_doc_section
from engine.utils.paths import WEIGHTS

# Each row has a title, a task, the indices among that task's methods of the uncorrected forecast
# and of the best simple baseline, and the name of Eyewall's method.
ROWS = (
    ("Blend's track to 120 h, five open models", "Open models, 2026: track", 0, 1, "Eyewall"),
    ("Blend's track, runs 6 h old", "All models, 2026, 6 h old: track", 0, 1, "Eyewall"),
    ("Blend's wind, five open models", "Open models, 2026: wind", 0, 1, "Eyewall"),
    ("GenCast's wind, 6-72 h", "GENC wind, 6-72 h", 0, 1, "Eyewall"),
    ("IFS fields' track, 6-72 h", "IFS track, 6-72 h", 1, 0, "final"),
    ("IFS fields' wind, 6-72 h", "IFS wind, 6-72 h", 1, 0, "final"),
    ("Centre in ERA5", "Centre in ERA5, 34 kt or more", 0, 1, "Eyewall"),
    ("Wind in ERA5", "Wind in ERA5", None, 0, "Eyewall"),
)


def format_headline_table() -> str:
    """Return the table of `ROWS` as Markdown."""
    sections = json.loads((WEIGHTS / "scores.json").read_text(encoding="utf-8"))
    rows = []
    for title, task, uncorrected, baseline, method in ROWS:
        scores = [
            score for section in sections.values() for score in section if score["task"] == task
        ]
        eyewall_score = next(score for score in scores if score["method"] == method)
        comparisons = [
            "" if index is None else f"{scores[index]['value']:.1f} ({scores[index]['method']})"
            for index in (uncorrected, baseline)
        ]
        rows.append(
            [
                f"{title}, {eyewall_score['unit']}",
                f"**{eyewall_score['value']:.1f}**",
                *comparisons,
                f"{eyewall_score['n']:,} ({eyewall_score['storms']})",
            ]
        )
    return format_markdown_table(
        pd.DataFrame(
            rows, columns=["Mean error", "Eyewall", "Against", "Simple baseline", "Cases (storms)"]
        )
    )


if __name__ == "__main__":
    replace_doc_section("../README.md", "headlines", format_headline_table())
