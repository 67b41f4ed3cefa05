"""The form that adds, edits and removes a saved site."""

from collections.abc import Callable, Sequence
from functools import partial

import streamlit as st

from engine.core.units import WIND_THRESHOLDS_KT
from engine.exceptions import EyewallError
from engine.geography.gazetteer import find_place
from engine.geography.sites import MAX_NAME_LENGTH, Site
from engine.geography.towns import Place
from engine.products.formatting.units import Units
from engine.storage.sites import SiteStore
from engine.views.sites import parse_site, resolve_place
from pages.components import access
from pages.components.shell import escape_markdown

# Keys in the session state. All but the first two are also the keys of widgets.
EDITED_KEY, RESULT_KEY = "site_edited", "site_result"
SELECTOR_KEY, NAME_KEY, LOCATION_KEY = "site_selector", "site_name", "site_location"
THRESHOLD_KEY, LIMIT_KEY = "site_threshold_kt", "site_limit_percent"
MIN_LIMIT_PERCENT = 0.1


def select_site(site: Site | None) -> None:
    """Fill the form with `site`, or with the defaults of a new site if it is None."""
    values = site or Site("")
    st.session_state.update(
        {
            EDITED_KEY: site,
            NAME_KEY: values.name,
            LOCATION_KEY: "{},{}".format(*resolve_place(site)[1:3]) if site else "",
            THRESHOLD_KEY: values.threshold_kt,
            LIMIT_KEY: max(round(100 * values.alert_probability, 6), MIN_LIMIT_PERCENT),
        }
    )


def set_location(location: str) -> None:
    """Put `location`, a town or "LAT,LON", in the form."""
    st.session_state[LOCATION_KEY] = location


def render_site_form(store: SiteStore, saved_sites: Sequence[Site], units: Units) -> Place | None:
    """Render the form, and return the place that its location resolves to, if any."""
    if NAME_KEY not in st.session_state:  # Streamlit drops a widget's state on another page
        select_site(None)
    edited_site = st.session_state[EDITED_KEY]
    _render_selector(saved_sites, edited_site, units)
    st.text_input(
        "Name", key=NAME_KEY, max_chars=MAX_NAME_LENGTH, placeholder="The town's, if blank"
    )
    location = st.text_input(
        "Town or position",
        key=LOCATION_KEY,
        placeholder="Fort Myers, or 26.6,-81.9, or click the map",
    )
    with st.container(horizontal=True):
        st.selectbox(
            "Wind", WIND_THRESHOLDS_KT, format_func=units.format_threshold, key=THRESHOLD_KEY
        )
        st.number_input(
            "Alert at a probability of (%)",
            MIN_LIMIT_PERCENT,
            100.0,
            step=5.0,
            format="%g",
            key=LIMIT_KEY,
        )
    with st.container(horizontal=True):
        access.render_protected_button(
            "Save changes" if edited_site else "Add site",
            type="primary",
            on_click=partial(_run_action, _save_site, store),
        )
        if edited_site:
            access.render_protected_button(
                "Remove site", on_click=partial(_run_action, _remove_site, store)
            )
    if result := st.session_state.pop(RESULT_KEY, None):
        is_successful, message = result
        (st.success if is_successful else st.error)(escape_markdown(message))
    try:
        return find_place(location) if location.strip() else None
    except EyewallError as error:
        if not result:
            st.caption(escape_markdown(error))
        return None


def _render_selector(saved_sites: Sequence[Site], edited_site: Site | None, units: Units) -> None:
    sites_by_title = {
        f"{site.name} · {units.format_threshold(site.threshold_kt)}": site for site in saved_sites
    }
    st.session_state[SELECTOR_KEY] = next(
        (title for title, site in sites_by_title.items() if site == edited_site), None
    )
    st.selectbox(
        "Site to edit",
        sorted(sites_by_title),
        index=None,
        key=SELECTOR_KEY,
        placeholder="A new site",
        disabled=not saved_sites,
        on_change=lambda: select_site(sites_by_title.get(st.session_state[SELECTOR_KEY])),
    )


def _run_action(action: Callable[[SiteStore], str], store: SiteStore) -> None:
    """Run `action` if this session may still write, and store its message or its error."""
    try:
        access.require_write_access()
        st.session_state[RESULT_KEY] = True, action(store)
    except EyewallError as error:
        st.session_state[RESULT_KEY] = False, str(error)


def _save_site(store: SiteStore) -> str:
    state = st.session_state
    site = parse_site(
        state[NAME_KEY], state[LOCATION_KEY], state[THRESHOLD_KEY], round(state[LIMIT_KEY] / 100, 8)
    )
    store.save_site(site, state[EDITED_KEY])
    select_site(None)
    return f"Saved {site.name}."


def _remove_site(store: SiteStore) -> str:
    store.remove_site(site := st.session_state[EDITED_KEY])
    select_site(site)
    st.session_state[EDITED_KEY] = None
    return f"Removed {site.name}. Press Add site to restore it."
