"""Eyewall's dashboard: navigation only. Run it with `streamlit run app.py` or `eyewall serve`."""

import streamlit as st

from engine.utils.paths import ASSETS
from pages.components.browser import sync_browser_state
from pages.components.routes import build_routes
from pages.components.session_cookie import build_session_route
from pages.components.shell import display_errors, is_dark_theme, wait_for_initial_scan
from pages.components.startup import initialize_server

PAGES = {
    "desk": ("Forecast desk", "cyclone"),
    "guidance": ("Guidance", "stacked_line_chart"),
    "edit": ("My forecast", "edit"),
    "storms": ("Storms", "public"),
    "sites": ("Sites", "location_on"),
    "inside": ("Inside the model", "center_focus_strong"),
    "cases": ("Case studies", "menu_book"),
    "verification": ("Verification", "fact_check"),
    "briefing": ("Briefing", "tv"),
    "data": ("Data", "database"),
}


def main() -> None:
    """Render the navigation and the selected page."""
    st.set_page_config(page_title="Eyewall", page_icon=ASSETS / "logo.svg", layout="wide")
    st.logo(ASSETS / "logo.svg", size="large")
    st.html(ASSETS / "theme.css")
    pages = [
        st.Page(f"pages/{name}.py", title=title, icon=f":material/{icon}:")
        for name, (title, icon) in PAGES.items()
    ]
    page = st.navigation(pages, position="top")
    sync_browser_state(is_dark_theme())
    with display_errors():
        wait_for_initial_scan()
        # Imported here, so that the navigation appears before pandas and the engine have loaded.
        from pages.components import account, auto_refresh, live_status, query_params

        query_params.restore_params(page.url_path)
        account.render_account_menu()
        live_status.apply_live_param()
        auto_refresh.enable_auto_refresh()
        live_status.render_server_stale_notice()
        page.run()


app = st.App(main, lifespan=initialize_server, routes=[*build_routes(), build_session_route()])
