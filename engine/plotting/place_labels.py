"""Markers and labels for requested places, monitored sites and threatened towns."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from engine.geography.towns import Place, find_cities_along
from engine.plotting.labels import TOWN_FONT_SIZE
from engine.plotting.map_data import MapData
from engine.plotting.scene import Label, Scene, Shape
from engine.plotting.style import ALERT_COLOUR
from engine.plotting.track_renderer import TrackRenderer
from engine.products.formatting.alerts import (
    format_site_outlook,
    get_monitored_wind,
    is_over_threshold,
)
from engine.products.formatting.messages import list_reported_towns
from engine.products.formatting.phrases import GALE_MS, select_reported_landfalls

if TYPE_CHECKING:
    from engine.hazards.hazards import Hazards

MAX_THREATENED_TOWNS = 8
MAX_LABELLED_SITES = 8


def _select_threatened_towns(
    hazards: Hazards, labelled_names: set[str]
) -> tuple[list[Place], list[Place]]:
    """Return the towns that must be labelled, then other exposed towns, less `labelled_names`.

    The first list holds the towns in the key messages and the large cities along the track.
    """
    track = hazards.track.resample_every(1)
    has_gales = track.wind_ms >= min(GALE_MS, track.wind_ms.max())
    landfalls = (item.town for item in select_reported_landfalls(hazards.landfalls) if item.town)
    reported = {
        item.name: item
        for item in (
            *landfalls,
            *find_cities_along(track[has_gales]),
            *list_reported_towns(hazards),
        )
    }
    others = {item.place.name: item.place for item in hazards.towns[:MAX_THREATENED_TOWNS]}
    return [reported[name] for name in reported if name not in labelled_names], [
        others[name] for name in others if name not in {*labelled_names, *reported}
    ]


def add_places(
    scene: Scene, map_data: MapData, renderer: TrackRenderer, label_threats: bool
) -> None:
    """Add a cross for each requested place, a diamond for each site and a dot for each town.

    A site over its alert threshold is red. The most probable of those are labelled.
    """
    palette, hazards = renderer.palette, map_data.hazards

    def get_coordinates(places: Sequence[Place]) -> tuple[np.ndarray, np.ndarray]:
        return np.array([item.lat for item in places]), renderer.wrap_point_lon(
            [item.lon for item in places]
        )

    def add_labels(
        places: Sequence[Place],
        names: Sequence[str],
        colour: str,
        size: float,
        is_required: bool = True,
    ) -> None:
        scene.labels += [
            Label(lat, lon, text, colour, size, is_required=is_required)
            for lat, lon, text in zip(*get_coordinates(places), names)
        ]

    requested, sites = list(map_data.places), [outlook.place for _, outlook in map_data.sites]
    exceeded = sorted(
        (item for item in map_data.sites if is_over_threshold(*item)),
        key=lambda item: -get_monitored_wind(*item).chance,
    )[:MAX_LABELLED_SITES]
    labelled_names = {
        item.name for item in (*requested, *(outlook.place for _, outlook in exceeded))
    }
    reported, others = (
        _select_threatened_towns(hazards, labelled_names) if label_threats else ([], [])
    )
    towns = reported + others
    add_labels(
        [outlook.place for _, outlook in exceeded],
        [site.name for site, _ in exceeded],
        ALERT_COLOUR,
        13.0,
    )
    add_labels(requested, [item.short_name for item in requested], palette.foreground, 13.0)
    for group, is_required in ((reported, True), (others, False)):
        add_labels(
            group,
            [item.short_name for item in group],
            palette.foreground,
            TOWN_FONT_SIZE,
            is_required,
        )
    titles = [item.name for item in towns]
    hovers = [
        f"{site.name}\n{format_site_outlook(site, outlook, renderer.units)}"
        for site, outlook in map_data.sites
    ]
    colours = [
        ALERT_COLOUR if is_over_threshold(*item) else palette.background for item in map_data.sites
    ]
    scene.shapes += [
        Shape(
            "dots",
            *get_coordinates(towns),
            palette.foreground,
            5.5,
            edge=palette.background,
            text=titles,
            links=titles,
        ),
        Shape(
            "dots",
            *get_coordinates(requested),
            palette.foreground,
            11.0,
            edge=palette.background,
            symbol="x",
            text=[item.name for item in requested],
        ),
        Shape(
            "dots",
            *get_coordinates(sites),
            colours,
            11.0,
            edge=palette.foreground,
            symbol="diamond",
            text=hovers,
        ),
    ]
