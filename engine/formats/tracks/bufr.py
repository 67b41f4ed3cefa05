"""Reader for ECMWF's BUFR cyclone tracks: one message per storm, and one subset per member."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import eccodes
import numpy as np
import pandas as pd

from engine.core.track import Track
from engine.core.track_batch import TrackBatch
from engine.core.units import HOUR, MODEL_WIND_PERIOD
from engine.exceptions import EyewallError
from engine.formats import eccodes_lock
from engine.formats.fields.variables import match_model_name
from engine.formats.tracks import fixes
from engine.formats.tracks.fixes import TrackFileContents
from engine.formats.tracks.tcvitals import BASINS

_DECODE_ERRORS = (eccodes.CodesInternalError, ValueError, IndexError)
_UNPACK_FLAT = 2  # skips ecCodes' tree of values, which is a third of the decoding time
_HIGH_RESOLUTION = 0  # a value of ensembleForecastType
# WMO Table B descriptors, by column.
_DESCRIPTORS = {
    "date": (4001, 4002, 4003, 4004),
    "member": (1091,),
    "kind": (1092,),
    "lead": (4024,),
    "lat": (5001, 5002),
    "lon": (6001, 6002),
    "pressure": (10051,),
    "wind": (11012,),
    "threshold": (19003,),
    "radius": (19004,),  # for each threshold, in the quadrants clockwise from north
}
_THRESHOLDS_MS = (18, 26, 33)
_REPLICATION_BASE, _REPLICATION_STRIDE = 100_000, 1000  # 1XX000 repeats XX descriptors
# The positions are the observed centre, then pairs of forecast centre and maximum-wind location.
_CENTRES = slice(1, None, 2)


def read_bufr(path: Path) -> TrackFileContents:
    """Read one track per storm and member. An invalid message is skipped and reported.

    Raises:
        EyewallError: If the file is corrupt, or all of its tracks are unreadable.
    """
    contents, model, message_number = TrackFileContents(), _infer_model(path), 0
    try:
        with path.open("rb") as file, eccodes_lock.get_lock():
            while (handle := eccodes.codes_bufr_new_from_file(file)) is not None:
                message_number += 1
                try:
                    eccodes.codes_set(handle, "skipExtraKeyAttributes", 1)
                    eccodes.codes_set(handle, "unpack", _UNPACK_FLAT)
                    contents.guidance += _read_member_tracks(handle, model)
                except (*_DECODE_ERRORS, EyewallError) as error:
                    contents.skipped.append(f"{path}, message {message_number}: skipped ({error}).")
                finally:
                    eccodes.codes_release(handle)
    except _DECODE_ERRORS as error:
        raise EyewallError(f"{path} is damaged or cut short ({error}).") from error
    if contents.skipped and not contents.guidance:
        raise EyewallError(f"{path} is damaged, or is not ECMWF's cyclone tracks.")
    return contents


def _infer_model(path: Path) -> str:
    """Return the default model: AIFS if the file name or ECMWF's directory says so, else IFS."""
    words = set(re.findall("[a-z]+", path.name.lower()))
    is_in_aifs_directory = any(
        part.lower() in ("aifs", "aifs-single", "aifs-ens") for part in path.parts[-4:]
    )
    return "AIFS" if words & {"aifs", "ifs"} == {"aifs"} or is_in_aifs_directory else "IFS"


def _get_first_string(handle: Any, *keys: str) -> str:
    """Return the value of the first of `keys` that is defined, or an empty string."""
    defined = (key for key in keys if eccodes.codes_is_defined(handle, key))
    return next((eccodes.codes_get_string(handle, key).strip() for key in defined), "")


def _make_storm_id(label: str, epoch_s: int, lat: float) -> str:
    """Convert a label such as 09L to an ATCF id.

    Any other label, such as XXX, is returned unchanged, and is later matched by position.
    """
    if not (match := re.fullmatch(r"(\d+)([A-Z])", label)):
        return label
    basin = BASINS.get(match[2], "IO")
    return fixes.make_atcf_id(basin, int(match[1]), epoch_s, lat)


def _read_descriptors(handle: Any) -> np.ndarray:
    """Return the descriptor of each value in a subset, with delayed replications expanded."""
    descriptors = eccodes.codes_get_long_array(handle, "expandedDescriptors")
    if (descriptors < _REPLICATION_BASE).all():
        return descriptors
    counts = eccodes.codes_get_long_array(handle, "delayedDescriptorReplicationFactor")
    return _expand_replications(descriptors, iter(counts))


def _expand_replications(descriptors: np.ndarray, counts: Iterator[int]) -> np.ndarray:
    """Expand delayed replications recursively. Each occurrence consumes one item of `counts`."""
    if not len(indices := np.flatnonzero(descriptors >= _REPLICATION_BASE)):
        return descriptors
    index = indices[0]
    stop = index + 2 + (descriptors[index] - _REPLICATION_BASE) // _REPLICATION_STRIDE
    repeated = [
        _expand_replications(descriptors[index + 2 : stop], counts) for _ in range(next(counts, 0))
    ]
    return np.concatenate(
        [
            descriptors[:index],
            descriptors[[index + 1]],
            *repeated,
            _expand_replications(descriptors[stop:], counts),
        ]
    )


def _extract_radii_km(columns: dict[str, np.ndarray], step_count: int) -> np.ndarray:
    """Return radii of shape (member, step, threshold, quadrant).

    All are NaN unless every step has the thresholds `_THRESHOLDS_MS`.
    """
    member_count = len(columns["radius"])
    is_standard = (columns["threshold"][0, :, None] == _THRESHOLDS_MS).any(axis=1)
    if is_standard.sum() != step_count * len(_THRESHOLDS_MS):
        return np.full((member_count, step_count, len(_THRESHOLDS_MS), 4), np.nan)
    return (
        columns["radius"]
        .reshape(member_count, -1, 4)[:, is_standard]
        .reshape(member_count, step_count, -1, 4)
        / 1000
    )


def _read_columns(handle: Any) -> dict[str, np.ndarray]:
    """Return each column of `_DESCRIPTORS` with shape (member, occurrence), NaN where missing."""
    descriptors = _read_descriptors(handle)
    member_count = eccodes.codes_get_long(handle, "numberOfSubsets")
    values = eccodes.codes_get_double_array(handle, "numericValues").reshape(
        member_count, len(descriptors)
    )
    values[values == eccodes.CODES_MISSING_DOUBLE] = np.nan
    return {
        name: values[:, (descriptors[:, None] == column_descriptors).any(axis=1)]
        for name, column_descriptors in _DESCRIPTORS.items()
    }


def _read_member_tracks(handle: Any, default_model: str) -> list[Track]:
    columns = _read_columns(handle)
    label = _get_first_string(handle, "stormIdentifier", "stormIdentifierLong")
    model_identifier = _get_first_string(handle, "numericalModelIdentifier")
    model = match_model_name(model_identifier) or model_identifier or default_model
    epoch_s = int(pd.Timestamp(*map(int, columns["date"][0, :4])).timestamp())
    cycle = fixes.to_timestamp(epoch_s)
    lead_h = np.pad(columns["lead"], ((0, 0), (1, 0)))
    lat, lon = columns["lat"][:, _CENTRES], columns["lon"][:, _CENTRES]
    radii_km = _extract_radii_km(columns, lead_h.shape[1])
    is_valid = np.isfinite(lead_h + lat + lon)
    members = np.flatnonzero(is_valid.any(axis=1))

    def make_labels(index: int, first_lat: float) -> dict[str, Any]:
        is_deterministic = len(lead_h) == 1 or columns["kind"][index, 0] == _HIGH_RESOLUTION
        return {
            "wind_period_min": MODEL_WIND_PERIOD,
            "storm": _make_storm_id(label, epoch_s, first_lat),
            "model": model if is_deterministic else f"{model} ENS",
            "cycle": cycle,
            "member": None if is_deterministic else int(columns["member"][index, 0]),
        }

    batch = TrackBatch(
        is_valid.sum(axis=1)[members],
        (cycle.to_datetime64() + lead_h[is_valid] * HOUR).astype("datetime64[s]"),
        lat[is_valid],
        lon[is_valid],
        columns["wind"][is_valid],
        columns["pressure"][is_valid] / 100,
        np.full(is_valid.sum(), ""),
        radii_km[is_valid],
    )
    return batch.to_tracks(map(make_labels, members.tolist(), batch.lat[batch.first_row].tolist()))
