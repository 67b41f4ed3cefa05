"""The revision history of a forecast that is being edited."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import pandas as pd

from engine.core.forecast import Forecast
from engine.forecasting.editing import create_draft
from engine.storage.drafts import DraftStore, get_parent_id


@dataclass
class DraftHistory:
    """A draft and its position in the history. `revision_id` is None until the first edit."""

    store: DraftStore
    draft: Forecast
    revision_id: str | None = None

    @classmethod
    def from_forecast(cls, store: DraftStore, forecast: Forecast) -> Self:
        """Start a draft from `forecast`, without saving it."""
        return cls(store, create_draft(forecast))

    @classmethod
    def from_revision(
        cls, store: DraftStore, storm_id: str, cycle: pd.Timestamp, revision_id: str
    ) -> Self:
        """Load a saved revision, or raise `EyewallError` if it does not exist."""
        return cls(store, store.load_revision(storm_id, cycle, revision_id), revision_id)

    @property
    def parent_id(self) -> str | None:
        """The revision that an undo restores, according to the loaded draft."""
        return get_parent_id(self.draft)

    def apply_edit(self, edit: Callable[[Forecast], Forecast]) -> None:
        """Save `edit(draft)` as a new revision, and make it the current one.

        The first edit also saves the unedited draft, so that it can be undone. If `edit` raises,
        nothing is saved.
        """
        edited = edit(self.draft)
        parent_id = self.revision_id or self.store.save_revision(self.draft, None)
        self.revision_id = self.store.save_revision(edited, parent_id)
        self.draft = edited

    def list_other_heads(self) -> dict[str, Forecast]:
        """Return the head of every other branch of this storm and cycle, by revision id."""
        heads = self.store.list_head_revisions(self.draft.storm.id, self.draft.cycle)
        heads.pop(self.revision_id or "", None)
        return heads
