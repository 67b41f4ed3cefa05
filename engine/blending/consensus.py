"""The equally weighted mean of aids that the user selects."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from engine.blending.components import has_intensity_forecast
from engine.core.ensemble import compute_mean_track
from engine.core.forecast import Forecast
from engine.core.origin import Origin
from engine.core.track import Track
from engine.exceptions import EyewallError
from engine.model_registry import CONSENSUS


def compute_consensus(aids: Sequence[Forecast]) -> Forecast:
    """Average the raw tracks of `aids`, and their final tracks if all have one.

    Only the leads common to all are included. The final stage starts at the fix, and has no spread
    until it is calibrated. Raises `EyewallError` unless there are at least two aids, all of one
    cycle.
    """
    if len(aids) < 2 or len({aid.cycle for aid in aids}) > 1:
        raise EyewallError("A consensus needs at least two aids from the same cycle.")
    storm, cycle = aids[0].storm, aids[0].cycle
    tracks = {"raw": _average_tracks([aid.first for aid in aids])}
    if all("final" in aid.tracks for aid in aids):
        intensity_aids = [aid for aid in aids if has_intensity_forecast(aid)] or aids
        final = _average_tracks(
            [aid.best if aid in intensity_aids else _drop_intensity(aid.best) for aid in aids]
        )
        tracks["final"] = (
            _prepend_fix(final, storm.make_initial_fix(cycle)) if storm.fix != "none" else final
        )
    origin = Origin(CONSENSUS, "blend", cycle, parents=tuple(aid.origin for aid in aids))
    note = f"The equal mean of {', '.join(aid.model for aid in aids)}, each corrected first."
    return Forecast(storm, tracks, origin, source_notes=(note,) if "final" in tracks else ())


def _average_tracks(tracks: list[Track]) -> Track:
    mean = compute_mean_track(
        [track.to_one_minute_wind() for track in tracks], min_count=len(tracks)
    )
    return replace(mean, wind_period_min=1)


def _drop_intensity(track: Track) -> Track:
    return replace(track, wind_ms=np.empty(0), pressure_hpa=np.empty(0))


def _prepend_fix(track: Track, fix: Track) -> Track:
    """Return `track` with `fix` at hour 0. Values missing from `fix` come from `track`."""
    start = fix.fill_missing_from(track[:1]).with_labels(cycle=track.cycle, stage=track.stage)
    after_fix = track.time > fix.time[0]
    return start.concatenate_with(track[after_fix]) if after_fix.any() else start
