"""Write measured tables into the documentation, between HTML comment markers."""

import argparse
import json
import re
from pathlib import Path

import pandas as pd

from engine.products.formatting.tables import build_score_table
from engine.training.scorecard import Score
from engine.utils.paths import ROOT, WEIGHTS


def format_markdown_table(table: pd.DataFrame) -> str:
    """Format `table` as Markdown."""
    rows = [list(table.columns), ["---"] * table.shape[1], *table.astype(str).to_numpy().tolist()]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def replace_doc_section(page: str, marker: str, text: str) -> None:
    """Replace the section `marker` of `page`, relative to docs/, with `text`, and print it."""
    path = ROOT / "docs" / page
    pattern = rf"(<!-- {marker} -->\n).*?(<!-- /{marker} -->)"
    path.write_text(
        re.sub(
            pattern,
            lambda match: f"{match[1]}{text}\n{match[2]}",
            path.read_text(),
            flags=re.DOTALL,
        )
    )
    print(text, end="\n\n")


def parse_skill_options(description: str) -> argparse.Namespace:
    """Parse the command-line arguments that the skill benchmarks share."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, default=Path("runs/shipped"))
    parser.add_argument("--device", default="auto")
    return parser.parse_args()


def publish_scores(section: str, scores: list[Score]) -> None:
    """Write `scores` to `section` of docs/skill.md and of weights/scores.json."""
    path = WEIGHTS / "scores.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {section: scores}, indent=1) + "\n")
    replace_doc_section("skill.md", section, format_markdown_table(build_score_table(scores)))
