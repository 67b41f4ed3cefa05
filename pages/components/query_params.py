"""Widgets bound to URL query parameters, so that a link reproduces a view.

Their options depend on each other and on the data, so the URL has ids and not labels.

The URL is read only on navigation to a page. After that the session state is authoritative, because
a request carries the URL from the time it was sent, which can precede the last selection.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import pandas as pd
import streamlit as st

from engine.core.storm import Storm
from engine.views.selection import format_cycle_id
from pages.components.controls import render_control

NO_LABEL: dict = {"label_visibility": "collapsed"}
SEGMENTED: dict = {"widget": st.segmented_control, "required": True} | NO_LABEL
# Parameters that persist from page to page.
PERSISTENT_PARAMS = ("storm", "model", "aids", "cycle", "fix", "draft", "units", "live")
# Changing a key's value clears its dependent parameters.
DEPENDENT_PARAMS = {
    "storm": ("model", "aids", "cycle", "fix", "draft", "place", "lead", "shown", "follow"),
    "model": ("draft", "follow"),
    "cycle": ("fix", "draft", "follow"),
    "lines": ("shown",),
    "case": ("at", "of", "run"),
    "at": ("of",),
}


def build_desk_query(storm: Storm, model: str, cycle: pd.Timestamp) -> dict[str, str]:
    """Return the query parameters that open a forecast on the desk."""
    return {"storm": storm.id, "model": model, "cycle": format_cycle_id(cycle)}


def restore_params(page: str) -> None:
    """Restore the persistent parameters and those of `page`, which navigation clears."""
    queries, url_params = st.session_state.setdefault("queries", {}), st.query_params.to_dict()
    if st.session_state.get("page") != page:
        persistent, previous = (
            st.session_state.setdefault("persistent_params", {}),
            queries.get(page, {}),
        )
        names = ("units", "live") if "storm" in url_params else PERSISTENT_PARAMS
        requested = {name: persistent[name] for name in names if name in persistent} | url_params
        changed = (
            name
            for name in DEPENDENT_PARAMS
            if name in requested and requested[name] != previous.get(name)
        )
        dropped = {
            *PERSISTENT_PARAMS,
            *(dependent for name in changed for dependent in DEPENDENT_PARAMS[name]),
        }
        retained = {name: value for name, value in previous.items() if name not in dropped}
        queries[page], st.session_state["page"] = retained | requested, page
        persistent.update(requested)
    if url_params != queries[page]:
        st.query_params.from_dict(queries[page])


def _get_page_params() -> dict[str, str]:
    return st.session_state["queries"][st.session_state["page"]]


def has_param(name: str) -> bool:
    """Return whether parameter `name` is present, even with an empty value."""
    return name in _get_page_params()


def get_param(name: str, default: str = "") -> str:
    """Return the value of parameter `name`, or `default`."""
    return _get_page_params().get(name, default)


def set_param(name: str, value: str | None) -> None:
    """Set parameter `name`, or remove it if `value` is None."""
    query = _get_page_params()
    is_changed = query.get(name) != value
    for values in (query, st.session_state["persistent_params"]):
        if value is None:
            values.pop(name, None)
        else:
            values[name] = value
    if is_changed:
        st.query_params.from_dict(query)


def change_param(name: str, value: str | None) -> None:
    """Set parameter `name`, and clear its `DEPENDENT_PARAMS`."""
    for dependent in DEPENDENT_PARAMS.get(name, ()):
        set_param(dependent, None)
    set_param(name, value)


def bind_select(
    label: str,
    name: str,
    options: Mapping[str, str],
    default: str | None = None,
    widget: Callable = st.selectbox,
    **widget_options: Any,
) -> str:
    """Render a selector for parameter `name`, and return the selected id.

    `options` maps ids to labels. The id is written to the URL even if it is the default.
    """
    value = get_param(name) if get_param(name) in options else default or next(iter(options))
    set_param(name, value)

    def on_change(new_value: str) -> None:
        if new_value in options:  # Streamlit returns the raw label if the label has since changed
            change_param(name, new_value)

    render_control(
        widget,
        label,
        name,
        value,
        on_change,
        options=list(options),
        format_func=options.__getitem__,
        **widget_options,
    )
    return value


def bind_multiselect(
    label: str,
    name: str,
    options: Mapping[str, str],
    default: Collection[str],
    widget: Callable,
    **widget_options: Any,
) -> list[str]:
    """Render a multiple selector for parameter `name`, and return the selected ids.

    `options` maps ids to labels.
    """
    requested = get_param(name).split(",") if has_param(name) else default
    value = [key for key in requested if key in options]
    render_control(
        widget,
        label,
        name,
        value,
        lambda new_value: change_param(name, ",".join(new_value)),
        options=list(options),
        format_func=options.__getitem__,
        **widget_options,
    )
    return value


def bind_optional_select(
    label: str, name: str, options: Sequence[str], **widget_options: Any
) -> str | None:
    """Render a clearable selector for parameter `name`, whose value need not be in `options`."""
    value, none_label = get_param(name) or None, f"No {label.lower()}"
    render_control(
        st.selectbox,
        label,
        name,
        value,
        lambda new_value: change_param(name, None if new_value == none_label else new_value),
        options=list(dict.fromkeys([none_label, value, *options])) if value else list(options),
        **widget_options,
    )
    return value


def bind_toggle(label: str, name: str, default: bool = False, **widget_options: Any) -> bool:
    """Render a toggle for parameter `name`, which is in the URL only if it is not `default`."""
    value = get_param(name, "1" if default else "0") == "1"

    def on_change(enabled: bool) -> None:
        change_param(name, None if enabled == default else str(int(enabled)))

    render_control(st.toggle, label, name, value, on_change, **widget_options)
    return value


def bind_text_input(label: str, name: str, **widget_options: Any) -> str:
    """Render a text input for parameter `name`, and return its value."""
    render_control(
        st.text_input,
        label,
        name,
        get_param(name),
        lambda new_value: change_param(name, new_value or None),
        **widget_options,
    )
    return get_param(name)
