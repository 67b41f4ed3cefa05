"""Measure the watcher's memory over many polls of a local replica, with three active storms.

Run `python -m benchmarks.watcher_memory [--polls 500] [--polls-per-cycle 10]`. The clock advances
6 h with each cycle, which brings new fixes and 166 new tracks for each storm. A real cycle lasts 72
polls. The figures include the replica, which runs in the same process.
"""

import argparse
import os
import resource
import tempfile
from pathlib import Path
from unittest import mock

from engine.utils.process import tune_process

tune_process()

import pandas as pd  # noqa: E402
import psutil  # noqa: E402

from engine.config import load_settings  # noqa: E402
from engine.core.units import get_utc_now  # noqa: E402
from engine.monitoring.watcher import Watcher  # noqa: E402
from tests.support.replica import ReplicaServer  # noqa: E402
from tests.support.storms import make_straight_storm  # noqa: E402

STORMS = (("AL02", "Nadia", 20, -60), ("EP04", "Otis", 15, -110), ("WP03", "Kiko", 22, -178))
SITES = "name,lat,lon\nA,22,-64\nB,25,-70\nC,24,178\n"
MEMBER_COUNT = 51
CYCLE_INTERVAL = pd.Timedelta(hours=6)
PUBLICATION_DELAY = pd.Timedelta(hours=8)
POLL_INTERVAL_S = 300


def publish_cycle(replica: ReplicaServer) -> None:
    """Replace the replica's files with the fixes and tracks of the latest cycle."""
    cycle = (get_utc_now() - PUBLICATION_DELAY).floor(CYCLE_INTERVAL)
    storms = [
        make_straight_storm(lat, lon, hours=120, cycle=cycle, id=f"{number}{cycle.year}", name=name)
        for number, name, lat, lon in STORMS
    ]
    replica.files.clear()
    replica.requests.clear()
    replica.publish_lists(cycle, storms)
    replica.publish_tracks(cycle, storms, MEMBER_COUNT)


def format_memory_usage() -> str:
    """Format the resident memory, its part that no file backs, and its peak, on Linux."""
    memory = psutil.Process().memory_info()
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return (
        f"resident {memory.rss / 1e6:.0f} MB, private {(memory.rss - memory.shared) / 1e6:.0f} MB,"
        f" peak {peak_bytes / 1e6:.0f} MB"
    )


def main() -> None:
    """Poll, and print the memory usage at the end of each cycle."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--polls", type=int, default=500)
    parser.add_argument("--polls-per-cycle", type=int, default=10)
    arguments = parser.parse_args()
    get_real_time, clock_offset = pd.Timestamp.now, pd.Timedelta(0)
    with (
        tempfile.TemporaryDirectory() as home,
        ReplicaServer() as replica,
        mock.patch.object(pd.Timestamp, "now", lambda tz=None: get_real_time(tz) + clock_offset),
        mock.patch("engine.remote.cache.get_age_s", lambda _: POLL_INTERVAL_S),
    ):
        os.environ.update(replica.build_environment(), EYEWALL_HOME=home)
        (sites_file := Path(home, "sites.csv")).write_text(SITES)
        watcher = Watcher(load_settings(), sites_file, [], lambda alert: print(alert.text))
        for poll_index in range(arguments.polls):
            if poll_index % arguments.polls_per_cycle == 0:
                clock_offset += CYCLE_INTERVAL
                publish_cycle(replica)
            watcher.run_once()
            if (poll_index + 1) % arguments.polls_per_cycle == 0:
                print(f"poll {poll_index + 1}: {format_memory_usage()}", flush=True)


if __name__ == "__main__":
    main()
