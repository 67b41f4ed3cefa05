"""Widgets whose value the server can also change.

Every request carries the values that all widgets had when it was sent, so on a slow connection a
stale value looks like a new selection. A widget's value is therefore never assigned: to show
another value, the widget is replaced by one with a new key.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

import streamlit as st

# The parameter that takes a widget's initial value, where it is not "value".
_INITIAL_VALUE_PARAMETER: dict[Callable, str] = dict.fromkeys(
    [st.pills, st.segmented_control, st.multiselect], "default"
)


@dataclass
class _WidgetState:
    key: str
    value: Any


def render_control(
    widget: Callable,
    label: str,
    name: str,
    value: Any,
    on_change: Callable[[Any], None],
    **options: Any,
) -> str:
    """Render `widget` with `value`, and return its key. `on_change` receives each new value."""
    state_key = f"control-{st.session_state['page']}-{name}"
    state = st.session_state.get(state_key)
    if not state or state.value != value:
        state = st.session_state[state_key] = _WidgetState(f"{name}-{uuid4().hex}", value)

    def handle_change() -> None:
        if (new_value := st.session_state[state.key]) != state.value:
            state.value = new_value
            on_change(new_value)

    if widget is st.selectbox:
        options["index"] = None if value is None else options["options"].index(value)
    else:
        options[_INITIAL_VALUE_PARAMETER.get(widget, "value")] = value
    widget(label, key=state.key, on_change=handle_change, **options)
    return state.key
