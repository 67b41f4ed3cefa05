"""A map of the monitored sites, on which a position can be selected."""

from collections.abc import Collection, Sequence

import numpy as np

from engine.geography.towns import Place
from engine.plotting import basemap
from engine.plotting.scene import Label, Scene, Shape, Window
from engine.plotting.style import ALERT_COLOUR, Palette
from engine.plotting.world import GLOBE_WEST_LON, GLOBE_WINDOW

ASPECT_RATIO = 1.7
MAX_REGIONAL_SPAN_DEG = 150
MAX_LABELLED_SITES = 25


def build_sites_scene(
    places: Sequence[Place],
    links: Sequence[str],
    alerted_indices: Collection[int],
    selected_place: Place | None,
    palette: Palette,
) -> Scene:
    """Return a map with a diamond for each of `places`, which a click reports by its link.

    Those at `alerted_indices` are red. `selected_place` is a cross.
    """
    framed_places = [*places, *filter(None, [selected_place])]
    lats = np.array([place.lat for place in framed_places])
    lons = (
        np.array([place.lon for place in framed_places]) - GLOBE_WEST_LON
    ) % 360 + GLOBE_WEST_LON
    is_regional = bool(framed_places and np.ptp(lons) < MAX_REGIONAL_SPAN_DEG)
    window = Window.from_points(lats, lons, ASPECT_RATIO) if is_regional else GLOBE_WINDOW
    count = len(places)
    colours = [
        ALERT_COLOUR if index in alerted_indices else palette.background for index in range(count)
    ]
    markers = Shape(
        "dots",
        lats[:count],
        lons[:count],
        colours,
        11.0,
        edge=palette.foreground,
        symbol="diamond",
        text=[place.name for place in places],
        links=list(links),
    )
    cross = Shape(
        "dots",
        lats[count:],
        lons[count:],
        palette.foreground,
        13.0,
        edge=palette.background,
        symbol="x",
    )
    labels = [
        Label(lat, lon, place.short_name, palette.foreground, 13.0)
        for lat, lon, place in zip(lats, lons, places if count <= MAX_LABELLED_SITES else ())
    ]
    shapes = [*basemap.build_land_shapes(window, palette), markers, cross]
    # Towns are named by their distance from the first obstacle, here the last place.
    obstacles = [(lats[-1:], lons[-1:])] if is_regional else []
    return Scene(window, palette, shapes, labels, obstacles, show_towns=is_regional)
