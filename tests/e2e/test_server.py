"""The server process: its launch, its restart, and data directories that change under it."""

import re
import sys

import pandas as pd
import psutil
import pytest
from playwright.sync_api import expect

from engine.core.units import KNOT_MS, get_utc_now
from engine.utils.paths import ROOT
from tests.support import grib
from tests.support.browser import find_free_port, locate_tile, serve_dashboard, wait_until_idle
from tests.support.fault_injection import FaultInjectingDirectory, find_server_process
from tests.support.guidance import write_gulf_guidance
from tests.support.storms import format_best_deck, make_run, make_straight_storm, write_file

pytestmark = pytest.mark.browser


def build_streamlit_command(port):
    options = [f"--server.port={port}", "--server.headless=true"]
    return [sys.executable, "-m", "streamlit", "run", ROOT / "app.py", *options]


@pytest.fixture(scope="module")
def streamlit_url(tmp_path_factory):
    """The address of a server started by `streamlit run app.py`, in place of `eyewall serve`."""
    with serve_dashboard(tmp_path_factory.mktemp("home"), launcher=build_streamlit_command) as url:
        yield url


def test_deep_link_works_as_the_first_request(streamlit_url, open_page):
    page = open_page(f"{streamlit_url}/inside?storm=WP112024&cycle=2024-08-27T00&lead=12")
    expect(page.get_by_text("Valid Tue 27 Aug 12Z")).to_be_visible()
    expect(page.get_by_role("link", name="Forecast desk")).to_be_visible()
    expect(page.locator(".st-key-panel-3 .js-plotly-plot")).to_be_visible()


def test_streamlit_run_listens_on_localhost_only(streamlit_url):
    port = int(streamlit_url.rpartition(":")[2])
    addresses = {
        connection.laddr.ip
        for child in psutil.Process().children()
        for connection in child.net_connections()
        if connection.status == "LISTEN" and connection.laddr.port == port
    }
    assert addresses
    assert addresses <= {"127.0.0.1", "::1"}


@pytest.mark.slow
def test_server_survives_corrupted_files_without_leaking_handles(tmp_path, open_page):
    (watched := tmp_path / "faulty").mkdir()
    directory = FaultInjectingDirectory(watched)
    with serve_dashboard(tmp_path, watched) as url:
        page = open_page(f"{url}/data")
        for _ in range(6):
            directory.mutate_files()
            page.get_by_role("button", name="Look again").click()
            expect(page.get_by_text(f"there are {6 + directory.iteration} storms")).to_be_visible()
        expect(page.get_by_text("could not be read")).to_be_visible()
        page.goto(f"{url}/?storm=Unruly&model=IFS&cycle=2024-09-01T00")
        expect(locate_tile(page, "Now")).to_contain_text("87 kt")
        server = find_server_process(url)
        assert server.children()
        for process in (server, *server.children()):
            assert not [file.path for file in process.open_files() if str(watched) in file.path]


@pytest.mark.slow
def test_open_page_picks_up_a_renamed_run(tmp_path, open_page):
    cycle = get_utc_now().floor("6h") - pd.Timedelta(hours=6)
    storm = make_straight_storm(cycle=cycle, hours=36, wind_ms=80 * KNOT_MS, id=f"AL02{cycle.year}")
    (directory := tmp_path / "data").mkdir()
    write_file(directory, "b.dat", format_best_deck(storm.known_at(cycle + pd.Timedelta(hours=6))))
    run = make_run(storm, cycle=cycle, hours=36)
    partial_upload = write_file(directory, "run.grib2.filepart", grib.encode_grib(run))
    with serve_dashboard(tmp_path, directory) as url:
        page = open_page(url)
        expect(page.locator(".source")).to_contain_text("only climatology")
        partial_upload.rename(directory / "run.grib2")
        expect(page.locator(".source")).to_contain_text(f"from the run of {cycle:%Y-%m-%d %H}Z")
        expect(page.locator(".source")).to_contain_text("Partial forecast")
        wait_until_idle(page)


@pytest.mark.slow
def test_open_page_keeps_refreshing_after_a_server_restart(tmp_path, open_page):
    (directory := tmp_path / "data").mkdir()
    port = find_free_port()
    with serve_dashboard(tmp_path, write_gulf_guidance(directory), port=port) as url:
        page = open_page(f"{url}/storms?name=newcomer")
        expect(page.get_by_text("No storm matches")).to_be_visible()
        wait_until_idle(page)
    with serve_dashboard(tmp_path, directory, port=port):
        for count in (1, 2):
            storm = make_straight_storm(id=f"EP0{count}202{count}", name="Newcomer", north=count)
            write_file(directory, f"new-{count}.dat", format_best_deck(storm))
            expect(page.get_by_text(re.compile(f"^{count} storms?, "))).to_be_visible()
