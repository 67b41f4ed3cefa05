"""Hazard exports for a storm that crosses 180°."""

import json
from xml.etree import ElementTree

import numpy as np
import pytest
import shapely
import xarray as xr

import engine
from tests.support.hazards import make_hazards
from tests.support.storms import make_straight_storm


@pytest.fixture(scope="module")
def hazards(module_home):
    return make_hazards(make_straight_storm(-17, -178, north=-0.3, id="SH052025"))


@pytest.fixture(scope="module")
def directory(hazards, tmp_path_factory):
    directory = tmp_path_factory.mktemp("hazards")
    for suffix in (".geojson", ".kml", ".nc"):
        engine.write_hazards(hazards, directory / f"h{suffix}")
    return directory


@pytest.fixture(scope="module")
def features(directory):
    return [
        (feature["properties"], shapely.geometry.shape(feature["geometry"]))
        for feature in json.loads((directory / "h.geojson").read_text())["features"]
    ]


@pytest.fixture(scope="module")
def grids(directory):
    return xr.load_dataset(directory / "h.nc")


@pytest.fixture(scope="module")
def cell(grids):
    return grids.wind_chance_34kt.sel(lat=-16.6, lon=-181.5, method="nearest")


@pytest.fixture(scope="module")
def probability(hazards, cell):
    return hazards.at(f"{cell.lat:.4f},{cell.lon + 360:.4f}").winds[0].chance


def test_geojson_has_every_layer(features):
    actual = {properties["layer"] for properties, _ in features}
    assert actual == {"cone", "radii", "strike_chance", "wind_chance"}


def test_geojson_polygons_are_split_at_dateline(features):
    assert all(shape.is_valid and max(np.abs(shape.bounds)) <= 180 for _, shape in features)


def test_geojson_contours_match_outlook(features, cell, probability):
    point = shapely.Point(cell.lon + 360, cell.lat)
    for properties, shape in features:
        is_gale_contour = properties["layer"] == "wind_chance" and properties["threshold_kt"] == 34
        if is_gale_contour and abs(properties["chance"] - probability) > 0.03:
            assert shape.contains(point) == (probability > properties["chance"])


def test_netcdf_has_cf_coordinates(grids):
    assert grids.lat.units == "degrees_north"


def test_netcdf_has_arrival_times(grids):
    assert "earliest_gales" in grids


def test_netcdf_probability_matches_outlook(cell, probability):
    assert 0.1 < probability < 0.9
    assert float(cell) == pytest.approx(probability, abs=0.02)


def test_kml_has_placemark_for_each_feature(directory, features):
    assert len(ElementTree.parse(directory / "h.kml").findall(".//{*}Placemark")) == len(features)
