"""Satellite imagery."""

from typing import NamedTuple

import pandas as pd


class ImageTile(NamedTuple):
    """A PNG and its bounds: longitudes, which may exceed 180, and Mercator y coordinates."""

    png: bytes
    west: float
    east: float
    bottom: float
    top: float


class InfraredImage(NamedTuple):
    """One satellite's infrared image. It has two tiles if it crosses 180 degrees."""

    satellite: str
    time: pd.Timestamp
    tiles: tuple[ImageTile, ...]
