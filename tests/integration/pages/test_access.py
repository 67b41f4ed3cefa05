"""Who may write, how they sign in, and what viewers see of the server."""

import time

import pytest
import streamlit as st
from starlette.applications import Starlette
from starlette.testclient import TestClient

from engine.views.password_sessions import MAX_FAILURES_PER_CLIENT
from pages.components.session_cookie import TOKEN_HEADER, build_session_route

PASSWORD = "eye of it"
EDITOR = "kim@example.org"
PROVIDER = {"client_id": "eyewall", "client_secret": "secret", "server_metadata_url": "unused"}
AUTH = {"redirect_uri": "http://localhost:8501/oauth2callback", "cookie_secret": "s" * 32}
OIDC_SECRETS = {"auth": AUTH | PROVIDER}
PROXY_HEADERS = {"Host": "localhost:8501", "X-Forwarded-For": "192.0.2.1"}


def make_user(**overrides):
    claims = {"email": EDITOR, "email_verified": True, "exp": time.time() + 3600}
    return {"is_logged_in": True} | claims | overrides


def can_write(page):
    return not page.get_widget("Clear the cache").disabled


def sign_in(page, password=PASSWORD):
    page.set_value("Password", password)
    page.click_button("Sign in")


def post_token(token, **headers):
    client = TestClient(Starlette(routes=[build_session_route()]))
    return client.post("/session", headers={TOKEN_HEADER: token} | headers)


def get_token(page):
    return page.get_component_data("session-script")["token"]


@pytest.fixture
def open_page(start_dashboard):
    return start_dashboard()


@pytest.fixture
def password(monkeypatch):
    monkeypatch.setenv("EYEWALL_PASSWORD", PASSWORD)


@pytest.fixture
def editors(monkeypatch):
    monkeypatch.setenv("EYEWALL_EDITORS", EDITOR)


def test_local_user_needs_no_sign_in(open_page):
    page = open_page("/data")
    assert can_write(page)
    assert "sign in" not in page.text.lower()


@pytest.mark.parametrize("headers", [PROXY_HEADERS, {"Host": "eyewall.example.org"}], ids=str)
def test_proxied_or_foreign_request_is_read_only(open_page, headers):
    page = open_page("/data", headers=headers)
    assert not can_write(page)
    assert "Nobody can sign in until the server has EYEWALL_PASSWORD" in page.text


def test_oidc_applies_on_loopback(open_page):
    assert not can_write(open_page("/data", secrets=OIDC_SECRETS))


def test_editors_without_a_provider_disable_anonymous_writes(editors, open_page):
    assert not can_write(open_page("/data"))


def test_malformed_secrets_file_disables_anonymous_writes(open_page, tmp_path, monkeypatch):
    (secrets_file := tmp_path / "secrets.toml").write_text("[auth\n")
    options, get_option = {"secrets.files": [str(secrets_file)]}, st.get_option
    for module in (st, st.config):
        monkeypatch.setattr(module, "get_option", lambda name: options.get(name, get_option(name)))
    page = open_page("/data")
    assert not can_write(page)
    assert "secrets.toml cannot be read" in page.text


def test_oidc_without_editors_lets_nobody_write(open_page):
    page = open_page("/data", secrets=OIDC_SECRETS, user=make_user())
    assert not can_write(page)
    assert "the server has no EYEWALL_EDITORS" in page.text


def test_open_session_loses_access_when_its_token_expires(editors, open_page):
    page = open_page("/data", secrets=OIDC_SECRETS, user=make_user(), headers=PROXY_HEADERS)
    assert can_write(page)
    page.app.user = make_user(exp=time.time() - 1)
    page.click_button("Clear the cache")
    assert not page.app.get("dialog")
    assert "Your sign-in has expired" in page.text
    assert page.find_widgets("Sign in with your account")


def test_each_named_provider_has_a_button(open_page):
    page = open_page("/data", secrets={"auth": AUTH | {"google": PROVIDER, "okta": PROVIDER}})
    labels = [button.label for button in page.app.button if "Sign in" in button.label]
    assert labels == ["Sign in with Google", "Sign in with Okta"]


def test_password_sign_in_is_offered_on_other_pages(password, open_page):
    page = open_page("/storms")
    sign_in(page)
    assert page.find_widgets("Sign out")
    page.navigate_to("data")
    assert can_write(page)


def test_password_sign_in_survives_a_reload(password, open_page):
    sign_in(page := open_page("/data"))
    cookies = dict(post_token(get_token(page)).cookies)
    assert can_write(open_page("/data", cookies=cookies))


def test_sign_out_revokes_the_cookie(password, open_page):
    sign_in(page := open_page("/data"))
    cookies = dict(post_token(get_token(page)).cookies)
    reloaded_page = open_page("/data", cookies=cookies)
    reloaded_page.click_button("Sign out")
    page.run_script()
    assert (can_write(page), can_write(reloaded_page)) == (False, False)


def test_cookie_is_restricted(password, open_page):
    sign_in(page := open_page("/data"))
    response = post_token(get_token(page), Origin="https://eyewall.example.org")
    assert {"HttpOnly", "SameSite=strict", "Secure"} <= set(
        response.headers["set-cookie"].split("; ")
    )


def test_unknown_token_gets_no_cookie(password, open_page):
    response = post_token(PASSWORD)
    assert (response.status_code, dict(response.cookies)) == (403, {})


def test_rate_limit_outlasts_a_new_session_with_a_cleared_cache(password, open_page):
    page = open_page("/data")
    for _ in range(MAX_FAILURES_PER_CLIENT):
        sign_in(page, "guess")
    st.cache_resource.clear()
    sign_in(page := open_page("/data"))
    assert "Too many wrong passwords" in page.text
    assert not can_write(page)


@pytest.fixture
def open_page_with_bad_files(start_dashboard, tmp_path, monkeypatch):
    (directory := tmp_path / "duty office" / "runs").mkdir(parents=True)
    (directory / "damaged.nc").write_bytes(b"CDF\x01 truncated")
    monkeypatch.setenv("EYEWALL_SITES", str(tmp_path / "duty office" / "missing.csv"))
    return start_dashboard(directory)


@pytest.mark.parametrize(
    ("url", "file_name"), [("/data", "damaged.nc"), ("/storms?show=now", "missing.csv")]
)
def test_viewer_sees_no_server_path(open_page_with_bad_files, tmp_path, url, file_name):
    content = open_page_with_bad_files(url, headers=PROXY_HEADERS).serialized_content
    assert file_name in content
    assert tmp_path.name not in content
    assert "duty office" not in content


def test_editor_sees_server_paths(open_page_with_bad_files, tmp_path):
    assert str(tmp_path / "duty office" / "runs") in open_page_with_bad_files("/data").text
