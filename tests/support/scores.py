"""Access to the scores that ship with the weights."""

import json

from engine.utils.paths import WEIGHTS

SECTIONS = json.loads((WEIGHTS / "scores.json").read_text(encoding="utf-8"))


def get_published_score(task, method):
    scores = (score for section in SECTIONS.values() for score in section)
    return next(entry for entry in scores if (entry["task"], entry["method"]) == (task, method))
