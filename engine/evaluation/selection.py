"""The filter on verification cases, shared by the dashboard and the command line."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from engine.core.storm import Storm
from engine.core.units import TimeLike, parse_time_range


class CaseFilter(NamedTuple):
    """A filter by season, basin and cycle (`start` to `end`). An empty field matches all."""

    seasons: Sequence[int] = ()
    basins: Sequence[str] = ()
    start: TimeLike | None = None
    end: TimeLike | None = None

    def match_cases(self, cases: Sequence[tuple[Storm, pd.Timestamp]]) -> list[bool]:
        """Return whether each (storm, cycle) in `cases` passes the filter."""
        start_time, end_time = parse_time_range(self.start, self.end)
        basin_codes = {basin.upper() for basin in self.basins}
        storms = {
            storm
            for storm in {storm for storm, _ in cases}
            if (not self.seasons or storm.season in self.seasons)
            and (not basin_codes or basin_codes & {storm.basin, storm.id[:2]})
        }
        return [storm in storms and start_time <= cycle <= end_time for storm, cycle in cases]
