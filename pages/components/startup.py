"""Server startup: process settings, preloading for the first page, and the poll loop."""

import logging
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module

from engine.exceptions import EyewallError
from engine.utils.isolation import set_isolation
from engine.utils.process import tune_process
from pages.components.resources import get_poller, get_preview_event, get_service

# Importing torch blocks the server, so the import waits this long for the first preview map.
PREVIEW_TIMEOUT_S = 2.0


@asynccontextmanager
async def initialize_server(app: object) -> AsyncIterator[None]:
    """Configure the process, then preload the data and models, and poll, in the background."""
    tune_process()
    set_isolation()
    stop_event = threading.Event()
    threading.Thread(target=_run_background_tasks, args=(stop_event,), daemon=True).start()
    try:
        yield
    finally:
        stop_event.set()


def _run_background_tasks(stop_event: threading.Event) -> None:
    try:
        _preload_resources()
    finally:
        from engine.monitoring.poller import run_live_loop

        run_live_loop(get_poller, stop_event)


def _preload_resources() -> None:
    try:
        get_service().storms  # noqa: B018
        import_module("pages.components.desk_tabs")
        get_preview_event().wait(PREVIEW_TIMEOUT_S)
        get_service().load_models()
        import_module("engine.hazards.hazards")
    except EyewallError as error:  # the first page raises the same error, and displays it
        logging.getLogger("eyewall").debug("Preloading failed: %s", error)
