"""Render plotly figures with `assets/chart.js`."""

import json
from collections.abc import Callable

from pages.components.browser import mount_component


def render_chart(
    figure: dict | None,
    key: str,
    height_px: int | None = None,
    on_click: Callable[[dict], None] | None = None,
    on_drag: Callable[[dict], None] | None = None,
    sync_url: bool = False,
    design_height_px: int | None = None,
) -> None:
    """Render `figure`, or only preload plotly.js if it is None.

    Without `height_px` the chart takes its container's `--height`. `on_click` and `on_drag` receive
    `x`, `y` and the marker's `link`, if any. `sync_url` stores a map's extent and valid time in the
    URL. With `design_height_px` the figure is laid out at that height, then scaled to fit.
    """
    handlers = {"click": on_click, "drag": on_drag}
    data = {
        "figure": json.dumps(figure) if figure else "",
        "height": "var(--height)" if height_px is None else f"{height_px}px",
        "reports": [event for event, handler in handlers.items() if handler],
        "linked": sync_url,
        "drawnHeight": design_height_px,
    }
    mount_component("chart", '<div class="chart"></div>', key, data, handlers)
