"""A map's legend as HTML that wraps to any width."""

from engine.plotting.scene import Scene
from engine.plotting.style import escape_html, to_rgba_css


def render_legend_html(scene: Scene) -> str:
    """Return the scene's colour legends and an entry for each shape that has a `legend`."""

    def render_item(style: str, label: str) -> str:
        return (
            '<span style="white-space:nowrap"><i style="display:inline-block;vertical-align:middle;'
            f'margin-right:.3em;{style}"></i>{escape_html(label)}</span>'
        )

    border_styles = {"solid": "solid", "dot": "dotted"}
    items = []
    for title, swatches in scene.legends.items():
        is_first = title == next(iter(scene.legends))
        items.append(f"<b>{escape_html(title)}</b>")
        swatch_css = (
            "width:.8em;height:.8em;border-radius:50%" if is_first else "width:1.3em;height:.8em"
        )
        items += [
            render_item(f"{swatch_css};background:{colour}", label) for label, colour in swatches
        ]
    for entry in (swatch_css for swatch_css in scene.shapes if swatch_css.legend):
        if entry.kind == "area":
            fill = to_rgba_css(str(entry.colour), entry.opacity)
            style = f"height:.8em;background:{fill};border:1px solid {entry.edge}"
        else:
            style = f"border-top:2px {border_styles.get(entry.dash, 'dashed')} {entry.colour}"
        items.append(render_item(f"width:1.5em;{style}", entry.legend))
    row_css = "display:flex;flex-wrap:wrap;gap:.05em .9em"
    return f'<div class="map-key" style="{row_css}">{"".join(items)}</div>'
