"""Helpers for every page: the theme, Markdown escaping, error display and progress bars."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

import streamlit as st

from engine.exceptions import EyewallError
from pages.components.resources import get_service

PROGRESS_DELAY_S = 0.6
PROGRESS_INTERVAL_S = 0.2

logger = logging.getLogger("eyewall")


def wait_for_initial_scan() -> None:
    """Block until the data directories have been scanned once, with a progress bar."""
    with show_progress(
        "Reading your directories. This is done once; later starts are quick."
    ) as report_progress:
        get_service().wait_for_catalog(report_progress)


def is_dark_theme() -> bool:
    """Return whether the session uses the dark theme."""
    return st.context.theme.type == "dark"


def escape_markdown(text: object) -> str:
    """Escape `text` so that Markdown displays it literally, on one line.

    A word joiner (U+2060) is inserted to stop URLs and email addresses from becoming links.
    Every message passes through here, so this also removes the server's paths for a viewer.
    """
    # Imported here, so that the navigation appears before the engine has loaded.
    from pages.components.access import redact_for_viewer

    line = " ".join(redact_for_viewer(str(text)).split())
    escaped = re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", line)
    return re.sub(r"(\\:(?=\\/|\w)|\\@|www)", "\\1\u2060", escaped)


@contextmanager
def display_errors() -> Iterator[None]:
    """Display an exception that the block raises as a message, and continue after the block.

    An `EyewallError` is shown as it is. Any other exception is logged with its traceback.
    """
    try:
        yield
    except EyewallError as error:
        st.warning(escape_markdown(error), icon=":material/info:")
    except Exception:
        logger.exception("A page failed.")
        st.error(
            "Eyewall could not draw this view. Try another storm or cycle; the server's log has the"
            " details."
        )


@contextmanager
def show_progress(text: str) -> Iterator[Callable[[float], None]]:
    """Yield a callback that takes the completed fraction, and updates a progress bar.

    The bar appears only after `PROGRESS_DELAY_S`.
    """
    placeholder, next_update = st.empty(), monotonic() + PROGRESS_DELAY_S

    def report_progress(fraction: float) -> None:
        nonlocal next_update
        if monotonic() > next_update:
            next_update = monotonic() + PROGRESS_INTERVAL_S
            placeholder.progress(min(fraction, 1.0), escape_markdown(text))

    try:
        yield report_progress
    finally:
        placeholder.empty()
