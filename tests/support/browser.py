"""Start the dashboard as a subprocess, and drive it in Chromium with Playwright."""

import os
import re
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

from playwright.sync_api import expect

from tests.support.command import build_command

CHROMIUM = (
    os.environ.get("EYEWALL_CHROMIUM")
    or shutil.which("chromium")
    or shutil.which("chromium-browser")
)
CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
MAP_SELECTOR = ":is(.st-key-map, .st-key-world) .js-plotly-plot"
TIMEOUT_MS = 60_000
STARTUP_TIMEOUT_S = 60
expect.set_options(timeout=TIMEOUT_MS)


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for_server(process, port):
    """Wait until `process` accepts connections on `port`."""
    deadline = time.monotonic() + STARTUP_TIMEOUT_S
    while time.monotonic() < deadline:
        assert process.poll() is None, f"The server exited with status {process.returncode}."
        try:
            socket.create_connection(("localhost", port)).close()
            return
        except OSError:
            time.sleep(0.05)
    raise TimeoutError(f"The server did not listen on port {port} within {STARTUP_TIMEOUT_S} s.")


@contextmanager
def serve_dashboard(home, *directories, environment=None, launcher=None, port=None):
    """Start an offline dashboard on the data in `directories`, and yield its URL.

    `environment` overrides variables. `launcher(port)` returns a command to run in place of
    `eyewall serve`.
    """
    port = port or find_free_port()
    arguments = (
        launcher(port)
        if launcher
        else build_command(
            "serve", "--port", port, *(f"--data={directory}" for directory in directories)
        )
    )
    variables = (
        os.environ | {"EYEWALL_HOME": str(home), "EYEWALL_OFFLINE": "1"} | (environment or {})
    )
    process = subprocess.Popen(arguments, env=variables, stdout=subprocess.DEVNULL)
    try:
        wait_for_server(process, port)
        yield f"http://localhost:{port}"
    finally:
        process.kill()
        process.wait()


def wait_until_idle(page):
    """Wait until the page's script has finished, and assert that it raised no exception."""
    expect(page.locator("[data-testid=stApp]")).to_have_attribute(
        "data-test-script-state", "notRunning"
    )
    expect(page.locator("[data-stale=true]")).to_have_count(0)
    expect(page.get_by_text("could not draw this view")).to_have_count(0)
    expect(page.locator("[data-testid=stException]")).to_have_count(0)


def select_option(page, label, option):
    box = page.get_by_role("combobox", name=label, exact=True)
    expect(box).to_have_count(1)  # a moved widget is duplicated until the rerun ends
    box.click()
    box.fill(option)
    page.get_by_role("option", name=option).first.click()


def get_map_pixel(page, lat, lon):
    """Return the viewport's `[x, y]` pixel of a position on the map."""
    return page.locator(MAP_SELECTOR).evaluate(
        """(plot, [lat, lon]) => {
            const {xaxis, yaxis} = plot._fullLayout, box = plot.getBoundingClientRect();
            const y = Math.asinh(Math.tan(lat * Math.PI / 180)) * 180 / Math.PI;
            return [box.x + xaxis._offset + xaxis.l2p(lon), box.y + yaxis._offset + yaxis.l2p(y)];
        }""",
        [lat, lon],
    )


def select_units(page, *options):
    page.locator(".st-key-unit-menu button:visible").first.click()
    for option in options:
        page.get_by_role("radio", name=option, exact=True).click()
        expect(page.get_by_role("radio", name=option, exact=True)).to_be_checked()
        wait_until_idle(page)
    page.keyboard.press("Escape")


def navigate_to(page, title):
    page.get_by_role("link", name=title).first.click()


def click_map(page, lat, lon):
    x, y = get_map_pixel(page, lat, lon)
    page.mouse.move(x - 3, y)
    page.mouse.move(x, y)
    page.wait_for_timeout(200)
    page.mouse.click(x, y)


def get_map_x_range(page):
    return page.locator(MAP_SELECTOR).evaluate("plot => plot._fullLayout.xaxis.range")


def locate_tile(page, label):
    return page.locator(".tile", has_text=re.compile(f"^{label}"))
