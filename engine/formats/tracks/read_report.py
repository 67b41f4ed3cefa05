"""Read reports: short summaries that let a user check how track files were interpreted."""

from collections.abc import Mapping

import numpy as np

from engine.core.geodesy import format_position
from engine.core.storm import Storm
from engine.core.units import KNOT_MS, format_cycle
from engine.formats.tracks.fixes import TrackFileContents
from engine.utils.text import format_count, format_truncated_list

MAX_LISTED_ITEMS = 3  # files, storms or models
MAX_LISTED_SKIPS = 10


def describe_files(files: Mapping[str, TrackFileContents]) -> list[str]:
    """Return one report per file, or for many files a total and the first tables' notes."""
    if len(files) <= MAX_LISTED_ITEMS:
        return [f"{file}: {describe_contents(contents)}" for file, contents in files.items()]
    combined = TrackFileContents()
    for contents in files.values():
        combined.extend(contents)
    file_by_notes = {
        " ".join(file_contents.notes): file
        for file, file_contents in files.items()
        if file_contents.notes
    }
    table_summaries = [
        f"{file}: {notes}" for notes, file in list(file_by_notes.items())[:MAX_LISTED_ITEMS]
    ]
    return [f"{len(files):,} files: {_summarize_tracks(combined)}", *table_summaries]


def describe_contents(contents: TrackFileContents) -> str:
    """Summarize the storms and forecasts in `contents`, and how its columns were interpreted."""
    return " ".join([_summarize_tracks(contents), *dict.fromkeys(contents.notes)])


def list_warnings(contents: TrackFileContents) -> list[str]:
    """Return the warnings of `contents`, and up to `MAX_LISTED_SKIPS` skipped-row messages."""
    omitted_count = len(contents.skipped) - MAX_LISTED_SKIPS
    overflow = (
        [f"{omitted_count} more rows of that file were skipped."] if omitted_count > 0 else []
    )
    return [*contents.warnings, *contents.skipped[:MAX_LISTED_SKIPS], *overflow]


def _summarize_tracks(contents: TrackFileContents) -> str:
    storms, parts = [storm for _, storm in contents.storms], []
    if len(storms) > MAX_LISTED_ITEMS:
        first = min(storm.track.start for storm in storms)
        last = max(storm.track.stop for storm in storms)
        parts.append(f"{len(storms):,} storms from {first:%Y-%m-%d} to {last:%Y-%m-%d}")
    else:
        parts += map(_describe_storm, storms)
    if tracks := contents.guidance + [forecast.best for forecast in contents.saved_forecasts]:
        models = format_truncated_list(
            list(dict.fromkeys(track.model for track in tracks)), MAX_LISTED_ITEMS
        )
        cycles = {track.base_time for track in tracks}
        span = " to ".join(map(format_cycle, sorted({min(cycles), max(cycles)})))
        parts.append(f"{format_count(len(tracks), 'forecast track')} by {models}, from {span}")
    return f"{'; '.join(parts) or 'nothing'}."


def _describe_storm(storm: Storm) -> str:
    track = storm.track
    peak_kt = np.fmax.reduce(track.wind_ms) / KNOT_MS
    peak = f", up to {peak_kt:.0f} kt" if peak_kt > 0 else ""
    fix_count = format_count(len(track), "fix", "fixes")
    span = f"from {format_cycle(track.start)} to {format_cycle(track.stop)}"
    position = format_position(track.lat[-1], track.lon[-1])
    return f"{storm.title}, {fix_count} {span}, last at {position}{peak}"
