"""Satellite imagery from GIBS."""

import pytest

import engine
from engine.config import load_settings
from engine.core.units import get_utc_now
from engine.remote import gibs
from tests.support import bulletins


def test_blank_image_falls_back_to_earlier_time_across_antimeridian(replica):
    times = []

    def serve_image(path):
        times.append(path.rpartition("TIME=")[2])
        return bulletins.make_png(blank=times[-1] == times[0])

    replica.files["/gibs/wms.cgi"] = serve_image
    image = gibs.fetch_infrared(load_settings(), 20, 175, get_utc_now())
    assert (image.satellite, f"{image.time.isoformat()}Z") == ("Himawari", times[-1])
    assert [(tile.west, tile.east) for tile in image.tiles] == [(145, 180), (180, 205)]
    assert times[-1] < times[0] and "BBOX=-20037508," in replica.requests[-1][1]


def test_position_outside_satellite_coverage_is_an_error():
    with pytest.raises(engine.EyewallError, match="part of the world"):
        gibs.fetch_infrared(load_settings(), 15, 55, get_utc_now())
