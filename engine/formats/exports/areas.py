"""GeoJSON and KML writers for geographic areas, split at the antimeridian."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple
from xml.etree import ElementTree

import shapely
from shapely import affinity
from shapely.geometry import mapping

COORDINATE_PRECISION_DEG = 0.001
FILL_ALPHA = "66"


class Area(NamedTuple):
    """A named geometry, whose longitudes may exceed 180 degrees. `colour` is #rrggbb."""

    name: str
    geometry: shapely.Geometry
    colour: str
    properties: dict[str, Any]


def _split_into_polygons(area: Area) -> list[shapely.Polygon]:
    """Split `area` at the antimeridian, with anticlockwise exteriors as both formats require."""
    geometry, globe = shapely.make_valid(area.geometry), shapely.box(-180, -90, 180, 90)
    shifted_copies = (
        affinity.translate(geometry, degrees).intersection(globe) for degrees in (-360, 0, 360)
    )
    parts = shapely.get_parts(
        shapely.get_parts(
            [shapely.set_precision(shifted, COORDINATE_PRECISION_DEG) for shifted in shifted_copies]
        )
    )
    return [
        shapely.orient_polygons(part)
        for part in parts
        if isinstance(part, shapely.Polygon) and part.area
    ]


def format_areas_geojson(areas: Sequence[Area], comment: str) -> str:
    """Return a GeoJSON FeatureCollection with one feature per non-empty area."""
    features = [
        {
            "type": "Feature",
            "geometry": mapping(shapely.MultiPolygon(polygons)),
            "properties": {"title": area.name} | area.properties,
        }
        for area in areas
        if (polygons := _split_into_polygons(area))
    ]
    return json.dumps({"type": "FeatureCollection", "comment": comment, "features": features})


def format_areas_kml(areas: Sequence[Area], comment: str, group_by: Sequence[str]) -> str:
    """Return KML with one Placemark per non-empty area.

    Placemarks are grouped into a `Folder` element for each value of the properties `group_by`.
    """
    root = ElementTree.Element("kml", xmlns="http://www.opengis.net/kml/2.2")
    document, group_elements = _add_element(root, "Document"), {}
    _add_element(document, "description", comment)
    for area in areas:
        if polygons := _split_into_polygons(area):
            title = " ".join(
                str(area.properties[name]) for name in group_by if area.properties.get(name)
            )
            if title not in group_elements:
                group_elements[title] = _add_element(document, "Folder")
                _add_element(group_elements[title], "name", title)
            _add_placemark(group_elements[title], area, polygons)
    return ElementTree.tostring(root, "unicode", xml_declaration=True)


def _add_element(
    parent: ElementTree.Element, path: str, text: str | None = None
) -> ElementTree.Element:
    """Append the nested elements of a slash-separated `path`, and return the innermost."""
    for tag in path.split("/"):
        parent = ElementTree.SubElement(parent, tag)
    parent.text = text
    return parent


def _add_placemark(
    parent: ElementTree.Element, area: Area, polygons: list[shapely.Polygon]
) -> None:
    bgr_hex = bytes.fromhex(area.colour[1:])[::-1].hex()  # KML colours are aabbggrr
    placemark = _add_element(parent, "Placemark")
    _add_element(placemark, "name", area.name)
    style = _add_element(placemark, "Style")
    _add_element(style, "LineStyle/color", f"ff{bgr_hex}")
    _add_element(style, "PolyStyle/color", FILL_ALPHA + bgr_hex)
    data = _add_element(placemark, "ExtendedData")
    for name, value in area.properties.items():
        _add_element(ElementTree.SubElement(data, "Data", name=name), "value", str(value))
    multi_geometry = _add_element(placemark, "MultiGeometry")
    for polygon in polygons:
        node = _add_element(multi_geometry, "Polygon")
        for index, ring in enumerate((polygon.exterior, *polygon.interiors)):
            points = " ".join(f"{lon:.3f},{lat:.3f}" for lon, lat in ring.coords)
            _add_element(
                node, f"{'inner' if index else 'outer'}BoundaryIs/LinearRing/coordinates", points
            )
