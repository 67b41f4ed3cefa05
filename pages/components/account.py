"""The account menu in every page's header: sign in with a password or OIDC, and sign out."""

import logging
import time

import streamlit as st
from streamlit.errors import StreamlitAuthError

from engine.exceptions import EyewallError
from engine.views.authorization import DEFAULT_PROVIDER, is_token_expired, list_oidc_providers
from pages.components import access, session_cookie
from pages.components.resources import get_settings
from pages.components.shell import escape_markdown

PASSWORD_KEY, ERROR_KEY = "sign_in_password", "sign_in_error"  # in the session state

logger = logging.getLogger("eyewall")


def render_account_menu() -> None:
    """Render the menu, if this session needs authentication to write."""
    if not access.is_auth_required():
        return
    has_account = bool(st.user.get("is_logged_in")) and not is_token_expired(st.user, time.time())
    is_editor = access.has_write_access()
    label = "Editor" if is_editor else "Viewer" if has_account else "Sign in"
    with st.container(key="account", width="content", gap=None):
        with st.popover(label, icon=":material/account_circle:", type="tertiary"):
            if has_account:
                st.caption(escape_markdown(st.user.get("email", "")))
            if not is_editor:
                _render_sign_in(has_account)
            if is_editor or has_account:
                st.button("Sign out", on_click=_sign_out, icon=":material/logout:")
        session_cookie.store_session_cookie()


def _render_sign_in(has_account: bool) -> None:
    auth_section, password = access.load_auth_section(), get_settings().password
    providers = list_oidc_providers(auth_section or {})
    if st.user.get("is_logged_in"):
        st.write(escape_markdown(access.get_denial_reason()))
    if auth_section is not None and not providers:
        st.write("The server's secrets.toml cannot be read, or its `[auth]` has no `client_id`.")
    elif not (providers or password):
        st.write("Nobody can sign in until the server has EYEWALL_PASSWORD, or OIDC.")
    if not has_account:
        for provider in providers:
            _render_provider_button(provider)
    if password:
        _render_password_form()


def _render_provider_button(provider: str) -> None:
    title = "your account" if provider == DEFAULT_PROVIDER else provider.title()
    if st.button(escape_markdown(f"Sign in with {title}"), width="stretch"):
        try:
            st.login(provider)
        except StreamlitAuthError as error:
            logger.exception("The OIDC provider %r is misconfigured.", provider)
            st.error(escape_markdown(error))


def _render_password_form() -> None:
    with st.form("sign-in", clear_on_submit=True, border=False):
        st.text_input(
            "Password", type="password", key=PASSWORD_KEY, autocomplete="current-password"
        )
        st.form_submit_button("Sign in", on_click=_submit_password, type="primary", width="stretch")
    if message := st.session_state.pop(ERROR_KEY, None):
        st.error(escape_markdown(message))


def _submit_password() -> None:
    try:
        token = session_cookie.get_authenticator().create_session(
            st.session_state[PASSWORD_KEY], st.context.ip_address or "loopback"
        )
    except EyewallError as error:
        st.session_state[ERROR_KEY] = str(error)
    else:
        st.session_state[session_cookie.TOKEN_KEY] = token


def _sign_out() -> None:
    for token in session_cookie.list_session_tokens():
        session_cookie.get_authenticator().revoke_session(token)
    st.session_state.pop(session_cookie.TOKEN_KEY, None)
    if st.user.get("is_logged_in"):
        st.logout()
