"""Infrared satellite imagery from NASA's GIBS, through its WMS endpoint."""

import io
import math
from itertools import pairwise
from urllib.parse import urlencode

import pandas as pd

from engine.config import Settings
from engine.core.satellite import ImageTile, InfraredImage
from engine.core.units import format_cycle, get_utc_now
from engine.remote.http_client import HttpClient, NotPublishedError, ServiceError, try_mirrors

CREDIT = "Satellite pictures from NASA's Global Imagery Browse Services (GIBS)."
# Each satellite's layer name and sub-satellite longitude.
SATELLITES = {
    "GOES-East": ("GOES-East_ABI", -75.2),
    "GOES-West": ("GOES-West_ABI", -137.2),
    "Himawari": ("Himawari_AHI", 140.7),
}
MAX_LON_OFFSET_DEG = 65
HALF_WIDTH_DEG, HALF_HEIGHT_DEG, PIXELS_PER_DEG = 30, 20, 20
METRES_PER_DEG = 6378137 * math.pi / 180  # on Web Mercator's sphere
IMAGE_INTERVAL = pd.Timedelta(minutes=10)
RETENTION_PERIOD = pd.Timedelta(days=90)
TYPICAL_LATENCY = pd.Timedelta(minutes=30)
LOOKBACK_MINUTES = (0, 20, 50)  # GIBS returns a blank image for a time not yet processed
READ_TIMEOUT_S = 35.0


def fetch_infrared(
    settings: Settings, lat: float, lon: float, until: pd.Timestamp
) -> InfraredImage:
    """Return the latest image centred on `lat`, `lon` that was taken by `until`.

    An image that crosses the antimeridian has two tiles.

    Raises:
        ServiceError: If no satellite covers the position or time, or the request fails.
    """
    offsets_deg = {
        name: abs((lon - satellite_lon + 180) % 360 - 180)
        for name, (_, satellite_lon) in SATELLITES.items()
    }
    satellite = min(offsets_deg, key=offsets_deg.__getitem__)
    if offsets_deg[satellite] > MAX_LON_OFFSET_DEG:
        raise NotPublishedError("None of GIBS's satellites sees this part of the world.")
    if get_utc_now() - until > RETENTION_PERIOD:
        raise NotPublishedError("GIBS retains satellite images for only 90 days.")
    mercator_y = math.degrees(math.asinh(math.tan(math.radians(lat))))
    west, east = lon - HALF_WIDTH_DEG, lon + HALF_WIDTH_DEG
    edges = [west, *(edge for edge in (-180, 180) if west < edge < east), east]
    boxes = [
        ImageTile(b"", *sides, mercator_y - HALF_HEIGHT_DEG, mercator_y + HALF_HEIGHT_DEG)
        for sides in pairwise(edges)
    ]
    client = HttpClient(settings, retry_delays_s=(1.0,), read_timeout_s=READ_TIMEOUT_S)
    latest_time = min(until, get_utc_now() - TYPICAL_LATENCY)
    for lookback_minutes in LOOKBACK_MINUTES:
        time = (latest_time - pd.Timedelta(minutes=lookback_minutes)).floor(IMAGE_INTERVAL)
        tiles = tuple(_fetch_tile(client, SATELLITES[satellite][0], time, box) for box in boxes)
        if not all(map(_is_blank, tiles)):
            return InfraredImage(satellite, time, tiles)
    raise NotPublishedError(f"GIBS has no {satellite} image from near {format_cycle(time)}.")


def _fetch_tile(client: HttpClient, layer: str, time: pd.Timestamp, box: ImageTile) -> ImageTile:
    """Return `box` with its PNG. The request's longitudes are shifted into [-180, 180]."""
    lon_shift = 360 * round((box.west + box.east) / 720)
    corners = box.west - lon_shift, box.bottom, box.east - lon_shift, box.top
    query = {
        "SERVICE": "WMS",
        "VERSION": "1.1.1",
        "REQUEST": "GetMap",
        "LAYERS": f"{layer}_Band13_Clean_Infrared",
        "STYLES": "",
        "SRS": "EPSG:3857",
        "BBOX": ",".join(f"{degrees * METRES_PER_DEG:.0f}" for degrees in corners),
        "WIDTH": math.ceil((box.east - box.west) * PIXELS_PER_DEG),
        "HEIGHT": round((box.top - box.bottom) * PIXELS_PER_DEG),
        "FORMAT": "image/png",
        "TRANSPARENT": "true",
        "TIME": f"{time.isoformat()}Z",
    }
    urls = client.build_urls("GIBS", f"wms.cgi?{urlencode(query, safe=':,/')}")
    return box._replace(png=try_mirrors(urls, client.get_bytes))


def _is_blank(tile: ImageTile) -> bool:
    from PIL import Image

    try:
        with Image.open(io.BytesIO(tile.png), formats=["PNG"]) as image:
            return image.convert("RGBA").getcolors(maxcolors=1) is not None
    except (OSError, Image.DecompressionBombError) as error:
        raise ServiceError("The response from GIBS is not a valid PNG image.") from error
