"""Reader for Eyewall's own GeoJSON exports."""

import json

import pandas as pd

from engine.exceptions import UnknownFormatError
from engine.formats.tracks import table
from engine.formats.tracks.fixes import TrackFileContents


def read_geojson(text: str, file: str) -> TrackFileContents:
    """Rebuild the tracks from the Point features, which hold their fixes.

    Raises:
        UnknownFormatError: If `text` is not an Eyewall export.
    """
    try:
        points = [
            feature["properties"]
            for feature in json.loads(text)["features"]
            if feature["geometry"]["type"] == "Point"
        ]
        return TrackFileContents(
            guidance=table.build_guidance(table.normalize_exported_table(pd.DataFrame(points)))
        )
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise UnknownFormatError(
            f"{file} is JSON, but not a forecast that Eyewall wrote."
        ) from error
