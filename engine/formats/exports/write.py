"""Forecast export, in the format that the file suffix selects."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import numpy as np
import pandas as pd

from engine.core.forecast import Forecast
from engine.core.geodesy import format_position
from engine.core.units import KNOT_MS
from engine.exceptions import EyewallError
from engine.formats.exports.adeck import iter_adeck_chunks
from engine.formats.exports.delimited import format_csv
from engine.formats.exports.geojson import iter_geojson_chunks
from engine.formats.exports.table import COLUMNS, forecast_table
from engine.utils.paths import replace_atomically, truncate_filename, write_bytes_atomic

FORMATS = {".csv": "CSV", ".dat": "ATCF", ".geojson": "GeoJSON", ".nc": "NetCDF"}
TRACKS_PER_CHUNK = 1000
SIMULATED_NOTE = "Made from a simulated run: a demonstration, not a forecast."


def check_suffix(path: Path, suffixes: Sequence[str] = tuple(FORMATS)) -> str:
    """Return the lower-case suffix of `path`.

    Raises:
        EyewallError: If it is not in `suffixes`.
    """
    if path.suffix.lower() not in suffixes:
        raise EyewallError(
            f"Cannot tell the format of {path.name}; end its name with {', '.join(suffixes)}."
        )
    return path.suffix.lower()


def make_file_name(forecast: Forecast, suffix: str) -> str:
    """Return a download file name from the storm id, model, cycle and any corrected fix."""
    stem = f"{forecast.storm.id}_{forecast.model}_{forecast.cycle:%Y%m%d%H}"
    if forecast.origin.fix == "corrected":
        track = forecast.storm.track
        position = format_position(track.lat[-1], track.lon[-1]).replace("°", "")
        stem += f"_corrected-fix-{position}"
        if track.wind_ms[-1] > 0:
            stem += f"-{track.wind_ms[-1] / KNOT_MS:.0f}kt"
    return truncate_filename(re.sub(r"[^\w.-]+|\.(?!\d)", "-", stem) + suffix)


def encode_forecasts(forecasts: Sequence[Forecast], suffix: str) -> bytes:
    """Return the contents of a file of `forecasts` in the format of `suffix`."""
    return b"".join(_encode_chunks(forecasts, suffix))


def write(forecasts: Forecast | Sequence[Forecast], path: str | os.PathLike[str]) -> None:
    """Write forecasts to a file atomically: a failed write leaves any existing file intact.

    Args:
        forecasts: One forecast, or a sequence of them.
        path: The output file. Its suffix selects the format: `.csv`, `.dat` (ATCF a-deck),
            `.geojson` or `.nc`.

    Raises:
        EyewallError: If `forecasts` is empty, the suffix is unsupported, or the write fails.
    """
    forecast_list = [forecasts] if isinstance(forecasts, Forecast) else forecasts
    if not forecast_list:
        raise EyewallError("There is no forecast to write: `forecasts` is empty.")
    chunks = _encode_chunks(forecast_list, check_suffix(Path(path)))
    with replace_atomically(Path(path)) as temporary_path, temporary_path.open("wb") as file:
        file.writelines(chunks)


def write_empty_file(path: Path) -> None:
    """Replace `path` with a valid file of no forecasts, in the format of its suffix."""
    suffix, rows = check_suffix(path), pd.DataFrame(columns=COLUMNS)
    if suffix == ".nc":
        from engine.formats.exports.track_netcdf import encode_track_netcdf

        data = encode_track_netcdf(rows.astype(float), "")
    elif suffix == ".csv":
        data = rows.to_csv(index=False, lineterminator="\n").encode()
    else:
        data = encode_forecasts([], suffix)
    write_bytes_atomic(path, data)


def _encode_chunks(forecasts: Sequence[Forecast], suffix: str) -> Iterable[bytes]:
    """Return the file in chunks. Text formats are lazy, so that a season fits in memory."""
    comment = SIMULATED_NOTE if any(forecast.simulated for forecast in forecasts) else ""
    if suffix == ".nc":
        from engine.formats.exports.track_netcdf import encode_track_netcdf

        return [encode_track_netcdf(forecast_table(forecasts), comment)]
    chunks_by_suffix = {
        ".csv": (
            format_csv(rows, header=not index) for index, rows in enumerate(_iter_tables(forecasts))
        ),
        ".dat": iter_adeck_chunks(forecasts),
        ".geojson": iter_geojson_chunks(_iter_tables(forecasts), comment),
    }
    return map(str.encode, chunks_by_suffix[suffix])


def _iter_tables(forecasts: Sequence[Forecast]) -> Iterator[pd.DataFrame]:
    """Yield a `forecast_table` for each run of forecasts with about `TRACKS_PER_CHUNK` tracks."""
    cumulative_counts = np.cumsum([len(forecast.all_tracks) for forecast in forecasts])
    for _, chunk in groupby(
        zip(cumulative_counts // TRACKS_PER_CHUNK, forecasts), key=itemgetter(0)
    ):
        yield forecast_table([forecast for _, forecast in chunk])
