"""Sign in with a browser: with a password, and at an OIDC provider on loopback."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import find_free_port, serve_dashboard, wait_until_idle
from tests.support.oidc_provider import OidcProvider

pytestmark = [pytest.mark.browser, pytest.mark.slow]

PASSWORD = "eye of it"
EDITOR_CLAIMS = {"email": "kim@example.org", "email_verified": True}
SECRETS = """
[auth]
redirect_uri = "http://localhost:{port}/oauth2callback"
cookie_secret = "a test value of at least thirty-two bytes"

[auth.google]
client_id = "eyewall"
client_secret = "unchecked"
server_metadata_url = "{provider_url}/.well-known/openid-configuration"
"""


def open_account_menu(page, label):
    page.locator(".st-key-account").get_by_role("button", name=label).click()
    return page.get_by_test_id("stPopoverBody")


def locate_clear_button(page):
    return page.get_by_role("button", name="Clear the cache").first


@pytest.fixture(scope="module")
def provider():
    with OidcProvider() as server:
        yield server


@pytest.fixture(scope="module")
def oidc_server_url(provider, tmp_path_factory):
    directory, port = tmp_path_factory.mktemp("oidc"), find_free_port()
    (secrets_file := directory / ".streamlit" / "secrets.toml").parent.mkdir()
    secrets_file.write_text(SECRETS.format(port=port, provider_url=provider.url))
    environment = {"HOME": str(directory), "EYEWALL_EDITORS": EDITOR_CLAIMS["email"]}
    with serve_dashboard(directory, environment=environment, port=port) as url:
        yield url


@pytest.fixture
def sign_in_with_oidc(provider, oidc_server_url, browser_context, open_page):
    """Return a function that signs in with `claims`, expects `role`, and returns the Data page."""

    def sign_in(claims, role):
        browser_context.clear_cookies()
        provider.claims = claims
        page = open_page(f"{oidc_server_url}/data")
        expect(locate_clear_button(page)).to_be_disabled()
        open_account_menu(page, "Sign in").get_by_role("button", name="with Google").click()
        expect(page.locator(".st-key-account")).to_contain_text(role)
        page.goto(f"{oidc_server_url}/data")
        return page

    return sign_in


def test_oidc_editor_may_write_until_sign_out(sign_in_with_oidc):
    page = sign_in_with_oidc(EDITOR_CLAIMS, "Editor")
    expect(locate_clear_button(page)).to_be_enabled()
    open_account_menu(page, "Editor").get_by_role("button", name="Sign out").click()
    expect(page.locator(".st-key-account")).to_contain_text("Sign in")


def test_oidc_account_without_a_verified_address_may_only_view(sign_in_with_oidc):
    page = sign_in_with_oidc({"email": EDITOR_CLAIMS["email"]}, "Viewer")
    expect(locate_clear_button(page)).to_be_disabled()


def test_password_sign_in_lasts_until_sign_out(open_page, tmp_path):
    with serve_dashboard(tmp_path, environment={"EYEWALL_PASSWORD": PASSWORD}) as url:
        page = open_page(f"{url}/data")
        menu = open_account_menu(page, "Sign in")
        menu.get_by_role("textbox", name="Password").fill(PASSWORD)
        with page.expect_response(f"{url}/session"):
            menu.get_by_role("button", name="Sign in").click()
        page.reload()
        expect(locate_clear_button(page)).to_be_enabled()
        wait_until_idle(page)
        open_account_menu(page, "Editor").get_by_role("button", name="Sign out").click()
        expect(locate_clear_button(page)).to_be_disabled()
        page.reload()
        expect(locate_clear_button(page)).to_be_disabled()
