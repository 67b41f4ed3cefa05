"""The slider and buttons that animate a map's frames in the browser."""

from typing import Any

from engine.plotting.scene import Scene

FRAME_MS = 320
HEIGHT_PX = 46
_STEP_OPTIONS = {
    "mode": "immediate",
    "frame": {"duration": 0, "redraw": False},
    "transition": {"duration": 0},
}


def build_animation_layout(scene: Scene) -> dict[str, Any]:
    """Return the layout keys. Each step's value is its valid time, which the URL refers to."""
    palette = scene.palette
    steps = [
        {
            "label": frame.caption,
            "value": f"{frame.valid_time:%Y-%m-%dT%H:%M}",
            "method": "animate",
            "args": [[str(index)], _STEP_OPTIONS],
        }
        for index, frame in enumerate(scene.frames)
    ]
    play = _STEP_OPTIONS | {"frame": {"duration": FRAME_MS, "redraw": False}, "fromcurrent": True}
    slider = {
        "steps": steps,
        "active": scene.initial_frame,
        **{"x": 0, "y": 0, "len": 1, "pad": {"l": 88, "r": 10, "t": 18}},
        **{
            "font": {"size": 1, "color": "rgba(0,0,0,0)"},
            "ticklen": 0,
            "minorticklen": 0,
            "tickwidth": 0,
        },
        "currentvalue": {
            "font": {"size": 13, "color": palette.foreground},
            "offset": 0,
            "xanchor": "left",
        },
        **{"bgcolor": palette.grid, "bordercolor": palette.coast, "activebgcolor": palette.accent},
    }
    buttons = [
        {"label": "▶", "method": "animate", "args": [None, play]},
        {"label": "❚❚", "method": "animate", "args": [[None], _STEP_OPTIONS]},
    ]
    menu = {
        "type": "buttons",
        "direction": "left",
        "buttons": buttons,
        "showactive": False,
        "pad": {"t": 23},
    }
    menu |= {
        "x": 0,
        "y": 0,
        "xanchor": "left",
        "yanchor": "top",
        "bordercolor": palette.coast,
        "font": {"color": palette.accent, "size": 11},
    }
    return {"sliders": [slider], "updatemenus": [menu]}
