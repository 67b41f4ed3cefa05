"""Briefings rendered as static images or as animated GIFs."""

import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from PIL import Image

from engine.plotting.backends.matplotlib_map import (
    create_map_axes,
    draw_labels,
    draw_legend,
    draw_shapes,
)
from engine.plotting.briefing import ASPECT, Briefing
from engine.plotting.fonts import measure_text_pt, select_font_families, wrap_text
from engine.plotting.style import WARNING_BACKGROUND, WARNING_FOREGROUND

SIZE_IN = (16, 9)
IMAGE_DPI, ANIMATION_DPI = 120, 80
FRAME_MS = 350
MAP_HEIGHT = 0.815
MAP_BOX = (0.03, 0.165, MAP_HEIGHT * ASPECT * SIZE_IN[1] / SIZE_IN[0], MAP_HEIGHT)
LEGEND_BOX = (0.012, 0.008, 0.615, 0.128)
TEXT_LEFT, TEXT_WIDTH_PT = 0.64, 0.345 * 72 * SIZE_IN[0]
MESSAGE_SIZES_PT = (16, 15, 14, 13, 12, 11, 10, 9, 8)  # the largest that fits is used
LINE_SPACING = 1.25
MIN_COLOUR_DISTANCE = 10  # of 255; a closer GIF palette entry could replace a legend colour
_PAGE_HEIGHT_PT = 72 * SIZE_IN[1]
_LOCK = threading.Lock()  # matplotlib's fonts are shared between threads


def render_image(briefing: Briefing, image_format: str) -> bytes:
    """Render `briefing` in `image_format`: "png", "pdf" or "svg"."""
    with use_briefing_fonts(briefing):
        build_briefing_figure(briefing).savefig(
            file := io.BytesIO(), format=image_format, dpi=IMAGE_DPI
        )
    return file.getvalue()


def build_briefing_figure(briefing: Briefing) -> Figure:
    """Return the full page, at the scene's initial frame."""
    (figure, axes), scene = _build_page(briefing), briefing.scene
    draw_shapes(axes, scene, scene.stack_shapes(scene.initial_frame)[0])
    draw_labels(axes, scene)
    return figure


def render_animation(briefing: Briefing) -> bytes:
    """Render a GIF of all frames. The static layers below and above them are drawn once."""
    scene, images = briefing.scene, []
    with use_briefing_fonts(briefing):
        figure, axes = _build_page(briefing)
        figure.set_dpi(ANIMATION_DPI)
        draw_shapes(axes, scene, scene.shapes[: scene.frame_insert_index])
        (canvas := FigureCanvasAgg(figure)).draw()
        underlay = Image.fromarray(np.array(canvas.buffer_rgba()))

        def render_layer(artists: list[Any]) -> Image.Image:
            canvas.get_renderer().clear()
            for artist in artists:
                axes.draw_artist(artist)
            return Image.fromarray(np.array(canvas.buffer_rgba()))

        overlay = render_layer(
            draw_shapes(axes, scene, scene.shapes[scene.frame_insert_index :])
            + draw_labels(axes, scene)
        )
        box = {"facecolor": scene.palette.background, "edgecolor": scene.palette.coast, "pad": 6}
        for frame in scene.frames:
            areas = draw_shapes(
                axes, scene, [shape for shape in frame.shapes if shape.kind != "dots"]
            )
            dots = draw_shapes(
                axes, scene, [shape for shape in frame.shapes if shape.kind == "dots"]
            )
            caption = axes.text(
                0.98,
                0.03,
                frame.caption,
                transform=axes.transAxes,
                ha="right",
                size=17,
                color=scene.palette.foreground,
                bbox=box,
            )
            image = underlay
            for layer in (render_layer(areas), overlay, render_layer([*dots, caption])):
                image = Image.alpha_composite(image, layer)
            images.append(image.convert("RGB"))
    colours = _build_gif_palette(images[0], briefing)
    first, *rest = (image.quantize(palette=colours, dither=Image.Dither.NONE) for image in images)
    first.save(
        file := io.BytesIO(),
        "GIF",
        save_all=True,
        append_images=rest,
        duration=FRAME_MS,
        loop=0,
        optimize=False,
    )
    return file.getvalue()


def _build_gif_palette(image: Image.Image, briefing: Briefing) -> Image.Image:
    """Return a palette of the exact legend colours, then the most frequent ones in `image`."""
    scene = briefing.scene
    legend_colours = {colour for swatches in scene.legends.values() for _, colour in swatches}
    legend_colours |= {str(shape.colour) for shape in scene.shapes if shape.legend} | {
        scene.palette.background
    }
    legend_rgb = np.array([list(bytes.fromhex(colour[1:])) for colour in sorted(legend_colours)])
    frequent_rgb = np.reshape(image.quantize(256 - len(legend_rgb)).getpalette() or [], (-1, 3))
    is_distinct = (
        abs(frequent_rgb[:, None] - legend_rgb).max(axis=2).min(axis=1) > MIN_COLOUR_DISTANCE
    )
    palette_image = Image.new("P", (1, 1))
    palette_image.putpalette(np.vstack([legend_rgb, frequent_rgb[is_distinct]]).ravel().tolist())
    return palette_image


@contextmanager
def use_briefing_fonts(briefing: Briefing) -> Iterator[None]:
    """Lock matplotlib's fonts and select families that cover `briefing`'s text.

    Hinting is disabled, so that text has the same width at every resolution.
    """
    labels = (label.text for label in briefing.scene.labels)
    text = "".join(
        [briefing.title, briefing.source, *briefing.caveats, *briefing.messages, *labels]
    )
    with (
        _LOCK,
        rc_context({"font.family": select_font_families(text), "text.hinting": "no_hinting"}),
    ):
        yield


def _compute_text_height(line_count: int, size_pt: float) -> float:
    return line_count * size_pt * LINE_SPACING * 1.03 / _PAGE_HEIGHT_PT


def _build_page(briefing: Briefing) -> tuple[Figure, Any]:
    """Return the figure with its text and legend, and the empty map axes."""
    palette = briefing.scene.palette
    figure, top = Figure(SIZE_IN, facecolor=palette.background), 0.975
    draw_legend(figure, briefing.scene, LEGEND_BOX)

    def write_text(text: str, size: float, colour: str, gap: float, **style: Any) -> None:
        nonlocal top
        lines = wrap_text(text, size, TEXT_WIDTH_PT, "weight" in style)
        figure.text(
            TEXT_LEFT,
            top,
            "\n".join(lines),
            size=size,
            color=colour,
            va="top",
            linespacing=LINE_SPACING,
            parse_math=False,
            **style,
        )
        top -= _compute_text_height(len(lines), size) + gap

    write_text(briefing.title, 27, palette.foreground, 0.004, weight="bold")
    write_text(briefing.source, 10.5, palette.muted, 0.016)
    for caveat in briefing.caveats:
        write_text(
            caveat,
            12,
            WARNING_FOREGROUND,
            0.02,
            bbox={"facecolor": WARNING_BACKGROUND, "edgecolor": "none", "pad": 3},
        )
    for left, tile in zip((TEXT_LEFT, TEXT_LEFT + 0.18), briefing.tiles):
        figure.add_artist(
            Line2D(
                [left + 0.002] * 2,
                [top - 0.075, top],
                color=tile.colour or palette.muted,
                linewidth=5,
            )
        )
        label_pt = 10.5 * min(1, 0.45 * TEXT_WIDTH_PT / measure_text_pt(tile.label, 10.5))
        figure.text(left + 0.01, top, tile.label, size=label_pt, color=palette.foreground, va="top")
        figure.text(
            left + 0.01,
            top - 0.03,
            tile.value,
            size=29,
            color=palette.foreground,
            va="top",
            weight="bold",
        )
    top -= 0.104
    footnote_top = 0.012 + _compute_text_height(
        len(wrap_text(briefing.footnote, 8, TEXT_WIDTH_PT)), 8
    )
    for size in MESSAGE_SIZES_PT:
        lines = sum(len(wrap_text(text, size, TEXT_WIDTH_PT)) + 0.6 for text in briefing.messages)
        if _compute_text_height(round(lines), size) < top - footnote_top:
            break
    for message in briefing.messages:
        write_text(message, size, palette.foreground, 0.6 * _compute_text_height(1, size))
    top = footnote_top
    write_text(briefing.footnote, 8, palette.muted, 0)
    return figure, create_map_axes(figure, briefing.scene, MAP_BOX)
