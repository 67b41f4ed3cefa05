"""The draft store: the revision history of forecasts that are being edited.

Each revision is an immutable saved forecast that names its parent. Undo loads the parent, and
concurrent edits create branches instead of overwriting each other.
"""

import logging
import re
from dataclasses import replace
from pathlib import Path

import pandas as pd

from engine.core.forecast import Forecast, StorageRecord
from engine.core.units import get_utc_now
from engine.exceptions import EyewallError
from engine.formats.saved_forecast import serialize_forecast
from engine.storage.forecasts import load_forecast
from engine.utils.hashing import compute_digest
from engine.utils.paths import write_bytes_atomic

PARENT_KEY = "follows"  # the provenance key that holds the parent revision's id

logger = logging.getLogger("eyewall")


def get_parent_id(draft: Forecast) -> str | None:
    """Return the id of the revision that `draft` was edited from, or None for a first revision."""
    return draft.provenance.get(PARENT_KEY) or None


class DraftStore:
    """The draft revisions under `data_directory`."""

    def __init__(self, data_directory: Path) -> None:
        self._root = data_directory / "drafts"

    def save_revision(self, draft: Forecast, parent_id: str | None) -> str:
        """Save `draft` as a child of `parent_id`, and return its id, a digest of its content."""
        draft = replace(draft, provenance={PARENT_KEY: parent_id or ""}, record=None)
        revision_id = compute_digest(serialize_forecast(draft))
        record = StorageRecord(revision_id, get_utc_now(), draft.hours, scored=False)
        path = self._get_directory(draft.storm.id, draft.cycle) / f"{revision_id}.json"
        write_bytes_atomic(path, serialize_forecast(replace(draft, record=record)).encode())
        return revision_id

    def load_revision(self, storm_id: str, cycle: pd.Timestamp, revision_id: str) -> Forecast:
        """Return one revision. `revision_id` may be untrusted input, as from a URL.

        Raises:
            EyewallError: If the revision does not exist or is corrupt.
        """
        path = self._get_directory(storm_id, cycle) / f"{revision_id}.json"
        if not re.fullmatch(r"[0-9a-f]+", revision_id) or not path.is_file():
            raise EyewallError("This server has no such draft of this storm and cycle.")
        return load_forecast(path)

    def list_head_revisions(self, storm_id: str, cycle: pd.Timestamp) -> dict[str, Forecast]:
        """Return the revisions that have no child, by id, newest first."""
        paths = self._get_directory(storm_id, cycle).glob("*.json")
        revisions = {}
        for path in sorted(paths, key=lambda path: -path.stat().st_mtime_ns):
            try:
                revisions[path.stem] = load_forecast(path)
            except EyewallError as error:  # not a warning, since each page render lists the drafts
                logger.debug("Skipping a draft revision: %s", error)
        parent_ids = set(map(get_parent_id, revisions.values()))
        return {key: draft for key, draft in revisions.items() if key not in parent_ids}

    def _get_directory(self, storm_id: str, cycle: pd.Timestamp) -> Path:
        return self._root / f"{cycle:%Y%m%dT%H%M}_{compute_digest(storm_id)}"
