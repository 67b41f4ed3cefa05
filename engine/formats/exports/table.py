"""Conversion of forecasts to the table that the CSV, GeoJSON and NetCDF writers share."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from engine.core.forecast import Forecast
from engine.core.track import Track
from engine.core.track_batch import TrackBatch
from engine.core.units import HOUR
from engine.exceptions import EyewallError
from engine.formats.tracks.table import (
    ORIGIN_COLUMNS,
    PRESSURE_COLUMNS,
    RADII_COLUMNS,
    SPREAD_COLUMNS,
    WIND_COLUMNS,
)

_LEADING_COLUMNS = (
    "storm model stage cycle lead_h valid_time lat lon wind_ms pressure_hpa status "
    "wind_q10_ms wind_q90_ms cone_km rapid_chance name member end_reason wind_period_min"
)
_ALL_SPREAD_COLUMNS = [*SPREAD_COLUMNS.values(), *WIND_COLUMNS, *PRESSURE_COLUMNS]
COLUMNS = list(
    dict.fromkeys(
        [
            *_LEADING_COLUMNS.split(),
            *_ALL_SPREAD_COLUMNS,
            *RADII_COLUMNS,
            *ORIGIN_COLUMNS,
            "member_weight",
        ]
    )
)
_DECIMALS = {"lat": 3, "lon": 3, "rapid_chance": 4, "member_weight": 8}  # the default is 2


def forecast_table(forecasts: Sequence[Forecast]) -> pd.DataFrame:
    """Convert forecasts to a DataFrame with the columns of Eyewall's CSV.

    Args:
        forecasts: The forecasts to convert.

    Returns:
        One row for each forecast, stage, member and lead, rounded as in the CSV.

    Raises:
        EyewallError: If `forecasts` is empty.
    """
    if not forecasts:
        raise EyewallError("There is no forecast to convert: `forecasts` is empty.")
    pairs = [(track, forecast) for forecast in forecasts for track in forecast.all_tracks]
    tracks = [track for track, _ in pairs]
    batch = TrackBatch.from_tracks(tracks)
    labels = pd.DataFrame([_get_track_labels(*pair) for pair in pairs])
    labels = labels.astype({"member": "Int64", "wind_period_min": "Int64"})
    labels = labels.round(_DECIMALS).take(batch.track_index).reset_index(drop=True)
    numeric_columns = {
        name: getattr(batch, name) for name in ("lat", "lon", "wind_ms", "pressure_hpa")
    }
    numeric_columns["lead_h"] = (batch.time - labels.cycle.to_numpy()) / HOUR
    numeric_columns |= zip(RADII_COLUMNS, batch.radii_km.reshape(len(labels), -1).T)
    numeric_columns |= zip(_ALL_SPREAD_COLUMNS, _stack_spreads(tracks, batch.track_index))
    columns = {
        name: values.round(_DECIMALS.get(name, 2)) for name, values in numeric_columns.items()
    }
    columns |= {"valid_time": batch.time, "status": batch.status, **labels}
    return pd.DataFrame({name: columns[name] for name in COLUMNS})


def _get_track_labels(track: Track, forecast: Forecast) -> dict[str, object]:
    origin = forecast.origin
    return {
        name: getattr(track, name)
        for name in ("storm", "model", "stage", "member", "wind_period_min")
    } | {
        "cycle": track.base_time,
        "name": forecast.storm.name,
        "end_reason": track.end,
        "member_weight": np.nan if track.member is None else track.weight,
        "kind": origin.kind,
        "fix": origin.fix,
        "source_model": origin.model,
        "source_cycle": origin.cycle.isoformat(),
    }


def _stack_spreads(tracks: Sequence[Track], track_index: np.ndarray) -> np.ndarray:
    """Return an array of shape (len(_ALL_SPREAD_COLUMNS), row), NaN where a track has no spread."""
    columns = np.full((len(_ALL_SPREAD_COLUMNS), len(track_index)), np.nan)
    if spreads := [track.spread for track in tracks if track.spread]:
        blocks = (
            np.concatenate([getattr(spread, name) for spread in spreads]).T
            for name in (*SPREAD_COLUMNS, "wind_ms", "pressure_hpa")
        )
        has_spread = np.array([track.spread is not None for track in tracks])
        columns[:, has_spread[track_index]] = np.vstack(list(blocks))
    return columns
