"""A storm's observed track as an SVG placeholder.

It imports neither the models nor plotly, so it can be displayed while they load.
"""

import base64

import numpy as np

from engine.core.geodesy import unwrap_lon
from engine.core.storm import Storm
from engine.geography.scales import classify_intensity, select_intensity_scale
from engine.plotting import basemap
from engine.plotting.scene import Window, to_mercator_y
from engine.plotting.style import Palette

MIN_HEIGHT_DEG = 22.0


def _to_svg_path(lat: np.ndarray, lon: np.ndarray) -> str:
    is_finite = np.isfinite(lat)
    commands = np.where(np.r_[True, ~is_finite[:-1]], "M", "L")[is_finite]
    return "".join(
        map(
            "{}{:.2f} {:.2f}".format,
            commands,
            lon[is_finite].tolist(),
            (-to_mercator_y(lat[is_finite])).tolist(),
        )
    )


def render_preview_html(storm: Storm, palette: Palette) -> str:
    """Return an `<img>` element of `storm`'s observed track over the land."""
    track, lon = storm.track, unwrap_lon(storm.track.lon)
    window = Window.from_points(track.lat[-8:], lon[-8:], 3, MIN_HEIGHT_DEG)
    land, height = basemap.build_land_shapes(window, palette)[0], window.top - window.bottom
    dots = (
        f'<circle cx="{x}" cy="{-y}" r="{height / 90}"'
        f' fill="{classify_intensity(select_intensity_scale(storm), wind)[1]}"/>'
        for x, y, wind in zip(lon, to_mercator_y(track.lat), track.to_one_minute_wind().wind_ms)
    )
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="{window.west} {-window.top}'
        f' {window.width} {height}"><g stroke="{palette.coast}" stroke-width="{height / 600}"><path'
        f' d="{_to_svg_path(land.lat, land.lon)}" fill="{palette.land}"/><path'
        f' d="{_to_svg_path(track.lat, lon)}" fill="none"/>{"".join(dots)}</g></svg>'
    )
    source = f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"
    return (
        f'<img class="sketch" alt="The observed track" style="background:{palette.sea}"'
        f' src="{source}">'
    )
