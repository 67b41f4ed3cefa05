"""The layout of rendered briefings."""

import io
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

import engine
from engine.api.brief import build_briefing
from engine.plotting import briefing_figure
from engine.plotting.map_data import MapData
from engine.plotting.storm_map import compute_window
from engine.products.formatting.units import Units
from tests.support.guidance import GULF, write_gulf_guidance
from tests.support.hazards import make_hazards
from tests.support.storms import CYCLE, make_straight_storm


@pytest.fixture(scope="module")
def forecast(module_home, tmp_path_factory):
    directory = write_gulf_guidance(tmp_path_factory.mktemp("guidance"), cycle_count=2)
    return engine.correct(directory / "a.dat", [GULF], cycle=CYCLE, models=["GEFS"])[0]


@pytest.fixture(scope="module", params=[briefing_figure.ANIMATION_DPI, briefing_figure.IMAGE_DPI])
def text_layout(request, forecast):
    """The page's bounding box and those of its texts, for a briefing with thrice the text."""
    briefing = build_briefing(MapData(engine.Hazards(forecast)), False, Units(scale="imd"))
    briefing = replace(briefing, messages=3 * briefing.messages, footnote=3 * briefing.footnote)
    with briefing_figure.use_briefing_fonts(briefing):
        figure = briefing_figure.build_briefing_figure(briefing)
        figure.set_dpi(request.param)
        FigureCanvasAgg(figure).draw()
        return figure.bbox, [text.get_window_extent() for text in figure.texts]


def test_text_fits_on_page(text_layout):
    page, boxes = text_layout
    assert all(page.contains(*box.min) and page.contains(*box.max) for box in boxes)


def test_texts_do_not_overlap(text_layout):
    _, boxes = text_layout
    assert all(box.padded(-1).count_overlaps(boxes) == 1 for box in boxes)


def test_gif_palette_preserves_legend_colours(forecast):
    map_data = MapData(engine.Hazards(forecast.truncate_to_lead(24)))
    briefing = build_briefing(map_data, False, Units(), animated=True)
    frame = Image.open(io.BytesIO(briefing_figure.render_animation(briefing))).convert("RGB")
    actual = np.array([colour for _, colour in frame.crop((0, 620, 800, 720)).getcolors(256)])
    for swatches in briefing.scene.legends.values():
        for _, expected in swatches:
            assert abs(actual - list(bytes.fromhex(expected[1:]))).max(axis=1).min() <= 4


def test_window_includes_verifying_track():
    storm = make_straight_storm(hours=96)
    truth = replace(storm.track, lat=storm.track.lat + np.linspace(0, 25, len(storm.track)))
    map_data = MapData(make_hazards(storm))
    assert compute_window(map_data, 2).top < 45
    assert compute_window(replace(map_data, truth=truth), 2).top > 55
