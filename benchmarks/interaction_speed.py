"""Time common user actions, in Chromium and at the command line from a cold start."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from playwright.sync_api import sync_playwright

from benchmarks import inputs
from tests.support.browser import (
    CHROMIUM,
    CHROMIUM_FLAGS,
    MAP_SELECTOR,
    get_map_pixel,
    serve_dashboard,
)
from tests.support.command import build_command

# Resolves with the seconds from the next pointerup event until the map is repainted.
REDRAW_TIMER_SCRIPT = """map => { window.redrawn = new Promise(resolve =>
  addEventListener("pointerup", () => {
    const start = performance.now();
    document.querySelector(map).once("plotly_react", () => requestAnimationFrame(() =>
        setTimeout(() => resolve((performance.now() - start) / 1000))));
}, {once: true, capture: true})) }"""
TIMEOUT_MS = 120_000
PAGES = {
    "Guidance": ".st-key-guidance .trace",
    "My forecast": ".st-key-editor .trace",
    "Storms": MAP_SELECTOR,
    "Inside the model": ".st-key-panels .hm",
    "Case studies": ".st-key-errors .scatterlayer .trace",
    "Verification": ".st-key-by-lead .trace, :text('Measured on real data')",
    "Briefing": ".briefing",
    "Data": "[data-testid=stFileUploader]",
}


def _format_row(job: str, seconds: list[float], target: str = "") -> dict[str, str]:
    return {"Job": job, "Time": f"{statistics.median(seconds):.2f} s", "Target": target}


def measure_dashboard(data: Path) -> Iterator[dict[str, str]]:
    """Yield table rows for launch, common interactions, and the first visit to each page."""
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as home:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=CHROMIUM_FLAGS)
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.set_default_timeout(TIMEOUT_MS)

        def measure_launch(*directories: Path) -> tuple[float, float]:
            page.goto("about:blank")
            start = time.perf_counter()
            with serve_dashboard(home, *directories) as url:
                page.goto(url)
                page.wait_for_selector(f".sketch, {MAP_SELECTOR} .scatterlayer .point")
                preview_s = time.perf_counter() - start
                page.wait_for_selector(f"{MAP_SELECTOR} .scatterlayer .point")
                return preview_s, time.perf_counter() - start

        def measure_minimal_app() -> float:
            page.goto("about:blank")
            start, script = time.perf_counter(), Path(__file__).with_name("one_point.py")
            run = [sys.executable, "-m", "streamlit", "run", script, "--server.headless=true"]
            with serve_dashboard(
                home, launcher=lambda port: [*run, f"--server.port={port}"]
            ) as url:
                page.goto(url)
                page.wait_for_selector(".scatterlayer .point")
                return time.perf_counter() - start

        yield _format_row(
            "Launch of a one-point Streamlit and plotly app",
            [measure_minimal_app() for _ in range(3)],
        )
        for title, directories, repeat_count in (
            ("no data", [], 3),
            ("3,000 new files", [data], 1),
            ("the same again", [data], 3),
        ):
            preview_s, interactive_s = map(
                list, zip(*(measure_launch(*directories) for _ in range(repeat_count)))
            )
            yield _format_row(f"Launch with {title}: a map of the observed track", preview_s, "3 s")
            yield _format_row(
                f"Launch with {title}: the forecast on the interactive map",
                interactive_s,
                "1.3x the app's",
            )
        for visit in ("3,000 files", "the same after a restart"):
            with serve_dashboard(home, data) as url:
                if visit == "3,000 files":
                    yield from _measure_interactions(page, url)
                page.goto(url)
                page.wait_for_selector(f"{MAP_SELECTOR} .scatterlayer .point")
                yield from _measure_page_visits(
                    page, visit, PAGES if visit == "3,000 files" else ["Verification"]
                )
        with tempfile.TemporaryDirectory() as empty, serve_dashboard(empty) as url:
            page.goto(url)
            page.wait_for_selector(f"{MAP_SELECTOR} .scatterlayer .point")
            # A simulated run cannot be edited.
            yield from _measure_page_visits(
                page, "no data", [name for name in PAGES if name != "My forecast"]
            )


def _measure_interactions(page: Any, url: str) -> Iterator[dict[str, str]]:
    """Yield table rows for repeated interactions, on a model run and on a deck of 67 aids."""

    def click_next_cycle(_: int) -> None:
        page.locator(".st-key-next button:visible").click()

    def toggle_aid(repetition: int) -> None:
        page.get_by_role("button", name=("BAMD", "LBAR", "CLIP")[repetition], exact=True).click()

    def drag_point(repetition: int) -> None:
        page.mouse.move(*get_map_pixel(page, 29.7, -84.6 + 0.5 * repetition))
        page.mouse.down()
        page.mouse.move(*get_map_pixel(page, 29.7, -84.1 + 0.5 * repetition))
        page.mouse.up()

    interactions: list[tuple[str, str, Callable[[int], None]]] = [
        (
            "The next cycle of Ian's IFS",
            "/?storm=AL092022&model=IFS&cycle=2022-09-25T00",
            click_next_cycle,
        ),
        (
            "The next cycle of Charley's blend of 20",
            "/?storm=AL032004&cycle=2004-08-11T12",
            click_next_cycle,
        ),
        ("An aid switched on Charley", "/guidance?storm=AL032004&cycle=2004-08-12T12", toggle_aid),
        (
            "A point dragged on Helene",
            "/edit?storm=AL092024&model=OFCL&cycle=2024-09-25T12",
            drag_point,
        ),
    ]
    for job, view, interact in interactions:
        page.goto(url + view)
        page.wait_for_selector(f"{MAP_SELECTOR} .scatterlayer .point")
        times = []
        for repetition in range(3):
            page.wait_for_timeout(2500)
            page.evaluate(REDRAW_TIMER_SCRIPT, MAP_SELECTOR)
            interact(repetition)
            times.append(page.evaluate("window.redrawn"))
        yield _format_row(job, times, "0.3 s")


def _measure_page_visits(
    page: Any, data_label: str, names: Iterable[str]
) -> Iterator[dict[str, str]]:
    for name in names:
        link, ready_selector = page.get_by_role("link", name=name).first, PAGES[name]
        page.wait_for_timeout(1500)
        start = time.perf_counter()
        link.dispatch_event("click")
        page.wait_for_timeout(150)
        page.wait_for_selector(ready_selector, state="attached")
        yield _format_row(
            f"First visit to {name}, with {data_label}", [time.perf_counter() - start]
        )


def measure_commands(data: Path, work: Path) -> Iterator[dict[str, str]]:
    """Yield table rows for each command, on a small input and a large input."""
    ian = f"--fields {data}/fields/ifs/2022092500 --tracks {data}/tracks/hurdat2 --storm Ian"
    means, fixes = f"{data}/guidance/weatherlab-means", f"--tracks {data}/tracks/operational-fixes"
    charley = data / "guidance/formats/aal032004.dat"
    ibtracs = inputs.write_ibtracs_csv(work)
    large = inputs.write_global_grib(work, "CCSDS", 10)
    train = f"train --tracks {data}/tracks --steps 1 --folds 0 --output FRESH --fields"
    jobs = {
        "`--help`": "--help",
        "`storms`, 1,684 in HURDAT2": f"storms --tracks {data}/tracks/hurdat2",
        "`storms`, a generated IBTrACS-sized CSV": f"storms --tracks {ibtracs}",
        "`forecast`, Ian to 12 h, with hazards": f"forecast {ian} --hours 12 --place Tampa",
        "`forecast`, Ian to 120 h, with hazards": f"forecast {ian} --place Tampa",
        "`forecast`, a simulated 500 MB global run with steering winds": (
            f"forecast --fields {large} --fix 15,-35"
        ),
        "`correct`, one month of guidance": (
            f"correct {means}/2025-07 {fixes} --output {work}/out.csv"
        ),
        "`correct`, ten months": f"correct {means} {fixes} --output {work}/out.csv",
        "`blend`, one cycle of Charley's 67 aids, with hazards": (
            f"blend {charley} --cycle 2004-08-12T12"
        ),
        "`blend`, all Charley's cycles": f"blend {charley} --output {work}/out.csv",
        "`watch`, a replay of one cycle for 100 sites": (
            f"watch --sites {inputs.write_sites_csv(work)} --data {data}/guidance/formats --cycle"
            " 2004-08-12T12"
        ),
        "`verify`, one month": f"verify {means}/2025-07 {fixes}",
        "`verify`, ten months": f"verify {means} {fixes}",
        **{
            f"`brief`, {kind} to {hours} h": (
                f"brief {ian} --hours {hours} --output {work}/out.{kind.lower()}"
            )
            for kind in ("PNG", "GIF")
            for hours in (12, 120)
        },
        "`hindcast`, 17 real runs": (
            f"hindcast --fields {data}/fields/ifs --tracks {data}/tracks/hurdat2 --tracks"
            f" {data}/tracks/jtwc"
        ),
        "`train`, building one storm's real samples": (
            f"{train} {data}/fields/era5/sequences/era5_ian_2022_72h.nc"
        ),
        "`train`, building 1,000 real samples": f"{train} {data}/fields/era5",
    }
    for title, line in jobs.items():
        times = []
        for _ in range(3):
            with tempfile.TemporaryDirectory() as home:
                arguments = line.replace("FRESH", home).split()
                start = time.perf_counter()
                subprocess.run(
                    build_command(*arguments),
                    check=True,
                    capture_output=True,
                    env=os.environ | {"EYEWALL_HOME": home},
                )
                times.append(time.perf_counter() - start)
        yield {"Command": title, "Time": f"{statistics.median(times):.1f} s"}
