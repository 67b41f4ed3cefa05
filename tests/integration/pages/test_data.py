"""The Data page: uploads, authentication and the download cache."""

import re

import pytest
import streamlit as st

from tests.support.command import run_cli

PASSWORD = "eye of it"


def make_fix_file(wind_kt):
    text = f"name,time,lat,Lon (°E),wind_kt\nNewcomer,2024-06-01 00:00,12,65,{wind_kt}\n"
    return "duty.csv", text.encode()


def upload_files(page, *files):
    (uploader,) = page.app.file_uploader
    uploader.set_value([(name, content, "text/plain") for name, content in files])
    page.click_button("Add")


@pytest.fixture
def open_page(start_dashboard):
    return start_dashboard()


@pytest.fixture
def open_protected_page(replica, start_dashboard, monkeypatch):
    monkeypatch.setenv("EYEWALL_PASSWORD", PASSWORD)
    return start_dashboard()


def sign_in(page, password):
    page.set_value("Password", password)
    page.click_button("Sign in")


def test_each_uploaded_file_gets_a_result(open_page):
    page = open_page("/data")
    upload_files(page, make_fix_file(58), ("junk.txt", b"hello"))
    assert "junk.txt is not ATCF" in page.text
    assert re.search("duty.csv: Newcomer.* up to 58 kt", page.text)


def test_upload_replaces_an_earlier_file_of_that_name(open_page):
    page = open_page("/data")
    upload_files(page, make_fix_file(58))
    upload_files(page, make_fix_file(85))
    assert "It replaces the earlier duty.csv" in page.text
    desk = open_page("/?storm=Newcomer")
    assert desk.get_tile("Now").value == "85 kt"
    assert "fixes: duty.csv" in desk.source_line


def test_replaced_upload_can_be_restored(open_page):
    page = open_page("/data")
    upload_files(page, make_fix_file(58))
    upload_files(page, make_fix_file(85))
    page.click_button("Remove")
    assert "There are none." in page.text
    assert "Removed or replaced: 2" in page.text
    page.click_button("Put back", index=-1)
    assert "up to 58 kt" in page.text


def test_anonymous_viewer_is_read_only(open_protected_page, replica):
    page = open_protected_page("/storms?live=1&name=Katrina")
    assert "This needs a sign-in" in page.text
    page.navigate_to("data")
    for label in ("Clear the cache", "Check every source", "Get active storms"):
        assert page.get_widget(label).disabled
    assert not page.app.file_uploader
    assert not replica.requests


@pytest.mark.parametrize(
    ("address", "is_writable"), [("localhost", True), ("0.0.0.0", False), (None, False)]
)
def test_without_a_password_only_a_localhost_server_is_writable(
    open_page, monkeypatch, address, is_writable
):
    options, get_option = {"server.address": address}, st.get_option
    monkeypatch.setattr(st, "get_option", lambda name: options.get(name, get_option(name)))
    page = open_page("/data")
    assert bool(page.app.file_uploader) == is_writable
    assert page.get_widget("Clear the cache").disabled != is_writable


def test_wrong_password_is_rejected(open_protected_page, replica):
    page = open_protected_page("/data?live=1")
    sign_in(page, "guess")
    assert "That is not the password" in page.text
    assert not replica.requests


def test_password_authenticates_one_session(open_protected_page):
    page = open_protected_page("/data")
    sign_in(page, "guess")
    sign_in(page, PASSWORD)
    assert "Add files" in page.text
    assert not page.get_widget("Clear the cache").disabled
    assert "You may view" in open_protected_page("/data").text


def get_cache_size_bytes(home):
    return sum(path.stat().st_size for path in (home / "cache").rglob("*") if path.is_file())


@pytest.fixture
def cached_cycle(replica, monkeypatch):
    """Download an IFS run, save its forecasts, go offline, and return the run's cycle."""
    cycle, _ = replica.publish_live()
    assert run_cli("forecast", "--active", "--hours", 24).code == 0
    monkeypatch.setenv("EYEWALL_OFFLINE", "1")
    return cycle


def test_clearing_the_cache_needs_confirmation(cached_cycle, open_page, home):
    page = open_page("/data")
    for answer, is_cached in (("Keep it", True), ("Clear it", False)):
        page.click_button("Clear the cache")
        (dialog,) = page.app.get("dialog")
        assert "1 of" in dialog.markdown[0].value
        page.click_button(answer)
        assert not page.app.get("dialog")
        assert (get_cache_size_bytes(home) > 1e6) == is_cached


def test_desk_uses_the_saved_forecast_after_the_cache_is_cleared(cached_cycle, open_page):
    expected_source = f"IFS · cycle {cached_cycle:%Y-%m-%d %H}Z"
    desk = open_page("/?storm=Kiko&model=IFS")
    assert expected_source in desk.source_line
    page = open_page("/data")
    page.click_button("Clear the cache")
    page.click_button("Clear it")
    desk = open_page(desk.url)
    assert expected_source in desk.source_line
    selector = desk.get_widget("Model")
    assert "saved" in selector.options[selector.index]
