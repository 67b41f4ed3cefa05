"""Indexing of GRIB 1 and 2 files. Each unique header is read once; values are decoded lazily."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from engine.core.fields import UNNAMED_MODEL, PartialDecoder
from engine.core.grid import Grid
from engine.core.units import to_utc
from engine.exceptions import EyewallError
from engine.formats.fields.file_bytes import FileBytes
from engine.formats.fields.grib_layout import scan_fields
from engine.formats.fields.grib_message import MessageLocation, read_header, read_values
from engine.formats.fields.planes import FileIndex, PlaneEntry
from engine.formats.fields.variables import (
    GRIB_MODELS,
    get_unit_factor,
    identify_variable,
    match_model_name,
)
from engine.utils.isolation import PARALLEL_DECODERS
from engine.utils.paths import compute_fingerprint
from engine.utils.process import DECODER_THREAD_COUNT

_MIN_PARALLEL_HEADERS = 8  # fewer are read on the calling thread
_UNSUPPORTED_LEVEL_TYPES = {
    "hybrid",
    "sigma",
    "tropopause",
    "maxWind",
    "potentialVorticity",
    "pressureFromGroundLayer",
}


@dataclass(frozen=True)
class _HeaderGroup:
    """A cache key for the fields that share a header, so that ecCodes reads it once per run.

    `example` is any one of those fields, and `step_h` is its step.
    """

    header: bytes
    example: MessageLocation = field(compare=False)
    step_h: int = field(compare=False)


class _FieldMetadata(NamedTuple):
    """The decoded header of a `_HeaderGroup`. A field's valid time is `base_time` plus its step."""

    centre: str
    process: str
    cycle: pd.Timestamp
    base_time: pd.Timestamp
    member: int
    variable: str
    rank: int
    factor: float
    grid: Grid


def index_grib(path: Path) -> FileIndex:
    """Index every plane of a GRIB file that is a supported variable.

    Raises:
        EyewallError: If a header is corrupt, or its grid or units are unsupported.
    """
    file_fingerprint = compute_fingerprint(path)
    with path.open("rb") as file:
        fields, is_truncated = scan_fields(FileBytes(file))
    groups = {
        header: _HeaderGroup(header, MessageLocation(path, file_fingerprint, spans), step_h)
        for spans, header, step_h in reversed(fields)
    }
    with ThreadPoolExecutor(DECODER_THREAD_COUNT) as pool:
        map_groups = map if len(groups) < _MIN_PARALLEL_HEADERS else pool.map
        metadata_by_header = dict(zip(groups, map_groups(_read_metadata, groups.values())))
    entries = [
        PlaneEntry(
            _infer_model(metadata.centre, metadata.process, path.name),
            metadata.cycle,
            metadata.base_time + np.timedelta64(step_h, "h"),
            metadata.member,
            metadata.variable,
            metadata.rank,
            metadata.grid,
            str(path),
            PartialDecoder(partial(_decode_plane, MessageLocation(path, file_fingerprint, spans))),
            metadata.factor,
        )
        for spans, header, step_h in fields
        if (metadata := metadata_by_header[header])
    ]
    return FileIndex(entries, is_truncated)


@lru_cache(256)
def _infer_model(centre: str, process: str, file_name: str) -> str:
    header_model = GRIB_MODELS.get((centre, process))
    if (
        header_model in (None, "GFS")
        and (file_name_model := match_model_name(file_name))
        and (header_model is None or file_name_model == "GraphCast")
    ):
        # ai-models and NOAA's GraphCast copy the header of their initial analysis.
        return file_name_model
    return header_model or (UNNAMED_MODEL if centre in ("ecmf", "kwbc") else centre.upper())


@lru_cache(4096)
def _read_metadata(group: _HeaderGroup) -> _FieldMetadata | None:
    """Decode the header of `group`, or return None if its variable is unsupported."""
    path = group.example.path
    header = PARALLEL_DECODERS.run(path, read_header, group.example)
    name, level = header.name, header.level
    if header.level_type == "heightAboveGround" and name in ("u", "v") and level in (0, 10):
        name += "10"
    first_h, last_h = header.span_h
    # Exclude accumulations from step 0, and ERA5's hourly accumulations.
    if name == "tp" and 0 < first_h < last_h - 1:
        name = "tp6" if last_h - first_h == 6 else ""
    variable_and_rank = identify_variable(
        name, level if header.level_type == "isobaricInhPa" else None
    )
    is_spectral = header.grid_type == "sh" and name != "msl"  # MARS's upper-air fields
    if variable_and_rank is None or header.level_type in _UNSUPPORTED_LEVEL_TYPES or is_spectral:
        return None
    if header.grid is None:
        raise EyewallError(
            f"{path} is on a {header.grid_type} grid; regrid it to regular latitudes and"
            " longitudes."
        )
    try:
        cycle, valid = (
            to_utc(datetime.fromisoformat(time)) for time in (header.cycle, header.valid)
        )
    except ValueError as error:
        raise EyewallError(f"{path} is damaged: {header.valid} is not a date.") from error
    base_time = valid - np.timedelta64(group.step_h, "h")
    return _FieldMetadata(
        header.centre,
        header.process,
        cycle,
        base_time,
        header.member,
        *variable_and_rank,
        get_unit_factor(variable_and_rank[0], name, header.units, str(path)),
        header.grid,
    )


def _decode_plane(message: MessageLocation, first_row: int) -> np.ndarray:
    plane, northward, eastward = PARALLEL_DECODERS.run(
        message.path, read_values, message, first_row
    )
    return plane[::northward, ::eastward]
