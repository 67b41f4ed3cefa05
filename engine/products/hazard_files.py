"""Hazard exports: point outlooks as tables, and the cone, radii and probabilities as GIS files."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import shapely

from engine.core.forecast import DISCLAIMER, Forecast
from engine.core.units import PROBABILITY_PERIOD_H, WIND_THRESHOLDS_KT
from engine.exceptions import EyewallError
from engine.formats.exports.areas import Area, format_areas_geojson, format_areas_kml
from engine.formats.exports.delimited import format_csv
from engine.formats.exports.write import check_suffix
from engine.geography.towns import Place
from engine.hazards.outlines import compute_radii_outline
from engine.hazards.polygons import compute_polygons
from engine.products.formatting.phrases import SURGE_DISCLAIMER, list_caveats
from engine.products.formatting.units import Units
from engine.products.symbology import (
    CONE_COLOUR,
    PROBABILITY_COLOURS,
    PROBABILITY_LEVELS,
    RADII_COLOURS,
)
from engine.utils.paths import write_bytes_atomic

if TYPE_CHECKING:
    from engine.hazards.hazards import Hazards
    from engine.hazards.places import Outlook

FORMATS = {".geojson": "GeoJSON", ".kml": "KML", ".nc": "NetCDF"}
TABLE_FORMATS = (".csv", ".json")
# The columns of `build_outlook_table`, before those of its 12 h periods.
_OUTLOOK_COLUMNS = (
    "storm,name,model,kind,fix,cycle,place,lat,lon,zone,threshold_kt,chance,earliest,likeliest,"
    "ends,closest_km,closest_time,strike_chance"
)


def _get_forecast_metadata(forecast: Forecast) -> dict[str, str]:
    return {
        "storm": forecast.storm.id,
        "name": forecast.storm.name,
        "model": forecast.model,
        "kind": forecast.origin.kind,
        "fix": forecast.origin.fix,
        "cycle": f"{forecast.cycle.isoformat()}Z",
    }


def outlook_table(hazards: Hazards, places: Iterable[Place | str]) -> pd.DataFrame:
    """Return the wind probabilities and timing at each place, as `--outlook` writes them.

    Args:
        hazards: The hazards of one forecast.
        places: Town names, `"LAT,LON"` strings or `Place` objects.

    Returns:
        A row for each place and wind threshold, with its probability (`chance`), its times in UTC,
        the closest approach, and the probability in each 12 h period.

    Raises:
        EyewallError: If a place is not found.
    """
    return build_outlook_table(hazards.forecast, map(hazards.at, places))


def build_outlook_table(forecast: Forecast, outlooks: Iterable[Outlook]) -> pd.DataFrame:
    """Return the table of `outlook_table` from `outlooks` that are already computed."""

    def format_timestamp(time: pd.Timestamp | None) -> str | None:
        return f"{time.isoformat()}Z" if time else None

    return pd.DataFrame(
        _get_forecast_metadata(forecast)
        | {
            "place": outlook.place.name,
            "lat": outlook.place.lat,
            "lon": outlook.place.lon,
            "zone": outlook.place.zone,
        }
        | {"threshold_kt": wind.threshold_kt, "chance": wind.chance}
        | {
            name: format_timestamp(getattr(wind, name))
            for name in ("earliest", "likeliest", "ends")
        }
        | {
            "closest_km": round(outlook.closest_km),
            "closest_time": format_timestamp(outlook.closest_time),
            "strike_chance": round(outlook.strike_chance, 3),
        }
        | {
            _format_period_column(index): probability
            for index, probability in enumerate(wind.by_period)
        }
        for outlook in outlooks
        for wind in outlook.winds
    )


def _format_period_column(index: int) -> str:
    return f"chance_{PROBABILITY_PERIOD_H * index}_{PROBABILITY_PERIOD_H * (index + 1)}h"


def write_outlooks(table: pd.DataFrame, path: Path) -> None:
    """Write a table from `outlook_table` to `path`, as .csv or .json."""
    is_csv = check_suffix(path, TABLE_FORMATS) == ".csv"
    write_bytes_atomic(
        path, (format_csv(table) if is_csv else table.to_json(orient="records", indent=1)).encode()
    )


def write_empty_outlooks(path: Path) -> None:
    """Replace `path` with a .csv or .json table of no rows."""
    is_csv = check_suffix(path, TABLE_FORMATS) == ".csv"
    write_bytes_atomic(path, f"{_OUTLOOK_COLUMNS}\n".encode() if is_csv else b"[]")


def write_empty_hazards(path: Path) -> None:
    """Replace `path` with a hazards file of no forecasts, in the format of its suffix."""
    write_bytes_atomic(path, serialize_hazards([], check_suffix(path, tuple(FORMATS))))


def write_hazards(hazards: Hazards | Sequence[Hazards], path: str | os.PathLike[str]) -> None:
    """Write the cone, wind radii and probabilities to a file, atomically.

    Args:
        hazards: The hazards of one forecast or of several.
        path: A `.geojson` or `.kml` file for polygons, or a `.nc` file for one forecast's grids.

    Raises:
        EyewallError: If `hazards` is empty or has several forecasts for `.nc`, the suffix is
            unknown, or the file cannot be written.
    """
    hazards_list = hazards if isinstance(hazards, Sequence) else [hazards]
    if not hazards_list:
        raise EyewallError("There is nothing to write: `hazards` is empty.")
    write_bytes_atomic(
        Path(path), serialize_hazards(hazards_list, check_suffix(Path(path), tuple(FORMATS)))
    )


def serialize_hazards(hazards_list: Sequence[Hazards], suffix: str) -> bytes:
    """Return the contents of a hazards file in the format that `suffix` names."""
    warnings = dict.fromkeys(
        flag for hazards in hazards_list for flag in list_caveats(hazards.forecast, Units())
    )
    comment = " ".join([DISCLAIMER, SURGE_DISCLAIMER, *warnings])
    if suffix == ".nc":
        if len(hazards_list) > 1:
            raise EyewallError(
                "A NetCDF file holds one forecast's hazards; choose a storm, a model and a cycle."
            )
        if not hazards_list:
            return _serialize_empty_netcdf(comment)
        return _serialize_netcdf(hazards_list[0], comment)
    areas = [area for hazards in hazards_list for area in _iter_areas(hazards)]
    if suffix == ".kml":
        return format_areas_kml(
            areas, comment, ("storm", "model", "cycle", "layer", "threshold_kt")
        ).encode()
    return format_areas_geojson(areas, comment).encode()


def _iter_areas(hazards: Hazards) -> Iterator[Area]:
    metadata, track = _get_forecast_metadata(hazards.forecast), hazards.track
    cone = shapely.Polygon(np.column_stack(hazards.cone[::-1]))
    yield Area("Cone: the centre, 2 times in 3", cone, CONE_COLOUR, metadata | {"layer": "cone"})
    for index in np.flatnonzero(np.isin(track.lead_h, [0, *hazards.forecast.best.lead_h])).tolist():
        time_properties = {
            "lead_h": float(track.lead_h[index]),
            "valid_time": f"{track.time[index]}Z",
        }
        for threshold_index, (kt, colour) in enumerate(zip(WIND_THRESHOLDS_KT, RADII_COLOURS)):
            polygon = shapely.Polygon(
                np.column_stack(compute_radii_outline(track, index, threshold_index)[::-1])
            )
            properties = metadata | {"layer": "radii", "threshold_kt": kt} | time_properties
            yield Area(f"{kt} kt wind at {track.lead_h[index]:g} h", polygon, colour, properties)
    layers: list = [("the centre within 120 km", hazards.strike, {"layer": "strike_chance"})]
    layers += [
        (f"{kt} kt wind", hazards.wind(kt), {"layer": "wind_chance", "threshold_kt": kt})
        for kt in WIND_THRESHOLDS_KT
    ]
    for title, probabilities, layer in layers:
        for level, colour in zip(PROBABILITY_LEVELS, PROBABILITY_COLOURS):
            polygons = compute_polygons(
                probabilities.lat, probabilities.lon, probabilities.values, level
            )
            yield Area(
                f"{level:.0%} or more chance of {title}",
                polygons,
                colour,
                metadata | layer | {"chance": level},
            )


def _serialize_empty_netcdf(comment: str) -> bytes:
    from engine.formats.exports.grids import encode_grids_netcdf

    return encode_grids_netcdf({}, {"comment": comment})


def _serialize_netcdf(hazards: Hazards, comment: str) -> bytes:
    from engine.formats.exports.grids import encode_grids_netcdf

    period, arrival = f"by {hazards.track.lead_h[-1]:g} h", hazards.arrival
    probability_maps = {"strike_chance": (hazards.strike, "the centre within 120 km")}
    probability_maps |= {
        f"wind_chance_{kt}kt": (hazards.wind(kt), f"a 1-minute wind of {kt} kt")
        for kt in WIND_THRESHOLDS_KT
    }
    grids: dict = {
        name: (grid, {"long_name": f"chance of {description} {period}", "units": "1"})
        for name, (grid, description) in probability_maps.items()
    }
    for name, hours in (("earliest", arrival.earliest_h), ("likeliest", arrival.likeliest_h)):
        attributes = {"long_name": f"{name} arrival of gales, after the cycle", "units": "hour"}
        grids[f"{name}_gales"] = (arrival.lat, arrival.lon, hours), attributes
    return encode_grids_netcdf(
        grids, _get_forecast_metadata(hazards.forecast) | {"comment": comment}
    )
