"""Which requests are local, and which OIDC accounts may write."""

import pytest

from engine.views.authorization import (
    get_account_denial_reason,
    is_local_request,
    list_oidc_providers,
)

NOW_S = 1_000_000
EDITORS = {"kim@example.org"}
CLAIMS = {"email": "Kim@Example.org", "email_verified": True, "exp": NOW_S + 1}


@pytest.mark.parametrize("host", ["localhost:8501", "LOCALHOST", "127.0.0.1:80", "[::1]:8501"])
def test_direct_loopback_request_is_local(host):
    assert is_local_request({"Host": host, "Origin": f"http://{host}"})


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "eyewall.example.org"},
        {"Host": "localhost.example.org:8501"},
        {"Host": "[::1"},
        {"Host": ""},
        {"Origin": "https://eyewall.example.org"},
        {"Origin": "null"},
        {"X-Forwarded-For": "127.0.0.1"},
        {"x-forwarded-proto": "https"},
        {"X-Real-Ip": "192.0.2.1"},
        {"Forwarded": "for=192.0.2.1"},
        {"Via": "1.1 proxy"},
    ],
    ids=str,
)
def test_proxied_or_foreign_request_is_not_local(headers):
    assert not is_local_request({"Host": "localhost:8501"} | headers)


def test_request_without_headers_is_not_local():
    assert not is_local_request({})


@pytest.mark.parametrize(
    "claims",
    [
        CLAIMS,
        CLAIMS | {"email_verified": "true"},
        {"email": "kim@example.org", "xms_edov": True, "exp": NOW_S + 1},
    ],
)
def test_listed_verified_account_may_write(claims):
    assert get_account_denial_reason(claims, EDITORS, NOW_S) is None


@pytest.mark.parametrize(
    ("overrides", "expected_reason"),
    [
        ({"exp": NOW_S}, "expired"),
        ({"exp": None}, "expired"),
        ({"email_verified": False}, "not verified"),
        ({"email_verified": "false"}, "not verified"),
        ({"email_verified": None}, "not verified"),
        ({"email": "lee@example.org"}, "not in EYEWALL_EDITORS"),
        ({"email": "\N{KELVIN SIGN}im@example.org"}, "not in EYEWALL_EDITORS"),
        ({"email": None}, "not in EYEWALL_EDITORS"),
    ],
)
def test_account_with_a_bad_claim_may_only_view(overrides, expected_reason):
    claims = {name: value for name, value in (CLAIMS | overrides).items() if value is not None}
    assert expected_reason in get_account_denial_reason(claims, EDITORS, NOW_S)


def test_no_account_may_write_without_editors():
    assert "no EYEWALL_EDITORS" in get_account_denial_reason(CLAIMS, (), NOW_S)


def test_providers_are_the_sections_with_a_client_id():
    section = {
        "client_id": "a",
        "client_kwargs": {"prompt": "login"},
        "google": {"client_id": "b"},
    }
    assert list_oidc_providers(section) == ["default", "google"]
