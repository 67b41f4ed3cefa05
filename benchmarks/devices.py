"""Time the tracker, the full forecast and the hazards on a GPU and on the same host's CPU.

Usage: python -m benchmarks.devices [--device cuda]

The input is a simulated regional run that is held in memory, so no peer or data set is needed.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import pandas as pd

import engine
from benchmarks.manual import format_markdown_table
from benchmarks.timing import Job, format_comparison_row, measure_medians
from engine.core.fields import Fields
from engine.core.forecast import Forecast
from engine.core.units import WIND_THRESHOLDS_KT
from engine.tracking.tracker import track_storms
from engine.utils.device import select_device
from tests.support.storms import make_run, make_straight_storm

FORECAST_HOURS = 120
MEMBER_COUNTS = (1, 51, 1000)
REPEAT_COUNT = 3
STORM = make_straight_storm(20, -86, north=0.5, east=-0.1, hours=FORECAST_HOURS, wind_ms=55)


def make_ensemble_run(member_count: int) -> Fields:
    """Return a simulated run of `member_count` members that share one set of arrays."""
    run = make_run(STORM, hours=FORECAST_HOURS)
    planes = {key: run.read_plane(key) for key in run.planes}
    member_planes = {
        key._replace(member=member): plane
        for key, plane in planes.items()
        for member in range(member_count)
    }
    return replace(run, planes=member_planes)


def run_tracker(run: Fields, device: str) -> object:
    """Return the raw tracks of every member of `run`."""
    return track_storms(run, [STORM.known_at(run.cycle)], device=select_device(device))


def compute_forecast(run: Fields, device: str) -> Forecast:
    """Return the final forecast of `run`, without saving it."""
    return engine.forecast(run, STORM, device=device, save=False)


def compute_hazards(forecast: Forecast, device: str) -> object:
    """Return the cone, landfalls, towns and four probability maps of `forecast`."""
    hazards = engine.Hazards(forecast, device)
    wind_maps = [hazards.wind(threshold_kt) for threshold_kt in WIND_THRESHOLDS_KT]
    return hazards.cone, hazards.landfalls, hazards.towns, hazards.strike, wind_maps


def iter_timing_rows(device: str) -> Iterator[dict[str, str]]:
    """Yield a table row for each job, with its median time on `device` and on the CPU."""

    def compare_devices(title: str, job: partial) -> dict[str, str]:
        jobs: list[Job] = [partial(job, device), partial(job, "cpu")]
        device_s, cpu_s = measure_medians(*jobs, repeat_count=REPEAT_COUNT)
        cells = format_comparison_row(title, device_s, cpu_s, None)
        return {
            "Job": title,
            "GPU": cells["Eyewall"],
            "CPU": cells["Against"],
            "Ratio": cells["Ratio"],
        }

    for member_count in MEMBER_COUNTS:
        run = make_ensemble_run(member_count)
        size = "1 member" if member_count == 1 else f"{member_count:,} members"
        yield compare_devices(f"Raw tracks, {size}", partial(run_tracker, run))
        yield compare_devices(f"Full forecast, {size}", partial(compute_forecast, run))
    forecast = compute_forecast(make_ensemble_run(1), "cpu")
    yield compare_devices("All hazards of one forecast", partial(compute_hazards, forecast))


def main() -> None:
    """Print the table of timings."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    options = parser.parse_args()
    print(format_markdown_table(pd.DataFrame(iter_timing_rows(options.device))))


if __name__ == "__main__":
    main()
