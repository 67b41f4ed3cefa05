"""Drive the dashboard in a browser while its files are added, truncated and corrupted.

Run `python -m benchmarks.soak DATA [--minutes 10]`. It fails if the server exits or a page raises
an error.
"""

import argparse
import tempfile
import time
from itertools import cycle
from pathlib import Path

import psutil
from playwright.sync_api import sync_playwright

from tests.support.browser import (
    CHROMIUM,
    CHROMIUM_FLAGS,
    serve_dashboard,
    wait_until_idle,
)
from tests.support.fault_injection import FaultInjectingDirectory, find_server_process

FIRST_SCAN_TIMEOUT_MS = 240_000  # on a loaded machine, scanning the reference data takes minutes
VIEWS = (
    "/?storm=Unruly&model=IFS&cycle=2024-09-01T06&layers=cone,fields,aids,earlier",
    "/?storm=Unruly&model=IFS&cycle=2024-09-01T12",
    "/?storm=Unruly&model=AIFS",
    "/?storm=Unruly&model=AVNO",
    "/?storm=AL092022&model=ERA5",
    "/?storm=AL092022&model=IFS",
    "/data",
)


def format_resource_usage(server: psutil.Process) -> str:
    """Format the memory and file descriptor counts of `server` and its child processes."""
    helpers = server.children()
    return "; ".join(
        f"{name} {sum(process.memory_info().rss for process in processes) / 1e6:.0f} MB, "
        f"{sum(process.num_fds() for process in processes)} handles"
        for name, processes in (("server", [server]), (f"{len(helpers)} helpers", helpers))
    )


def main() -> None:
    """Print the server's resource usage after each pass through `VIEWS`."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--minutes", type=float, default=10)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home, sync_playwright() as playwright:
        (watched := Path(home, "unruly")).mkdir()
        directory = FaultInjectingDirectory(watched)
        page = playwright.chromium.launch(executable_path=CHROMIUM, args=CHROMIUM_FLAGS).new_page()
        page.set_default_timeout(FIRST_SCAN_TIMEOUT_MS)
        with serve_dashboard(home, options.data, watched) as url:
            server, start = find_server_process(url), time.monotonic()
            for view in cycle(VIEWS):
                if (minutes := (time.monotonic() - start) / 60) > options.minutes:
                    break
                if view in VIEWS[::3]:
                    directory.mutate_files()
                page.goto(url + view)
                page.wait_for_selector(".tile, [data-testid=stAlert], [data-testid=stFileUploader]")
                wait_until_idle(page)
                if view == VIEWS[-1]:
                    page.get_by_role("button", name="Look again").click()
                    page.wait_for_timeout(500)
                    wait_until_idle(page)
                    usage = format_resource_usage(server)
                    print(f"{minutes:.1f} min, {directory.iteration} changes: {usage}", flush=True)


if __name__ == "__main__":
    main()
