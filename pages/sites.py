"""The sites page: the standing alerts, a map and a list of the sites, and a form to edit them."""

import streamlit as st

from engine.monitoring.notifiers import send_test_alert
from engine.monitoring.site_tables import load_dashboard_table, load_saved_table
from engine.plotting.backends.plotly_map import build_map_figure, parse_clicked_point
from engine.plotting.sites_map import build_sites_scene
from engine.storage.sites import SiteStore
from engine.utils.hashing import compute_digest
from engine.views.sites import build_site_list, list_alerted_indices, resolve_place
from pages.components import access, display, live_status, site_form, unit_selector
from pages.components.chart import render_chart
from pages.components.resources import get_settings
from pages.components.shell import display_errors, escape_markdown
from pages.components.sites import render_active_alerts

MAP_HEIGHT_PX = 440

settings = get_settings()
sites, saved_sites = load_dashboard_table(settings).sites, load_saved_table(settings).sites
site_keys = [site.key for site in sites]


def on_map_click(point: dict) -> None:
    """Edit the saved site that was clicked, or else put the clicked position in the form."""
    if site := next((site for site in saved_sites if site.key == point.get("link")), None):
        site_form.select_site(site)
    else:
        site_form.set_location("{:.2f},{:.2f}".format(*parse_clicked_point(point)))


def render_test_results() -> None:
    """Send a test alert to every destination, and display each one's outcome."""
    with display_errors():
        with st.spinner("Sending"):
            results = send_test_alert(settings)
        for destination, error in results:
            if error:
                st.error(escape_markdown(f"{destination}: {error}"))
            else:
                st.success(escape_markdown(f"{destination}: the test alert was delivered."))


with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
    units = unit_selector.select_units()
    is_test_requested = access.render_protected_button("Send a test alert", icon=":material/send:")
    is_live = live_status.render_live_toggle()
with st.container(gap="xxsmall"):
    if is_test_requested:
        render_test_results()
    if saved_sites and not is_live:
        st.warning("Live is off, so the sites added on this page raise no alerts.")
    alerts = render_active_alerts()

left, right = st.columns([7, 3])
with right:
    selected_place = site_form.render_site_form(
        SiteStore(settings.data_directory), saved_sites, units
    )
with left:
    places = list(map(resolve_place, sites))
    scene = build_sites_scene(
        places,
        site_keys,
        list_alerted_indices(sites, alerts),
        selected_place,
        display.get_palette(),
    )
    # The viewer's pan and zoom are kept until the set of sites changes.
    figure = build_map_figure(scene, view_key=compute_digest(site_keys))
    render_chart(figure, "map", MAP_HEIGHT_PX, on_click=on_map_click)
if sites:
    display.render_table(build_site_list(sites, set(saved_sites), units), max_visible_rows=12)
else:
    st.caption("There are no sites yet. Add one here, or start with `eyewall serve --sites FILE`.")
display.render_footer([])
