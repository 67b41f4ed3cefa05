"""Render tables, tiles, notices and the footer."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd
import streamlit as st

from engine.core.forecast import DISCLAIMER, Forecast
from engine.core.storm import Storm
from engine.core.units import format_cycle
from engine.forecasting.publishing import list_publications
from engine.forecasting.selection import ForecastSelection
from engine.geography import towns
from engine.model_registry import DUTY_FORECAST
from engine.plotting import style
from engine.plotting.preview import render_preview_html
from engine.plotting.style import Palette, escape_html
from engine.products.formatting import phrases
from engine.products.formatting.headline import Tile
from engine.products.formatting.units import Units
from pages.components import query_params
from pages.components.chart import render_chart
from pages.components.resources import get_forecast_store, get_preview_event
from pages.components.shell import escape_markdown, is_dark_theme

TABLE_ROW_HEIGHT_PX = 29
TABLE_HEADER_HEIGHT_PX = 38
PREVIEW_FLUSH_DELAY_S = 0.1  # time for the preview to be sent before the models start to load
# A tile's value gets a smaller font above each of these numbers of characters.
LONG_VALUE_LENGTH = 17
LONGER_VALUE_LENGTH = 28


def get_palette() -> Palette:
    """Return the palette of the session's theme."""
    return style.get_palette(is_dark_theme())


@contextmanager
def show_track_preview(storm: Storm) -> Iterator[None]:
    """Show the observed track while the block runs, once in a session, and preload plotly.js."""
    placeholder = st.empty()
    if not st.session_state.get("preview_shown"):
        st.session_state["preview_shown"] = True
        with placeholder.container():
            st.html(render_preview_html(storm, get_palette()))
            render_chart(None, "preload", 0)
        if not get_preview_event().is_set():
            time.sleep(PREVIEW_FLUSH_DELAY_S)
            get_preview_event().set()
    try:
        yield
    finally:
        placeholder.empty()


def render_table(rows: pd.DataFrame, max_visible_rows: int = 22, **dataframe_options: Any) -> Any:
    """Render `rows` as plain text, and return the result of `st.dataframe`."""
    height = TABLE_ROW_HEIGHT_PX * min(len(rows), max_visible_rows) + TABLE_HEADER_HEIGHT_PX
    return st.dataframe(
        rows,
        hide_index=True,
        height=height,
        row_height=TABLE_ROW_HEIGHT_PX,
        placeholder="-",
        **dataframe_options,
    )


def render_tiles(tiles: list[Tile]) -> None:
    """Render `tiles` in one row."""
    cards = (
        f'<div class="tile" style="border-left-color:{tile.colour or "transparent"}"><div '
        f'class="label">{escape_html(tile.label)}</div>'
        f'<div class="value{_get_length_class(tile.value)}">{escape_html(tile.value)}</div><div '
        f'class="detail">{escape_html(tile.detail)}</div></div>'
        for tile in tiles
    )
    st.html(f'<div class="tiles">{"".join(cards)}</div>')


def _get_length_class(value: str) -> str:
    """Return the CSS class that keeps a tile's height constant, so that the map does not move."""
    if len(value) > LONGER_VALUE_LENGTH:
        return " longer"
    return " long" if len(value) > LONG_VALUE_LENGTH else ""


def render_outdated_cycle_notice(storm: Storm, units: Units) -> None:
    """Report that a current storm has a later fix, with a button that selects its cycle."""
    observed_track = storm.track.to_one_minute_wind()
    with st.container(horizontal=True, vertical_alignment="center"):
        st.info(
            f"This is an earlier cycle. The newest fix, of {format_cycle(observed_track.stop)}, has"
            f" {units.format_wind(observed_track.wind_ms[-1])}."
        )
        st.button("Show the newest", on_click=query_params.change_param, args=("storm", storm.id))


def render_source_line(forecast: Forecast, units: Units, suffix: str = "") -> None:
    """Render the caveats and the source of `forecast`, followed by `suffix`."""
    caveats = phrases.list_caveats(forecast, units)
    marks = "".join(f"<mark>{escape_html(caveat)}</mark>" for caveat in caveats)
    source = escape_html(phrases.format_source_line(forecast, units))
    st.html(
        f'<div class="source">{marks}{source} · <b>Guidance, not an official warning.</b>'
        f" {escape_html(suffix)}</div>"
    )


def render_discussion(forecast: Forecast) -> None:
    """Render the discussion of `forecast`, if it has one."""
    if paragraphs := "".join(f"<p>{escape_html(text)}</p>" for text in forecast.discussion):
        st.html(f'<div class="discussion">{paragraphs}</div>')


def render_publication_notice(selection: ForecastSelection) -> None:
    """Report a forecast published for the selected cycle, unless it is the selected one."""
    published = list_publications(get_forecast_store(), selection.storm, selection.cycle)
    if published and published[-1] != selection.entry:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.info(
                escape_markdown(
                    f"{published[-1].origin.author} has published a forecast for this cycle."
                )
            )
            st.button("Show it", on_click=query_params.change_param, args=("model", DUTY_FORECAST))


def render_footer(credits: list[str]) -> None:
    """Render the disclaimers and the data `credits`, without duplicates."""
    disclaimers = [DISCLAIMER, phrases.SURGE_DISCLAIMER]
    map_credits = ["Maps from Natural Earth.", towns.CREDIT]
    st.caption(escape_markdown(" ".join([*disclaimers, *dict.fromkeys(credits), *map_credits])))
