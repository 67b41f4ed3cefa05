"""GeoJSON writer for forecasts: a line for each track and a point for each fix.

Lines are split at the antimeridian, as RFC 7946 recommends.
"""

import json
from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np
import pandas as pd

from engine.core.forecast import DISCLAIMER

_TRACK_PROPERTIES = [
    "storm",
    "name",
    "model",
    "stage",
    "cycle",
    "member",
    "end_reason",
    "kind",
    "fix",
]


def iter_geojson_chunks(tables: Iterable[pd.DataFrame], comment: str) -> Iterator[str]:
    """Yield the text of one FeatureCollection, a chunk per `forecast_table` in `tables`."""
    comment_json = json.dumps(f"{DISCLAIMER} {comment}".strip())
    yield f'{{"type": "FeatureCollection", "comment": {comment_json}, "features": ['
    for index, rows in enumerate(tables):
        separator = ", " if index else ""
        yield separator + json.dumps(_build_features(rows))[1:-1]
    yield "]}"


def _build_features(rows: pd.DataFrame) -> list[dict]:
    tracks: dict[tuple, list[dict]] = {}
    for row in json.loads(rows.to_json(orient="records", date_format="iso", date_unit="s")):
        row["cycle"] += "Z"
        row["valid_time"] += "Z"
        tracks.setdefault(tuple(row[name] for name in _TRACK_PROPERTIES), []).append(row)
    features = []
    for labels, fixes in tracks.items():
        points = [[fix["lon"], fix["lat"]] for fix in fixes]
        if len(points) > 1:
            segments = _split_at_antimeridian(points)
            geometry_type, line = (
                ("LineString", segments[0]) if len(segments) == 1 else ("MultiLineString", segments)
            )
            features.append(
                _make_feature(geometry_type, line, dict(zip(_TRACK_PROPERTIES, labels)))
            )
        features += [_make_feature("Point", point, fix) for point, fix in zip(points, fixes)]
    return features


def _make_feature(geometry_type: str, coordinates: list, properties: dict) -> dict:
    return {
        "type": "Feature",
        "geometry": {"type": geometry_type, "coordinates": coordinates},
        "properties": properties,
    }


def _split_at_antimeridian(points: list[list[float]]) -> list[list[list[float]]]:
    """Split a line of [lon, lat] points at each crossing, interpolating the latitude there."""
    segments = [[points[0]]]
    for (lon0, lat0), (lon1, lat1) in pairwise(points):
        if abs(lon1 - lon0) > 180:
            antimeridian_lon = float(np.sign(lon0)) * 180
            lon_step = (lon1 + 2 * antimeridian_lon - lon0) or 1
            lat = round(lat0 + (lat1 - lat0) * (antimeridian_lon - lon0) / lon_step, 3)
            segments[-1].append([antimeridian_lon, lat])
            segments.append([[-antimeridian_lon, lat]])
        segments[-1].append([lon1, lat1])
    return segments
