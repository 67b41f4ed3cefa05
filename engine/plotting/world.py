"""A map of many storms' tracks, each with a clickable marker."""

from collections.abc import Sequence

import numpy as np

from engine.core.geodesy import unwrap_lon
from engine.core.storm import Storm
from engine.core.units import KNOT_MS, format_averaging_period
from engine.geography.scales import get_category_colour
from engine.plotting import basemap
from engine.plotting.scene import Scene, Shape, Window, join_paths, to_mercator_y
from engine.plotting.style import Palette
from engine.products.formatting.units import Units

GLOBE_WEST_LON = 20.0  # the map's seam runs through Africa, which no storm crosses
MAX_LABELLED_STORMS = 25
GLOBE_WINDOW = Window(
    GLOBE_WEST_LON, GLOBE_WEST_LON + 360, float(to_mercator_y(-48)), float(to_mercator_y(58))
)
_INTENSITY_BOUNDS_KT = (0, 34, 64, 83, 96, 113, 137)


def build_world_scene(
    storms: Sequence[Storm], active: Sequence[Storm], palette: Palette, units: Units
) -> Scene:
    """Return a map of `storms`, each coloured by its peak wind.

    The marker is at the peak or, for a storm in `active`, at the last fix.
    """
    lons = [unwrap_lon(storm.track.lon, GLOBE_WEST_LON + 180) for storm in storms]
    window = GLOBE_WINDOW
    if storms and np.ptp(np.concatenate(lons)) < 150:
        window = Window.from_points(
            np.concatenate([storm.track.lat for storm in storms]), np.concatenate(lons), 2.8, 25
        )
    lines: dict[str, list[np.ndarray]] = {
        get_category_colour(kt): [] for kt in _INTENSITY_BOUNDS_KT
    }
    markers = []
    for storm, lon in zip(storms, lons):
        track = storm.track.to_one_minute_wind()
        peak = int(np.nan_to_num(track.wind_ms).argmax())
        colour = get_category_colour(
            max(
                kt
                for kt in _INTENSITY_BOUNDS_KT
                if round(np.nan_to_num(track.wind_ms[peak]) / KNOT_MS) >= kt
            )
        )
        lines[colour].append(np.column_stack([lon, track.lat]))
        index = -1 if storm in active else peak
        hover = (
            f"{storm.title}\n{track.start:%d %b %Y}\n"
            f"Peak {units.format_wind(track.wind_ms[peak])}, "
            f"{units.get_category(storm, track.wind_ms[peak])[0]}"
        )
        markers.append(
            (
                track.lat[index],
                lon[index],
                colour,
                16.0 if storm in active else 8.0,
                hover,
                storm.id,
                storm.name or storm.id,
            )
        )
    shapes = basemap.build_land_shapes(window, palette)
    shapes += [
        Shape("line", *join_paths(paths), colour, 1.4, 0.85) for colour, paths in lines.items()
    ]
    if markers:
        lats, marker_lons, colours, sizes, hovers, ids, names = map(list, zip(*markers))
        shapes.append(
            Shape(
                "dots",
                np.array(lats),
                np.array(marker_lons),
                colours,
                sizes,
                edge=palette.foreground,
                text=hovers,
                links=ids,
            )
        )
        labelled_indices = [
            index
            for index, storm in enumerate(storms)
            if len(storms) <= MAX_LABELLED_STORMS or storm in active
        ]
        shapes.append(
            Shape(
                "text",
                np.array(lats)[labelled_indices],
                np.array(marker_lons)[labelled_indices],
                palette.foreground,
                12.0,
                edge=palette.sea,
                text=[names[index] for index in labelled_indices],
            )
        )
    legend = [
        (f"{'from ' + units.format_threshold(kt) if kt else 'weaker'}", get_category_colour(kt))
        for kt in _INTENSITY_BOUNDS_KT
    ]
    return Scene(
        window,
        palette,
        shapes,
        legends={f"Peak {format_averaging_period(units.period_min)}": legend},
    )
