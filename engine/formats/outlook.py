"""Reader for NHC's tropical weather outlook (KMZ)."""

import re
import zipfile
import zlib
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd

from engine.core.environment import OutlookArea
from engine.exceptions import EyewallError

MAX_KML_BYTES = 10_000_000


def read_outlook(path: Path) -> list[OutlookArea]:
    """Return one area per disturbance: its polygon, or else its point. The list may be empty.

    Raises:
        EyewallError: If the file is corrupt or is not an outlook.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            (name,) = (name for name in archive.namelist() if name.endswith(".kml"))
            document = ElementTree.fromstring(archive.open(name).read(MAX_KML_BYTES))
        issued = pd.Timestamp(document.findtext(".//{*}name", "").rpartition(" - ")[2])
        areas: dict[str, OutlookArea] = {}
        for placemark in document.iterfind(".//{*}Placemark"):
            data = {
                item.get("name"): item.findtext("{*}value", "")
                for item in placemark.iterfind(".//{*}Data")
            }
            boundary = placemark.findtext(".//{*}outerBoundaryIs//{*}coordinates")
            coordinates = boundary or placemark.findtext(".//{*}Point/{*}coordinates")
            if (
                coordinates
                and "Disturbance" in data
                and (boundary or data["Disturbance"] not in areas)
            ):
                areas[data["Disturbance"]] = _parse_area(issued, data, coordinates)
    except (zipfile.BadZipFile, zlib.error, ElementTree.ParseError, ValueError, KeyError) as error:
        raise EyewallError(f"{path} is not NHC's outlook, or is damaged.") from error
    return list(areas.values())


def _parse_area(issued: pd.Timestamp, data: dict, coordinates: str) -> OutlookArea:
    lon, lat = np.array([point.split(",")[:2] for point in coordinates.split()], float).T
    heading = re.match(r"\s*(?:\d+\.)?\s*([^:]{1,80}):", data.get("Discussion", ""))
    probability_2d, probability_7d = (
        int(re.sub(r"\D", "", data[f"{days}day_percentage"])) / 100 for days in (2, 7)
    )
    name = heading[1] if heading else f"Disturbance {data['Disturbance']}"
    return OutlookArea(issued, name, lat, lon, probability_2d, probability_7d)
