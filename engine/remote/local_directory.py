"""A local directory into which a centre's own model writes its runs."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from engine.config import Settings
from engine.core.units import format_cycle
from engine.exceptions import EyewallError
from engine.formats.fields.runs import read_runs, select_run
from engine.remote.cache import DownloadCache
from engine.remote.completeness import find_latest_complete_cycle
from engine.remote.source import DownloadPlan, RunSource


class LocalDirectorySource(RunSource):
    """The runs in the directories of `EYEWALL_WATCH`."""

    name, title, credit = "folder", "Watched directory", ""

    def plan_download(
        self, settings: Settings, cycle: pd.Timestamp | None, hours: float, variables: Sequence[str]
    ) -> DownloadPlan:
        """Return a plan with no downloads, for `cycle` or for the latest complete run."""
        if not settings.watch_directories:
            raise EyewallError("No directory is watched; set EYEWALL_WATCH.")
        runs = read_runs(settings.watch_directories)
        run = select_run(runs, cycle or find_latest_complete_cycle(runs))
        cache = DownloadCache.from_settings(settings)
        return DownloadPlan(cache, run.cycle, [Path(file) for file in run.files])

    def check_health(self, settings: Settings) -> str:
        """Look up the latest complete run."""
        return f"newest run {format_cycle(self.plan_download(settings, None, 0, ()).cycle)}"
