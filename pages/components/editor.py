"""Widgets that edit a draft. The URL has its revision id, so a reload or a link restores it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import pandas as pd
import streamlit as st

from engine.core.forecast import Forecast
from engine.core.units import format_cycle
from engine.exceptions import EyewallError
from engine.forecasting.drafts import DraftHistory
from engine.forecasting.editing import edit_point
from engine.forecasting.publishing import (
    MAX_AUTHOR_LENGTH,
    MAX_DISCUSSION_LENGTH,
    publish_to_store,
    with_discussion,
)
from engine.model_registry import DUTY_FORECAST
from engine.plotting.backends.plotly_map import parse_clicked_point
from engine.products.formatting import draft_table
from engine.products.formatting.units import Units
from pages.components import access, query_params
from pages.components.controls import render_control
from pages.components.display import TABLE_HEADER_HEIGHT_PX, TABLE_ROW_HEIGHT_PX
from pages.components.resources import get_forecast_store
from pages.components.shell import escape_markdown

ERROR_KEY = "edit_error"  # in the session state
TABLE_KEY = "draft_table"  # in the session state


@dataclass
class _TableState:
    """The state of one `st.data_editor` widget."""

    key: str
    threshold_kt: int
    initial_rows: pd.DataFrame
    displayed_rows: pd.DataFrame  # `initial_rows` with the edits that have been applied


@dataclass
class DraftEditor:
    """Widgets that edit `history`. Several callbacks in one rerun apply their edits in sequence."""

    history: DraftHistory

    @property
    def draft(self) -> Forecast:
        """The current revision."""
        return self.history.draft

    def _apply_edit(self, edit: Callable[[Forecast], Forecast]) -> None:
        try:
            access.require_write_access()
            self.history.apply_edit(edit)
            query_params.set_param("draft", self.history.revision_id)
        except EyewallError as error:
            st.session_state[ERROR_KEY] = str(error)
            st.session_state.pop(TABLE_KEY, None)

    def render_error(self) -> None:
        """Display the error of the last edit or publication, once."""
        placeholder = st.empty()
        if message := st.session_state.pop(ERROR_KEY, None):
            placeholder.error(escape_markdown(message))

    def on_drag(self, payload: dict) -> None:
        """Move the point that was dragged on the map."""
        lat, lon = (round(degrees, 1) for degrees in parse_clicked_point(payload))
        self._apply_edit(lambda draft: edit_point(draft, float(payload["link"]), lat, lon))

    def render_undo_button(self) -> None:
        """Render a button that selects the parent revision."""
        parent_id = self.history.parent_id
        st.button(
            "Undo",
            icon=":material/undo:",
            disabled=not parent_id,
            on_click=query_params.set_param,
            args=("draft", parent_id),
        )

    def render_other_drafts(self) -> None:
        """Render a menu of the cycle's other drafts, such as one from a closed browser tab."""
        others = self.history.list_other_heads()
        with st.popover("Other drafts", disabled=not others):
            for revision_id, draft in others.items():
                saved = format_cycle(draft.precedence.saved.floor("min"))
                label = escape_markdown(f"From {draft.origin.parents[0].model}, edited {saved}")
                st.button(
                    label,
                    f"draft-{revision_id}",
                    type="tertiary",
                    on_click=query_params.set_param,
                    args=("draft", revision_id),
                )

    def render_table(self, threshold_kt: int, units: Units) -> None:
        """Render the editable table of points, with the wind radii of `threshold_kt`.

        Replacing the widget loses the cursor, so it is replaced only when the draft differs from
        the displayed values.
        """
        rows = draft_table.build_draft_table(self.draft.best, threshold_kt, units)
        state = st.session_state.get(TABLE_KEY)
        if not (state and state.displayed_rows.equals(rows) and state.threshold_kt == threshold_kt):
            version = st.session_state.get("draft_table_version", 0) + 1
            st.session_state["draft_table_version"] = version
            state = _TableState(f"points-{version}", threshold_kt, rows, rows.copy())
            st.session_state[TABLE_KEY] = state
        st.data_editor(
            state.initial_rows,
            key=state.key,
            on_change=partial(self._apply_table_edits, state, units),
            disabled=[draft_table.LEAD_COLUMN, draft_table.VALID_TIME_COLUMN]
            if access.has_write_access()
            else True,
            hide_index=True,
            row_height=TABLE_ROW_HEIGHT_PX,
            height=TABLE_ROW_HEIGHT_PX * len(rows) + TABLE_HEADER_HEIGHT_PX,
            column_config=_build_column_config(units),
        )

    def _apply_table_edits(self, state: _TableState, units: Units) -> None:
        """Apply the cells that differ from `state.displayed_rows`: Streamlit reports all edits."""
        displayed = state.displayed_rows
        for row, cells in st.session_state[state.key]["edited_rows"].items():
            changes = {
                column: value
                for column, value in cells.items()
                if value != displayed.at[row, column]
            }
            if changes:
                lead_h = displayed.at[row, draft_table.LEAD_COLUMN]
                self._apply_edit(
                    partial(_apply_cell_edits, lead_h, changes, state.threshold_kt, units)
                )
                displayed.loc[row, list(changes)] = [
                    float("nan") if value is None else value for value in changes.values()
                ]

    def render_publish_form(self, publication_count: int) -> None:
        """Render the discussion, the author's name and the publish button.

        `publication_count` is the number of forecasts already published for the cycle. Publishing
        fails if it has since increased.
        """
        discussion_key = render_control(
            st.text_area,
            "Discussion",
            "discussion",
            "\n".join(self.draft.discussion),
            lambda text: self._apply_edit(lambda draft: with_discussion(draft, text)),
            max_chars=MAX_DISCUSSION_LENGTH,
            height=90,
            disabled=not access.has_write_access(),
        )
        with st.container(horizontal=True, vertical_alignment="bottom"):
            name = st.session_state.get("author", "")
            st.session_state["author"] = st.text_input(
                "Publish under the name", name, MAX_AUTHOR_LENGTH, "name", width=220
            )
            st.button(
                "Publish in its place" if publication_count else "Publish",
                type="primary",
                disabled=not access.has_write_access(),
                help=access.get_denial_reason(),
                on_click=self._publish_draft,
                args=(publication_count, discussion_key),
            )

    def _publish_draft(self, publication_count: int, discussion_key: str) -> None:
        try:
            access.require_write_access()
            publish_to_store(
                get_forecast_store(),
                self.draft,
                st.session_state["name"],
                st.session_state[discussion_key],
                publication_count,
            )
        except EyewallError as error:
            st.session_state[ERROR_KEY] = str(error)
            return
        query_params.set_param("fix", None)
        query_params.change_param("model", DUTY_FORECAST)
        st.toast("Published. Every viewer, the wall and the watcher now show it.")


def _build_column_config(units: Units) -> dict:
    integer_column = partial(st.column_config.NumberColumn, format="%d", step=1)
    decimal_column = st.column_config.NumberColumn(format="%.1f", step=0.1, width=78)
    return dict.fromkeys(draft_table.QUADRANTS, integer_column(width=60)) | {
        draft_table.LEAD_COLUMN: integer_column(width=54),
        draft_table.VALID_TIME_COLUMN: st.column_config.TextColumn(width=104),
        draft_table.LAT_COLUMN: decimal_column,
        draft_table.LON_COLUMN: decimal_column,
        draft_table.get_wind_column(units): integer_column(width=92),
    }


def _apply_cell_edits(
    lead_h: float, cells: dict, threshold_kt: int, units: Units, draft: Forecast
) -> Forecast:
    return edit_point(draft, lead_h, **draft_table.parse_row_edits(cells, threshold_kt, units))
