"""Time a live storm from selection to blend, on a replica limited to 10 Mbit/s and 100 ms.

Run `python -m benchmarks.live_speed DATA`. For each ensemble, the replica serves one real IFS
ensemble cycle, shifted to the present, with six storms and 1,310 tracks.
"""

import re
import statistics
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import eccodes
import pandas as pd
from playwright.sync_api import expect, sync_playwright

import engine
from engine.core.storm import Storm
from engine.core.track import Track
from engine.core.units import get_utc_now, to_utc
from engine.formats.tracks.identity import StormIndex
from tests.support import bulletins
from tests.support.browser import CHROMIUM, CHROMIUM_FLAGS, MAP_SELECTOR, serve_dashboard
from tests.support.replica import ReplicaServer
from tests.support.storms import format_deck

REAL_CYCLE = to_utc("2023-08-28T00")
STORM_NAME, RADII_ROWS, REPEAT_COUNT = "Idalia", 3, 3
BYTES_PER_S, LATENCY_S = 10e6 / 8, 0.1


def _rewrite_bufr_cycle(file: Path, cycle: pd.Timestamp) -> bytes:
    messages = []
    with file.open("rb") as source:
        while (handle := eccodes.codes_bufr_new_from_file(source)) is not None:
            eccodes.codes_set(handle, "unpack", 1)
            for name in ("year", "month", "day", "hour"):
                eccodes.codes_set(handle, name, getattr(cycle, name))
            eccodes.codes_set(handle, "pack", 1)
            messages.append(eccodes.codes_get_message(handle))
            eccodes.codes_release(handle)
    return b"".join(messages)


def build_replica_files(data: Path) -> dict[str, bytes]:
    """Return the contents of every file that the replica serves, by path."""
    cycle = (get_utc_now() - pd.Timedelta(hours=8)).floor("6h")
    file = data / f"guidance/ecmwf-ens-2023/{REAL_CYCLE:%Y%m%d%H}.bufr"

    def shift_track(track: Track) -> Track:
        shift = (cycle - REAL_CYCLE).to_timedelta64()
        return replace(track, time=track.time + shift, cycle=track.cycle and cycle)

    real_storms = engine.read_storms([data / "tracks/hurdat2", data / "tracks/jtwc"])
    storms = {
        record: replace(
            record, id=f"{record.id[:2]}0{position}{cycle.year}", track=shift_track(record.track)
        )
        for position, record in enumerate(
            (record for record in real_storms if record.is_active_at(REAL_CYCLE)), 1
        )
    }
    with ReplicaServer() as replica:
        replica.publish_lists(cycle, list(storms.values()))
        files = replica.files | bulletins.make_model_files(cycle, list(storms.values()), 2, ())
    files |= dict.fromkeys(
        (name for name in files if "enfo" in name), _rewrite_bufr_cycle(file, cycle)
    )
    index, members = StormIndex(storms), dict[int, list[tuple[Storm, Track]]]()
    for track in engine.read_guidance(file):
        if track.member and track.storm[2] < "7" and (storm := index.find_by_track(track)):
            members.setdefault(track.member, []).append((storms[storm], shift_track(track)))
    for number, name in enumerate(name for name in files if "tctrack" in name):
        aid = name.rpartition("/")[2][:4].upper()
        rows = (format_deck(track, storm.id, aid) for storm, track in members[number % 50 + 1])
        files[name] = (RADII_ROWS * "".join(rows)).encode()
    return files


def measure_live_blend(
    files: dict[str, bytes], directories: list[Path], home: Path
) -> dict[str, float]:
    """Return each step's seconds, with empty caches and the storm clicked once it is listed."""
    with ReplicaServer() as replica, sync_playwright() as playwright:
        replica.files, replica.bytes_per_s, replica.latency_s = files, BYTES_PER_S, LATENCY_S
        with serve_dashboard(home, *directories, environment=replica.build_environment()) as url:
            page = playwright.chromium.launch(
                executable_path=CHROMIUM, args=CHROMIUM_FLAGS
            ).new_page()
            page.goto(f"{url}/storms")
            expect(page.locator(MAP_SELECTOR)).to_be_visible()
            page.wait_for_timeout(8000)  # the server loads its models
            start = time.perf_counter()
            page.get_by_role("button", name="Get active storms").click()
            page.get_by_role("button", name=STORM_NAME).click()
            click_time = time.perf_counter()
            page.locator(".st-key-stage", has_text="Now ·").filter(has_text="official").wait_for()
            page.locator(".source", has_text="Eyewall blend").wait_for()
            blend_time = time.perf_counter()
            page.locator(".map-key", has_text=re.compile(r"1[5-9]\d members")).wait_for(
                timeout=90_000
            )
            return {
                "the list of storms": click_time - start,
                "the click to the blend": blend_time - click_time,
                "the click to every member": time.perf_counter() - click_time,
            }


def main() -> None:
    """Print each step's median time and range, over `REPEAT_COUNT` cold starts."""
    files, repetitions = build_replica_files(Path(sys.argv[1])), []
    for _ in range(REPEAT_COUNT):
        with tempfile.TemporaryDirectory() as home:
            repetitions.append(measure_live_blend(files, [], Path(home)))
    for step in repetitions[0]:
        durations = [timings[step] for timings in repetitions]
        median_s = statistics.median(durations)
        print(f"{step}: {median_s:.1f} s ({min(durations):.1f} to {max(durations):.1f})")


if __name__ == "__main__":
    main()
