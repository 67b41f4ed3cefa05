"""The editor page: adjust any forecast of a cycle, and publish it under an author's name."""

from dataclasses import replace
from functools import partial

import streamlit as st

from engine.core.units import WIND_THRESHOLDS_KT
from engine.forecasting.changed_fix import mark_if_fix_changed
from engine.forecasting.drafts import DraftHistory
from engine.formats.exports import write as exports
from engine.plotting.backends.plotly_map import build_map_figure
from engine.plotting.legend import render_legend_html
from engine.plotting.shading import SHADINGS, format_shading_name
from engine.plotting.storm_map import add_drag_handles, build_storm_scene, compute_window
from engine.plotting.time_series import build_intensity_figure
from engine.products.formatting import phrases
from engine.products.formatting.headline import build_headline_tiles
from engine.remote.registry import list_forecast_credits
from engine.storage.drafts import DraftStore
from engine.views.editing import load_latest_publication, load_publications, make_comparison_lines
from engine.views.map_view import load_map_data
from pages.components import (
    access,
    display,
    fix_override,
    forecast_selector,
    live_status,
    query_params,
    sites,
    unit_selector,
)
from pages.components.chart import render_chart
from pages.components.editor import DraftEditor
from pages.components.resources import get_service, get_settings
from pages.components.shell import display_errors, escape_markdown

LAYERS = ("observed", "cone", "radii", "official", "aids")
MAP_ASPECT_RATIO = 1.45

service, palette = get_service(), display.get_palette()
controls = st.container(horizontal=True, vertical_alignment="center", gap="xsmall")
with controls:
    selection = forecast_selector.render_forecast_selector()
    units = unit_selector.select_units()
    shadings = {
        name: format_shading_name(name, units)
        for name in SHADINGS
        if name not in ("density", "rain")
    }
    shading = query_params.bind_select(
        "Shading", "shading", shadings, width=215, **query_params.NO_LABEL
    )
storm, cycle = selection.storm, selection.cycle
if selection.is_live:
    live_status.render_stale_notice(storm)
base_forecast = fix_override.load_forecast_with_override(selection)
revision_id = query_params.get_param("draft") or None
query_params.set_param("draft", revision_id)  # persist it across pages
draft_store = DraftStore(get_settings().data_directory)
history = None
if revision_id:
    with display_errors():
        history = DraftHistory.from_revision(draft_store, storm.id, cycle, revision_id)
editor = DraftEditor(history or DraftHistory.from_forecast(draft_store, base_forecast))
with controls:
    editor.render_undo_button()
    editor.render_other_drafts()
    show_comparison = query_params.bind_toggle(
        "Compare", "compare", True, help="With where it began, and with the last forecast."
    )

published = load_publications(service, storm, cycle)
map_data = load_map_data(service, selection, base_forecast, ())
window = compute_window(map_data, MAP_ASPECT_RATIO)
previous = load_latest_publication(service, storm, cycle) or map_data.previous
hazards = service.get_hazards(editor.draft)
map_data = replace(
    map_data,
    hazards=hazards,
    sites=sites.compute_site_outlooks(hazards),
    references=service.load_reference_forecasts(storm, cycle),
    aids=make_comparison_lines([base_forecast, previous]) if show_comparison else [],
)
tiles = build_headline_tiles(hazards, previous, units)
if previous and previous.cycle == cycle:
    tiles = [*tiles[:-1], tiles[-1]._replace(label=f"Beside {previous.model}'s")]
display.render_tiles(tiles)
display.render_source_line(
    mark_if_fix_changed(editor.draft, storm),
    units,
    access.get_denial_reason() or "Drag a point, or type in the table.",
)
sites.render_threshold_banner(list(map_data.sites), units)

scene = build_storm_scene(map_data, palette, units, window, LAYERS, shading, label_threats=False)
add_drag_handles(scene, editor.draft.best)
with st.container(key="editor", gap="xxsmall"):
    left, right = st.columns([1, 1], gap="small")
    with left:
        render_chart(
            build_map_figure(scene, view_key=storm.id),
            "map",
            on_drag=editor.on_drag,
            sync_url=True,
        )
        st.html(render_legend_html(scene))
    with right:
        radii_labels = {
            str(kt): f"Radii of {units.format_threshold(kt)}, {units.distance_unit}"
            for kt in WIND_THRESHOLDS_KT
        }
        threshold_kt = query_params.bind_select(
            "Radii", "radii", radii_labels, **query_params.SEGMENTED
        )
        editor.render_table(int(threshold_kt), units)
        editor.render_error()
        st.caption(
            "The pressure, the cone and the bands follow each point. Hour 0 is the fix, which is"
            " corrected on the desk."
        )
        editor.render_publish_form(len(published))

left, right = st.columns([1, 1], gap="small")
with left:
    render_chart(
        build_intensity_figure(hazards, None, palette, units, map_data.official, map_data.aids),
        "strength",
        380,
    )
with right:
    st.subheader("Published for this cycle", anchor=False)
    for index, publication in enumerate(reversed(published)):
        with st.container(horizontal=True, vertical_alignment="center"):
            status = "replaced" if index else "shown to all"
            st.write(escape_markdown(f"{phrases.format_publication(publication)}: {status}"))
            st.download_button(
                "A-deck",
                partial(exports.encode_forecasts, [publication], ".dat"),
                exports.make_file_name(publication, ".dat"),
                key=f"deck-{index}",
                on_click="ignore",
            )
        display.render_discussion(publication)
    st.caption(
        "Each is kept unchanged. The last is shown, and each name's last is verified."
        if published
        else "Nothing yet."
    )
display.render_footer(list_forecast_credits(editor.draft, *map_data.references))
