"""Authorization. Only a local user of a server without any sign-in may write anonymously."""

import time
from collections.abc import Mapping
from pathlib import Path

import streamlit as st

from engine.exceptions import EyewallError
from engine.remote.http_client import LOOPBACK_HOSTS, OfflineError
from engine.views.authorization import get_account_denial_reason, is_local_request
from engine.views.redaction import list_server_paths, redact_paths
from pages.components.resources import get_settings
from pages.components.session_cookie import list_session_tokens

SIGN_IN_REASON = "This needs a sign-in, at the top right."


def load_auth_section() -> Mapping[str, object] | None:
    """Return the `[auth]` section of Streamlit's secrets, or None if there is none.

    An unreadable secrets file gives an empty section, so that it never disables the sign-in.
    """
    try:
        return st.secrets.get("auth")
    except (OSError, UnicodeDecodeError):  # a missing file and a syntax error are both OSError
        paths = map(Path, st.get_option("secrets.files"))
        return {} if any(path.is_file() for path in paths) else None


def is_auth_required() -> bool:
    """Return whether a sign-in is configured, or else this session may be of another machine."""
    settings = get_settings()
    return (
        bool(settings.password or settings.editors)
        or load_auth_section() is not None
        or st.get_option("server.address") not in LOOPBACK_HOSTS
        or not is_local_request(st.context.headers)
    )


def has_write_access() -> bool:
    """Return whether this session may upload, remove, fetch, clear and save."""
    return get_denial_reason() is None


def get_denial_reason(needs_network: bool = False) -> str | None:
    """Return why this session may not write, or use the network if `needs_network`, or None."""
    settings = get_settings()
    if needs_network and settings.offline:
        return str(OfflineError())
    if not is_auth_required() or list_session_tokens():
        return None
    if st.user.get("is_logged_in"):
        return get_account_denial_reason(st.user, settings.editors, time.time())
    return SIGN_IN_REASON


def require_write_access() -> None:
    """Raise `EyewallError` if this session is read-only."""
    if reason := get_denial_reason():
        raise EyewallError(reason)


def redact_for_viewer(text: str) -> str:
    """Return `text`, without the server's paths unless this session has write access."""
    if not ("/" in text or "\\" in text) or has_write_access():
        return text
    return redact_paths(text, list_server_paths(get_settings()))


def render_protected_button(
    label: str, needs_network: bool = False, **button_options: object
) -> bool:
    """Render a button that is disabled without write access. Return whether it was pressed."""
    reason = get_denial_reason(needs_network)
    options: dict = button_options | {"disabled": bool(reason)}
    if reason:
        options["help"] = reason
    return st.button(label, **options) and not reason
