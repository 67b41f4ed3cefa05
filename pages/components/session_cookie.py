"""Keep a password session in an HttpOnly cookie, so that it survives a reload.

A page cannot set a cookie, since it is sent over a WebSocket. `assets/session.js` therefore posts
the token to a route, whose response sets it.
"""

from functools import cache
from typing import TYPE_CHECKING

import streamlit as st
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from engine.views.password_sessions import SESSION_LIFETIME_S, PasswordAuthenticator
from pages.components.browser import mount_component
from pages.components.resources import get_settings

if TYPE_CHECKING:
    from engine.config import Settings

TOKEN_KEY = "session_token"  # in the session state
TOKEN_HEADER = "X-Eyewall-Session"  # a custom header, which a page of another origin cannot send


# Not `st.cache_resource`: any connected client can clear that cache, and so reset the rate limit.
@cache
def _create_authenticator(settings: Settings) -> PasswordAuthenticator:
    return PasswordAuthenticator(settings.password)


def get_authenticator() -> PasswordAuthenticator:
    """Return the authenticator that all sessions of this server share."""
    return _create_authenticator(get_settings())


def _get_cookie_name() -> str:
    """Return a name that includes the port, since all servers of one host share their cookies."""
    return f"eyewall_session_{st.get_option('server.port')}"


def _get_base_path() -> str:
    return f"/{st.get_option('server.baseUrlPath').strip('/')}"


def list_session_tokens() -> list[str]:
    """Return the valid tokens among this tab's own and that of its cookie."""
    tokens = (st.session_state.get(TOKEN_KEY), st.context.cookies.get(_get_cookie_name()))
    return [token for token in tokens if token and get_authenticator().is_valid_session(token)]


def store_session_cookie() -> None:
    """Make the browser store the token of a sign-in that was made in this tab."""
    if token := st.session_state.get(TOKEN_KEY):
        data = {"header": TOKEN_HEADER, "token": token}
        mount_component("session", "<span></span>", "session-script", data, {})


def build_session_route() -> Route:
    """Return the route that exchanges a valid token for its cookie."""
    return Route(f"{_get_base_path().rstrip('/')}/session", _set_cookie, methods=["POST"])


def _set_cookie(request: Request) -> Response:
    token = request.headers.get(TOKEN_HEADER, "")
    if not get_authenticator().is_valid_session(token):
        return Response(status_code=403)
    response = Response(status_code=204)
    response.set_cookie(
        _get_cookie_name(),
        token,
        max_age=SESSION_LIFETIME_S,
        path=_get_base_path(),
        secure=request.headers.get("Origin", "").startswith("https:"),
        httponly=True,
        samesite="strict",
    )
    return response
