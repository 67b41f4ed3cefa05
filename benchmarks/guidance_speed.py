"""Time the guidance readers and commands against other libraries and an earlier release."""

import io
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from importlib.machinery import SourceFileLoader
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest import mock

import engine
from benchmarks import inputs
from benchmarks.timing import format_comparison_row, measure_medians
from engine.core.units import WIND_THRESHOLDS_KT
from engine.forecasting.guidance import match_guidance
from engine.formats.tracks import atcf, fixes
from engine.utils.paths import ROOT

BUFR_KEYS = ("stormIdentifier", "ensembleMemberNumber", "timePeriod", "latitude", "longitude")
# A child inherits its parent's peak memory, so a small intermediate process launches it.
_RUSAGE_SCRIPT = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(*resource.getrusage(resource.RUSAGE_CHILDREN)[:3])"""


def measure_cold_start(*arguments: object, checkout: Path = ROOT) -> tuple[float, float]:
    """Run Python in a new process with an empty home. Return (CPU seconds, peak MB)."""
    with tempfile.TemporaryDirectory() as home:
        environment = os.environ | {"EYEWALL_HOME": home, "PYTHONPATH": str(checkout)}
        command = [sys.executable, "-c", _RUSAGE_SCRIPT, sys.executable, *map(str, arguments)]
        usage = subprocess.check_output(command, cwd=checkout, env=environment)
    user_s, system_s, peak_kb = map(float, usage.split())
    return user_s + system_s, peak_kb / 1024


def load_stormevents_parser() -> Any:
    """Return stormevents' `read_atcf`, without importing the package, which needs the network."""
    spec = find_spec("stormevents")
    assert spec and spec.origin, "The peers are not installed; see benchmarks/requirements.txt."
    module, path = ModuleType("atcf"), Path(spec.origin).parent / "nhc/atcf.py"
    with mock.patch.dict(sys.modules, {"stormevents.nhc.storms": mock.Mock()}):
        SourceFileLoader("atcf", str(path)).exec_module(module)
    return module.read_atcf


def read_uncached(path: Path) -> None:
    """Clear the parsers' caches, then read the guidance in `path`."""
    for parser in (*vars(atcf).values(), *vars(fixes).values()):
        getattr(parser, "cache_clear", lambda: None)()
    engine.read_guidance(path)


def measure_readers(data: Path) -> Iterator[dict[str, str]]:
    """Yield table rows for reading BUFR and an a-deck, in a warm process."""
    import geopandas  # noqa: F401  (so that the parser's import keeps it)
    import pdbufr

    bufr = data / "guidance/ecmwf-ens-2023/2023083100.bufr"
    deck = data / "guidance/formats/aal032004.dat"
    times = measure_medians(
        partial(read_uncached, bufr), partial(pdbufr.read_bufr, bufr, BUFR_KEYS), repeat_count=3
    )
    yield format_comparison_row(
        "Reading ECMWF's track BUFR, against pdbufr's positions alone", times[0], times[1], 5
    )
    parse = load_stormevents_parser()
    times = measure_medians(
        partial(read_uncached, deck), lambda: parse(io.StringIO(deck.read_text()))
    )
    yield format_comparison_row(
        "Reading Charley's full a-deck, against stormevents", times[0], times[1], 3
    )


def measure_blend(data: Path) -> dict[str, str]:
    """Return the table row for blending one cycle's parsed members and computing hazards."""
    directory = data / "guidance/wp-2026"
    pairs = match_guidance(directory / "models/wp142026.csv.gz", directory / "fixes")
    cycles = {forecast.cycle for forecast, _ in pairs}
    cycle = max(
        sorted(cycles),
        key=lambda candidate_cycle: sum(
            len(forecast.members) for forecast, _ in pairs if forecast.cycle == candidate_cycle
        ),
    )
    runs, storm = [forecast for forecast, _ in pairs if forecast.cycle == cycle], pairs[0][1]

    def compute_blend_and_hazards() -> Any:
        (blend,) = engine.blend(runs, [storm], cycle=cycle)
        (hazards := engine.Hazards(blend)).precompute_map_data()
        return blend, hazards.strike, hazards.arrival, *map(hazards.wind, WIND_THRESHOLDS_KT)

    (seconds,) = measure_medians(compute_blend_and_hazards)
    members = len(compute_blend_and_hazards()[0].members)
    job = f"One cycle of {members} members to the blend and all its hazards"
    return format_comparison_row(job, seconds, seconds, None) | {
        "Against": "",
        "Ratio": "",
        "Target": "0.5 s",
    }


def measure_guidance(data: Path, work: Path, before: Path | None) -> Iterator[dict[str, str]]:
    """Yield every table row. Comparisons with an earlier release need its checkout, `before`."""
    yield from measure_readers(data)
    yield measure_blend(data)
    members, fixes_path = inputs.write_members_csv(data, work)
    times = measure_medians(
        partial(measure_cold_start, "-m", "engine", "correct", members, "--tracks", fixes_path),
        partial(
            measure_cold_start, "-c", f"import torch, pandas; pandas.read_csv({str(members)!r})"
        ),
        repeat_count=3,
    )
    yield format_comparison_row(
        "`correct` on 200,000 rows of members, against importing torch and `read_csv`",
        times[0],
        times[1],
        0.5,
    )
    if before is None:
        return
    correct = ["correct", "--output", work / "corrected.csv"]
    ensembles = [data / "guidance/ecmwf-ens-2023", "--tracks", data / "tracks/ibtracs"]
    command = ["-m", "engine", *correct, *ensembles]
    times = measure_medians(
        partial(measure_cold_start, *command),
        partial(measure_cold_start, *command, checkout=before),
        repeat_count=1,
    )
    yield format_comparison_row(
        "`correct` on 27 cycles of ECMWF's BUFR to CSV, against 0.1.1", times[0], times[1], 4
    )
    for job, arguments, target in (
        ("`correct` on a 50 MB a-deck to CSV", [*correct, inputs.write_large_adeck(data, work)], 5),
        (
            "`forecast` on a simulated 51-member run",
            ["forecast", "--fields", inputs.write_ensemble_grib(work), "--fix", "15,-35"],
            3,
        ),
    ):
        (now_s, now_mb), (before_s, before_mb) = (
            measure_cold_start("-m", "engine", *arguments, checkout=checkout)
            for checkout in (ROOT, before)
        )
        yield format_comparison_row(
            f"{job}, CPU time against 0.1.1's ({now_mb:.0f} MB and {before_mb:.0f} MB)",
            now_s,
            before_s,
            target,
        )
