"""Time jobs in interleaved repetitions, and format comparisons."""

import statistics
import time
from collections.abc import Callable
from typing import Any

DEFAULT_REPEAT_COUNT = 15
type Job = Callable[[], Any]


def measure_medians(*jobs: Job, repeat_count: int = DEFAULT_REPEAT_COUNT) -> list[float]:
    """Return each job's median seconds over `repeat_count` interleaved runs, after a warm-up."""
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(repeat_count + 1):
        for job, durations in zip(jobs, times):
            start = time.perf_counter()
            job()
            durations.append(time.perf_counter() - start)
    return [statistics.median(durations[1:]) for durations in times]


def format_comparison_row(
    job: str, eyewall_s: float, baseline_s: float, target: float | None
) -> dict[str, str]:
    """Return a table row with both times, their ratio and the `target` ratio."""

    def format_duration(seconds: float) -> str:
        return f"{seconds:.2f} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"

    ratio = f"{baseline_s / eyewall_s:.1f}x"
    return {
        "Job": job,
        "Eyewall": format_duration(eyewall_s),
        "Against": format_duration(baseline_s),
        "Ratio": ratio,
        "Target": f"{target:g}x" if target else "",
    }
