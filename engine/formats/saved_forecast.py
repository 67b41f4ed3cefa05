"""The saved-forecast format: a complete `Forecast` as versioned JSON.

Every earlier version stays readable, through `saved_forecast_migrations`.
"""

import json
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
import pandas as pd

from engine.core.forecast import BlendShare, Forecast, StorageRecord
from engine.core.origin import Origin
from engine.core.storm import Storm
from engine.core.track import Spread, Track
from engine.core.units import to_utc
from engine.exceptions import EyewallError
from engine.formats.saved_forecast_migrations import MIGRATIONS

FORMAT, VERSION = "eyewall-forecast", 2


def serialize_forecast(forecast: Forecast) -> str:
    """Return `forecast` as JSON in the current format version."""
    return json.dumps(
        {"format": FORMAT, "version": VERSION} | to_jsonable(forecast), allow_nan=False
    )


def to_jsonable(value: Any) -> Any:
    """Convert a core type, or any of its fields, recursively to JSON-serializable values.

    NaN in an array becomes None, and an all-NaN radii array becomes an empty list.
    """
    if is_dataclass(value):
        field_names = [item.name for item in fields(value)]
        match value:
            case Track():
                field_names.remove("origin")  # stored once, on the forecast
            case Storm():
                field_names.remove(
                    "later_sources"
                )  # always empty for a storm truncated at the cycle
        return {name: to_jsonable(getattr(value, name)) for name in field_names}
    if isinstance(value, np.ndarray):
        if value.dtype.kind != "f":
            return value.astype(str).tolist()
        if value.ndim == 3 and np.isnan(value).all():
            return []
        return np.where(np.isnan(value), np.array(None), value).tolist()
    if isinstance(value, StorageRecord | BlendShare):
        return to_jsonable(value._asdict())
    if isinstance(value, Mapping):
        return {key: to_jsonable(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [to_jsonable(item) for item in value]
    return value.isoformat() if isinstance(value, pd.Timestamp) else value


def deserialize_forecast(text: str, file: str) -> Forecast:
    """Parse a forecast saved in the current or any earlier version. `file` names it in errors.

    Raises:
        EyewallError: If `text` is corrupt or has a newer version.
    """
    try:
        document = json.loads(text)
        for version in range(document["version"], VERSION):
            document = MIGRATIONS[version](document)
        if document["version"] <= VERSION:
            return _build_forecast(document)
    except (ValueError, LookupError, TypeError, AttributeError, EyewallError) as error:
        raise EyewallError(f"{file} is a damaged saved forecast.") from error
    raise EyewallError(f"{file} was saved by a newer Eyewall; upgrade to open it.")


def deserialize_origin(document: dict[str, Any]) -> Origin:
    """Rebuild an `Origin` from the output of `to_jsonable`."""
    parents = tuple(map(deserialize_origin, document["parents"]))
    kwargs: dict[str, Any] = document | {
        "cycle": pd.Timestamp(document["cycle"]),
        "parents": parents,
    }
    return Origin(**kwargs)


def deserialize_record(document: dict[str, Any] | None) -> StorageRecord | None:
    """Rebuild a `StorageRecord`, or None, from the output of `to_jsonable`."""
    if not document:
        return None
    saved_time = document["saved"] and pd.Timestamp(document["saved"])
    return StorageRecord(**document | {"saved": saved_time})


def _build_forecast(document: dict[str, Any]) -> Forecast:
    storm = document["storm"]
    return Forecast(
        Storm(
            **storm | {"track": _build_track(storm["track"]), "aliases": tuple(storm["aliases"])}
        ),
        {stage: _build_track(track) for stage, track in document["tracks"].items()},
        deserialize_origin(document["origin"]),
        {
            stage: tuple(map(_build_track, members))
            for stage, members in document["ensemble"].items()
        },
        tuple(document["source_notes"]),
        tuple(document["correction_notes"]),
        document["provenance"],
        deserialize_record(document["record"]),
        tuple(BlendShare(**share) for share in document["shares"]),
    )


def _build_track(document: dict[str, Any]) -> Track:
    spread = document["spread"] and Spread(
        **{name: np.array(values, float) for name, values in document["spread"].items()}
    )
    kwargs: dict[str, Any] = document | {
        "cycle": document["cycle"] and to_utc(document["cycle"]),
        "spread": spread,
    }
    return Track(**kwargs)
