"""The rules that decide which requests and OIDC accounts may write."""

from collections.abc import Collection, Mapping
from urllib.parse import urlsplit

from engine.remote.http_client import LOOPBACK_HOSTS

# Lower-case prefixes of the headers that proxies and tunnels add to a request.
PROXY_HEADER_PREFIXES = (
    "forwarded",
    "via",
    "x-forwarded-",
    "x-original-",
    "x-real-ip",
    "x-client-ip",
    "true-client-ip",
    "cf-",
    "tailscale-",
)
DEFAULT_PROVIDER = "default"  # Streamlit's name for a provider that is configured in `[auth]`


def is_local_request(headers: Mapping[str, str]) -> bool:
    """Return whether `headers` are those of a browser that connected directly to loopback.

    A request without `Host` is not local: a disconnected session has no headers at all.
    """
    values = {name.lower(): value for name, value in headers.items()}
    if any(name.startswith(PROXY_HEADER_PREFIXES) for name in values):
        return False
    host_url = f"//{values.get('host', '')}"
    return _is_loopback_url(host_url) and _is_loopback_url(values.get("origin", host_url))


def _is_loopback_url(url: str) -> bool:
    try:
        return urlsplit(url).hostname in LOOPBACK_HOSTS
    except ValueError:  # a malformed IPv6 literal
        return False


def list_oidc_providers(auth_section: Mapping[str, object]) -> list[str]:
    """Return the names of the providers in the `[auth]` section of Streamlit's secrets."""
    sections = {DEFAULT_PROVIDER: auth_section, **auth_section}
    return [
        name
        for name, section in sections.items()
        if isinstance(section, Mapping) and "client_id" in section
    ]


def is_token_expired(claims: Mapping[str, object], now_s: float) -> bool:
    """Return whether the ID token's `exp` claim is missing, or not after the Unix time `now_s`."""
    expiry_s = claims.get("exp")
    return not isinstance(expiry_s, int | float) or expiry_s <= now_s


def get_account_denial_reason(
    claims: Mapping[str, object], editors: Collection[str], now_s: float
) -> str | None:
    """Return why the account with the ID token `claims` may not write at `now_s`, or None."""
    if is_token_expired(claims, now_s):
        return "Your sign-in has expired. Sign in again, at the top right."
    if not editors:
        return "Your account may only view: the server has no EYEWALL_EDITORS."
    # Some providers send the claim as a string. Microsoft Entra ID names it `xms_edov`.
    if claims.get("email_verified", claims.get("xms_edov")) not in (True, "true"):
        return "Your account may only view: its provider has not verified its email address."
    email = str(claims.get("email", ""))
    # Lower-casing maps some non-ASCII letters, such as the Kelvin sign, to ASCII ones.
    if (email.lower() if email.isascii() else email) not in editors:
        return "Your account may only view: its email address is not in EYEWALL_EDITORS."
    return None
