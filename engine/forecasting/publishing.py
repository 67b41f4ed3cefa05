"""Editing a forecast, and publishing it under the forecaster's name."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypedDict

import numpy as np
import pandas as pd

from engine.config import load_settings
from engine.core.catalog_entry import CatalogEntry
from engine.core.forecast import FULL_LENGTH_H, Forecast, StorageRecord
from engine.core.storm import Storm
from engine.exceptions import EyewallError
from engine.forecasting.editing import DRAFT, POINT_INTERVAL_H, create_draft, edit_point
from engine.model_registry import DUTY_FORECAST, is_registered
from engine.storage.forecasts import ForecastStore
from engine.utils.hashing import compute_digest

MAX_AUTHOR_LENGTH, MAX_DISCUSSION_LENGTH = 40, 800  # characters that fit on a briefing


class PointChanges(TypedDict, total=False):
    """New values for one point of a draft. None leaves a value unchanged."""

    lat: float | None
    lon: float | None
    wind_ms: float | None
    radii_km: np.ndarray | Sequence[Sequence[float]] | None


def edit(forecast: Forecast, points: Mapping[float, PointChanges]) -> Forecast:
    """Create a draft from a corrected forecast, and change its points.

    The draft has the initial fix, a point every 12 h, and the points of the forecast's peak,
    landfalls and end. It retains the forecast's cone and uncertainty bands.

    Args:
        forecast: A corrected forecast, a blend or another draft. It is not modified.
        points: The changes, by lead time in hours. Each maps any of `lat`, `lon`, `wind_ms` and
            `radii_km` to a new value. `radii_km` has shape (3, 4): 34, 50 and 64 kt by NE, SE,
            SW and NW, in which NaN leaves a radius unchanged.

    Returns:
        The draft, which is not saved.

    Raises:
        EyewallError: If `forecast` is simulated or from analyses, a lead time is not a point of
            the draft, or a value is out of range.
    """
    draft = create_draft(forecast)
    # Edit the 12-hourly points first, because moving one also moves the intermediate points.
    for lead_h in sorted(points, key=lambda lead: lead % POINT_INTERVAL_H > 0):
        draft = edit_point(draft, lead_h, **points[lead_h])
    return draft


def with_discussion(draft: Forecast, text: str) -> Forecast:
    """Return `draft` with `text` as its discussion, one paragraph for each non-blank line."""
    if len(text) > MAX_DISCUSSION_LENGTH:
        raise EyewallError(
            f"A discussion may have up to {MAX_DISCUSSION_LENGTH} characters, not {len(text)}."
        )
    return replace(draft, source_notes=tuple(filter(None, map(str.strip, text.splitlines()))))


def list_publications(
    store: ForecastStore, storm: Storm, cycle: pd.Timestamp
) -> list[CatalogEntry]:
    """Return the publications for `cycle`, oldest first. The last is the one displayed."""
    return [
        entry for entry in store.list_publications(storm.id, *storm.aliases) if entry.cycle == cycle
    ]


def find_previous_publication(
    store: ForecastStore, storm: Storm, cycle: pd.Timestamp
) -> CatalogEntry | None:
    """Return the last publication of the latest cycle before `cycle`, or None."""
    earlier = [
        entry for entry in store.list_publications(storm.id, *storm.aliases) if entry.cycle < cycle
    ]
    return max(reversed(earlier), key=lambda entry: entry.cycle, default=None)


def publish(
    forecast: Forecast, name: str, discussion: str | None = None, known: int | None = None
) -> Forecast:
    """Save a forecast permanently as the duty forecast for its cycle.

    The dashboard and the watcher use the last publication of each cycle. Earlier ones are retained.

    Args:
        forecast: A draft or any corrected forecast.
        name: The author, of up to 40 characters. It becomes the forecast's model name.
        discussion: Text of up to 800 characters, one paragraph a line. By default the draft's
            discussion is retained.
        known: The number of publications for this cycle that the author has seen, to detect a
            concurrent publication. By default there is no check.

    Returns:
        The published forecast.

    Raises:
        EyewallError: If `name` is invalid or belongs to a model or a centre, `discussion` is too
            long, the cycle has more than `known` publications, or the file cannot be written.
    """
    store = ForecastStore(load_settings().data_directory)
    return publish_to_store(store, forecast, name, discussion, known)


def publish_to_store(
    store: ForecastStore,
    forecast: Forecast,
    name: str,
    discussion: str | None = None,
    known: int | None = None,
) -> Forecast:
    """Do as `publish`, saving the forecast in `store`."""
    name = " ".join(name.split())
    if not 0 < len(name) <= MAX_AUTHOR_LENGTH or not name.isprintable():
        raise EyewallError(f"Give a name of up to {MAX_AUTHOR_LENGTH} characters to publish under.")
    if is_registered(name) or name.upper() in (DRAFT.upper(), DUTY_FORECAST.upper()):
        raise EyewallError(f"'{name}' is the name of a model or a centre; publish under your own.")
    draft = create_draft(forecast)
    draft = draft if discussion is None else with_discussion(draft, discussion)
    with store.lock_publications():
        existing = list_publications(store, draft.storm, draft.cycle)
        if known is not None and len(existing) > known:
            raise EyewallError(
                f"{existing[-1].origin.author} has just published for this cycle. Your draft is"
                " kept: compare the two, and publish again if yours should stand."
            )
        # get_utc_now() has a resolution of 1 s, too coarse to order two publications.
        published_time = pd.Timestamp.now("UTC").tz_convert(None)
        published = replace(
            draft,
            origin=replace(draft.origin, model=name, author=name),
            provenance={},
            record=StorageRecord(
                compute_digest(name, str(published_time)), published_time, FULL_LENGTH_H
            ),
        )
        store.save_forecast(published)
    return published
