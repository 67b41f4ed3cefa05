"""Filled contours for a map: probabilities, gale arrival times or the run's rainfall."""

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from engine.core.units import STRIKE_RADIUS_KM, WIND_THRESHOLDS_KT
from engine.plotting import contours
from engine.plotting.scene import Scene, Shape
from engine.products.formatting import phrases
from engine.products.formatting.units import Units
from engine.products.symbology import PROBABILITY_LEVELS
from engine.tracking.rain import RainSwath

if TYPE_CHECKING:
    from engine.hazards.hazards import Hazards

SHADINGS = (
    "none",
    "density",
    "strike",
    *map(str, WIND_THRESHOLDS_KT),
    "earliest",
    "likeliest",
    "rain",
)
RAIN_LEVELS_MM = (25, 50, 100, 150, 200, 300, 500)
# The smallest step that needs no more colours than the palette has is used.
ARRIVAL_STEPS_H = (3, 6, 12, 24, 48, 168)
_SHADING_NAMES = {
    "none": "No shading",
    "density": "Forecast density",
    "earliest": "Earliest arrival of gales",
    "likeliest": "Likeliest arrival of gales",
    "rain": "The run's own rain, uncorrected",
}


def format_shading_name(shading: str, units: Units) -> str:
    """Return the display name of one of `SHADINGS`."""
    if shading == "strike":
        return f"Chance of centre within {units.format_distance(STRIKE_RADIUS_KM)}"
    return _SHADING_NAMES.get(shading) or f"Chance of {units.format_threshold(int(shading))} wind"


def add_shading(
    scene: Scene, hazards: Hazards, rain: RainSwath | None, shading: str, units: Units
) -> None:
    """Add one of `SHADINGS` and its legend. The last colour always marks the greatest hazard."""
    name, colours, track = (
        format_shading_name(shading, units),
        scene.palette.probability_colours,
        hazards.track,
    )
    if shading == "rain" and rain:
        labels = [f"{level} mm" for level in RAIN_LEVELS_MM]
        _add_filled_contours(
            scene,
            rain[:3],
            RAIN_LEVELS_MM,
            colours,
            f"{name}, to {phrases.format_time(rain.until)}",
            labels,
        )
    elif shading in ("earliest", "likeliest"):
        arrival = hazards.arrival
        hours = arrival.earliest_h if shading == "earliest" else arrival.likeliest_h
        last_h = np.fmax.reduce(hours, axis=None, initial=1)
        step_h = next(step for step in ARRIVAL_STEPS_H if step * len(colours) >= last_h)
        starts_h = np.arange(0, last_h, step_h)
        labels = [
            f"from {phrases.format_time(track.base_time + pd.Timedelta(hours=lead))}"
            for lead in starts_h
        ]
        title = f"{name}, where their chance is 5% or more"
        _add_filled_contours(
            scene,
            (arrival.lat, arrival.lon, hours),
            [-1, *starts_h[1:]],
            colours[::-1],
            title,
            labels,
        )
    elif shading != "rain":
        probabilities = hazards.strike if shading == "strike" else hazards.wind(int(shading))
        labels = [f"{level:.0%}" for level in PROBABILITY_LEVELS]
        _add_filled_contours(
            scene,
            probabilities,
            PROBABILITY_LEVELS,
            colours,
            f"{name}, by {track.lead_h[-1]:g} h",
            labels,
        )


def _add_filled_contours(
    scene: Scene,
    grid: Sequence[np.ndarray],
    levels: Sequence[float],
    colours: Sequence[str],
    title: str,
    labels: Sequence[str],
) -> None:
    lat, lon, values = grid
    for (low, high), colour in zip(pairwise([*levels, np.inf]), colours):
        scene.shapes.append(
            Shape("area", *contours.compute_band_outline(lat, lon, values, low, high), colour, 0.0)
        )
    scene.legends[title] = list(zip(labels, colours))
