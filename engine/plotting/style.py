"""Colours, line styles and fonts.

Each colour ramp is monotonic in lightness, so it is readable with colour vision deficiency.
"""

import html
from typing import Literal, NamedTuple, get_args

from engine.products.symbology import CONE_COLOUR, PROBABILITY_COLOURS

Dash = Literal["solid", "dash", "dot", "dashdot", "longdash"]


class Palette(NamedTuple):
    """The colours of one theme."""

    background: str
    sea: str
    land: str
    coast: str
    border: str
    grid: str
    foreground: str
    muted: str
    accent: str
    raw: str
    probability_colours: tuple[str, ...]  # one for each of `PROBABILITY_LEVELS`


LIGHT = Palette(
    background="#ffffff",
    sea="#e3edf5",
    land="#f8f6f0",
    coast="#93a1ad",
    border="#c9c6bc",
    grid="#d3dee8",
    foreground="#16222e",
    muted="#5c6b7a",
    accent=CONE_COLOUR,
    raw="#8a6d3b",
    probability_colours=PROBABILITY_COLOURS,
)
DARK = Palette(
    background="#0e1620",
    sea="#101d2c",
    land="#27313c",
    coast="#5b6b7b",
    border="#414d5a",
    grid="#1c2b3c",
    foreground="#e9eff5",
    muted="#9aa9b8",
    accent="#62b5f6",
    raw="#cfae70",
    probability_colours=(
        "#2d2f5c",
        "#3b3a7a",
        "#4f4899",
        "#675ab5",
        "#8371cd",
        "#a48fe0",
        "#c8b6f0",
    ),
)
FONT = '"Source Sans", "Source Sans Pro", "Segoe UI", Helvetica, Arial, sans-serif'
# The Okabe-Ito palette.
SERIES_COLOURS = (
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#cc79a7",
    "#56b4e9",
    "#d55e00",
    "#8c8c8c",
    "#b8a800",
)
# For guidance. Each is visible on both themes' sea, and adjacent entries contrast most.
AID_COLOURS = (
    *("#d81b8c", "#009e73", "#e0301e", "#2f7fe0", "#e69f00", "#8e5bd6", "#00a9b8"),
    *("#a0622d", "#7aa800", "#f078b4", "#5f7f95", "#ff7a45", "#56b4e9", "#a39160"),
)
ALERT_COLOUR = "#e0301e"
WARNING_FOREGROUND, WARNING_BACKGROUND = (
    "#3d2b00",
    "#ffd666",
)  # for caveats, in both themes
OFFICIAL_COLOURS = (
    "#d81b8c",
    "#009e73",
    "#a0622d",
)  # distinct from every category colour


def get_palette(dark: bool) -> Palette:
    """Return the dark or the light theme's palette."""
    return DARK if dark else LIGHT


def get_line_style(index: int) -> tuple[str, Dash]:
    """Return the colour and dash of line `index`. The first 70 styles are distinct."""
    dashes = get_args(Dash)
    return AID_COLOURS[index % len(AID_COLOURS)], dashes[index // len(AID_COLOURS) % len(dashes)]


def to_rgba_css(colour: str, opacity: float) -> str:
    """Return the hex `colour` with `opacity`, as a CSS `rgba()` value."""
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red},{green},{blue},{opacity})"


def composite_colour(colour: str, opacity: float, background: str) -> str:
    """Return the opaque hex colour of `colour` at `opacity` over `background`."""
    pairs = zip(bytes.fromhex(colour[1:]), bytes.fromhex(background[1:]))
    return "#" + bytes(round(opacity * top + (1 - opacity) * bottom) for top, bottom in pairs).hex()


def escape_html(text: str) -> str:
    """Escape `text` for HTML and for plotly's templates."""
    return html.escape(text, quote=False).replace("%{", "%&#123;")
