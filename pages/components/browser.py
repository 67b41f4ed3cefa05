"""Mount the scripts in `assets/` as Streamlit components."""

from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any

import streamlit as st

from engine.utils.paths import ASSETS


@cache
def _register_component(name: str, html: str) -> Any:
    script = (ASSETS / f"{name}.js").read_text(encoding="utf-8")
    return st.components.v2.component(name, html=html, js=script, isolate_styles=False)


def mount_component(
    name: str, html: str, key: str, data: dict, handlers: Mapping[str, Callable[[Any], None] | None]
) -> None:
    """Run `assets/{name}.js` on `html`, passing it `data`.

    `handlers` maps the script's event names to callbacks, which receive the event's payload. An
    event whose handler is None only reruns the page.
    """

    def dispatch_event(event: str) -> None:
        if (handler := handlers[event]) and (payload := st.session_state[key].get(event)):
            handler(payload)

    callbacks = {f"on_{event}_change": partial(dispatch_event, event) for event in handlers}
    _register_component(name, html)(data=data, key=key, **callbacks)


def sync_browser_state(is_dark: bool) -> None:
    """Limit the browser history to one entry for each page, and rerun when the theme changes."""
    with st.container(key="browser"):
        mount_component("page", "<span></span>", "page-script", {"dark": is_dark}, {"theme": None})
