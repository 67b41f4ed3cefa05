"""Briefings: one map with its key messages, for a wall display or a file."""

import json
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from importlib.resources import files

from engine.core.forecast import DISCLAIMER
from engine.exceptions import EyewallError
from engine.plotting.backends.plotly_map import build_map_figure
from engine.plotting.legend import render_legend_html
from engine.plotting.map_data import MapData
from engine.plotting.scene import Scene, Window
from engine.plotting.shading import SHADINGS
from engine.plotting.storm_map import LAYERS, build_storm_scene, compute_window
from engine.plotting.style import FONT, WARNING_BACKGROUND, WARNING_FOREGROUND, Palette, escape_html
from engine.products.formatting import phrases
from engine.products.formatting.alerts import (
    format_site_outlook,
    get_monitored_wind,
    is_over_threshold,
)
from engine.products.formatting.headline import Tile, build_headline_tiles
from engine.products.formatting.messages import build_key_messages, format_town_outlook
from engine.products.formatting.units import Units
from engine.utils.paths import ASSETS

ASPECT = 1.3
MAX_REPORTED_PLACES = 3
STATIC_LAYERS = tuple(name for name in LAYERS if name != "satellite")
WALL_HEIGHT_PX = 600  # the map is rendered at this height and scaled to fill the screen
_HEADING_ATTRIBUTES = 'role="heading" aria-level="1"'


def _render_div(style: str, *children: str, attributes: str = "") -> str:
    return f'<div {attributes} style="{style}">{"".join(children)}</div>'


def _insert_nonbreaking_spaces(text: str) -> str:
    """Prevent line breaks between a number and its unit, and within a date."""
    return re.sub(
        r"(?<=\d) (?=kt|km|m/s|mph|n?mi\b|h\b)| (?=\d\dZ|\d\d?(?:st|nd|rd|th))",
        "\N{NO-BREAK SPACE}",
        text,
    )


@dataclass(frozen=True)
class MapStyle:
    """The options of a static map.

    `extent` is (west, east, south, north); by default the map fits the forecast. An unknown layer
    or shading, or an invalid extent, raises `EyewallError`.
    """

    layers: Collection[str] = ("observed", "cone", "radii", "official", "neighbours")
    shading: str = "34"
    extent: Sequence[float] | None = None

    def __post_init__(self) -> None:
        for requested, supported, option in (
            (self.layers, STATIC_LAYERS, "layer"),
            ([self.shading], SHADINGS, "shading"),
        ):
            if unknown := [name for name in requested if name not in supported]:
                raise EyewallError(
                    f"There is no {option} '{unknown[0]}'; there are {', '.join(supported)}."
                )
        if self.extent is not None:
            Window.from_extent(self.extent, 0, ASPECT)

    def build_scene(
        self,
        map_data: MapData,
        palette: Palette,
        units: Units,
        aspect: float,
        animated: bool = False,
    ) -> Scene:
        """Return the scene of `map_data` with these layers, shading and extent."""
        if self.extent is None:
            window = compute_window(map_data, aspect)
        else:
            window = Window.from_extent(self.extent, float(map_data.hazards.track.lon[0]), aspect)
        return build_storm_scene(
            map_data, palette, units, window, self.layers, self.shading, animated
        )


@dataclass(frozen=True)
class Briefing:
    """The contents of a briefing, independent of the output format."""

    title: str
    source: str
    caveats: list[str]
    tiles: list[Tile]
    messages: list[str]
    footnote: str
    scene: Scene

    @classmethod
    def from_map_data(
        cls,
        map_data: MapData,
        credits: list[str],
        palette: Palette,
        units: Units,
        style: MapStyle,
        animated: bool = False,
    ) -> Briefing:
        """Build the briefing for `map_data`'s forecast, with `credits` in the footnote."""
        hazards, forecast = map_data.hazards, map_data.hazards.forecast
        previous = map_data.previous
        place_messages = [
            f"{format_town_outlook(hazards.at(place), forecast.cycle)}."
            for place in map_data.places[:MAX_REPORTED_PLACES]
        ]
        exceeded = [
            site_outlook for site_outlook in map_data.sites if is_over_threshold(*site_outlook)
        ]
        exceeded.sort(key=lambda site_outlook: -get_monitored_wind(*site_outlook).chance)
        alerts = [
            f"{site.name}: {format_site_outlook(site, outlook, units)}."
            for site, outlook in exceeded[:MAX_REPORTED_PLACES]
        ]
        if len(exceeded) > MAX_REPORTED_PLACES:
            alerts.append(f"More sites over their limits: {len(exceeded) - MAX_REPORTED_PLACES}.")
        return cls(
            forecast.storm.title,
            phrases.format_source_line(forecast, units),
            [*phrases.list_caveats(forecast, units), *alerts],
            build_headline_tiles(hazards, previous, units)[:2],
            [
                *build_key_messages(hazards, units, previous),
                *place_messages,
                *forecast.discussion,
                phrases.SURGE_DISCLAIMER,
            ],
            " ".join([DISCLAIMER, "Hazards reach far outside the cone.", *credits]),
            style.build_scene(map_data, palette, units, ASPECT, animated),
        )

    def to_panel_html(self) -> str:
        """Return the text panel. `assets/words.js` scales its font to fill the container."""
        caveat_css = f"background:{WARNING_BACKGROUND};color:{WARNING_FOREGROUND};"
        caveat_css += "padding:.15em .5em;margin:.3em 0;font-size:.8em"
        heading_css = "font-weight:700;line-height:1.1"
        tiles = (
            _render_div(
                f"flex:1;border-left:.3em solid {tile.colour};padding-left:.5em",
                _render_div("font-size:.8em", escape_html(tile.label)),
                _render_div(f"font-size:2em;{heading_css}", escape_html(tile.value)),
            )
            for tile in self.tiles
        )
        return _render_div(
            "line-height:1.22;overflow-wrap:anywhere",
            _render_div(
                f"font-size:2.1em;{heading_css}",
                escape_html(self.title),
                attributes=_HEADING_ATTRIBUTES,
            ),
            _render_div("font-size:.68em;opacity:.75", escape_html(self.source)),
            *(_render_div(caveat_css, escape_html(text)) for text in self.caveats),
            _render_div("display:flex;gap:.6em;margin:.7em 0 .9em", *tiles),
            *(
                _render_div("margin:0 0 .55em", _insert_nonbreaking_spaces(escape_html(text)))
                for text in self.messages
            ),
            _render_div("font-size:.5em;opacity:.75", escape_html(self.footnote)),
            attributes='class="briefing"',
        )

    def to_page_html(self) -> str:
        """Return a self-contained page that draws the map as the dashboard does, offline."""
        palette = self.scene.palette
        plotly_js = (files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8")
        chart_js, words_js = (
            (ASSETS / f"{name}.js").read_text(encoding="utf-8") for name in ("chart", "words")
        )
        chart = {
            "figure": json.dumps(build_map_figure(self.scene)),
            "height": "86vh",
            "drawnHeight": WALL_HEIGHT_PX,
        }
        data = json.dumps(chart).replace("<", "\\u003c")
        theme_css = f"background:{palette.background};color:{palette.foreground};font-family:{FONT}"
        return f"""<!doctype html><html lang="en"><meta charset="utf-8">
<title>{escape_html(self.title)}</title>
<body style='margin:0;display:flex;gap:2vw;padding:2vh 2vw;{theme_css}'>
<div style="flex:0 0 61vw;min-width:0"><div class="chart"></div>
<div style="font-size:1.7vh">{render_legend_html(self.scene)}</div></div>
<div class="words" style="flex:1;height:96vh">{self.to_panel_html()}</div>
<script>{plotly_js}</script>
<script type="module">{chart_js} show({{data: {data}, parentElement: document.body}});</script>
<script type="module">{words_js} fitWords({{parentElement: document.body}});</script>
</body></html>"""
