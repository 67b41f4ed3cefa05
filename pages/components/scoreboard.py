"""The verification page's scores: the user's own, and those of the shipped weights."""

import json
import math
import tomllib
from collections.abc import Callable
from urllib.parse import urlencode

import pandas as pd
import streamlit as st

from engine.core.forecast import FULL_LENGTH_H
from engine.core.units import WIND_THRESHOLDS_KT, format_averaging_period, format_cycle
from engine.evaluation.scores import select_worst_cases
from engine.formats.exports.delimited import format_csv
from engine.plotting import scores
from engine.products.formatting import score_tables, tables
from engine.products.formatting.units import Units
from engine.utils.paths import ASSETS, WEIGHTS
from engine.utils.text import format_count
from engine.views.selection import format_cycle_id
from engine.views.verification import CandidatesByLabel, VerificationReport, find_desk_model_name
from pages.components import display, query_params
from pages.components.chart import render_chart
from pages.components.resources import get_service
from pages.components.shell import display_errors

DETAIL_VIEWS = {
    "basins": "By basin",
    "skill": "Skill",
    "bias": "Along and across",
    "paired": "Paired",
    "radii": "Radii",
    "calibration": "Calibration",
    "chances": "Probabilities",
    "worst": "Worst cases",
    "table": "Table",
}
_NEEDS_FINAL = "Only Eyewall's final forecasts have a cone and bands. Choose a model marked final."
NO_DATA_MESSAGES = {
    "calibration": _NEEDS_FINAL,
    "chances": _NEEDS_FINAL,
    "radii": "These forecasts, or the best tracks of their storms, have no wind radii.",
}
BASIN_PANELS_PER_ROW = 3
BASIN_ROW_HEIGHT_PX = 260
SECTIONS = {
    "blend": "The blend",
    "runs": "All four stages on real runs",
    "networks": "The two networks",
    "calibrator": "The calibrator",
    "threats": "Hazards beside NHC's",
    "hazards": "Probabilities",
    "formation": "Formation",
}


def render_user_scores(
    report: VerificationReport, available: CandidatesByLabel, units: Units
) -> None:
    """Render the errors by lead, the selected detail view, and the download buttons."""
    palette, table, errors = display.get_palette(), report.by_lead, report.sample.errors
    cycle_range = f"{format_cycle(errors.cycle.min())} to {format_cycle(errors.cycle.max())}"
    st.caption(
        f"{format_count(errors.storm.nunique(), 'storm')}, cycles from {cycle_range}. Mean absolute"
        f" errors in {format_averaging_period(units.period_min)}. Bands are 95% intervals, from"
        " resampling whole storms."
    )
    render_chart(scores.build_score_figure(table, palette, units), "by-lead", 270)
    view = query_params.bind_select("Detail", "detail", DETAIL_VIEWS, **query_params.SEGMENTED)
    columns = _get_panel_columns(units).get(view, {})
    match view:
        case "basins":
            row_count = math.ceil(report.by_basin.basin.nunique() / BASIN_PANELS_PER_ROW)
            for is_wind in (False, True):
                figure = scores.build_basin_figure(report.by_basin, palette, units, is_wind)
                render_chart(figure, f"basins-{is_wind}", BASIN_ROW_HEIGHT_PX * row_count)
        case "paired":
            with display_errors():
                _render_paired_differences(report, units)
        case "worst":
            _render_worst_cases(report, available, units)
        case "table":
            display.render_table(
                score_tables.format_score_table(table, score_tables.SCORE_COLUMNS, units)
            )
        case _ if view in NO_DATA_MESSAGES and table[list(columns)].isna().all(axis=None):
            st.info(NO_DATA_MESSAGES[view])
        case _:
            render_chart(scores.build_metric_figure(table, columns, palette, units), view, 290)
            st.caption(_format_caption(view, table))
    with st.container(horizontal=True):
        _render_download_button("By lead", "verification", lambda: table, units)
        _render_download_button(
            "By basin and lead", "verification-by-basin", lambda: report.by_basin, units
        )
        _render_download_button("Each case", "verification-cases", report.sample.cases, units)


def _get_panel_columns(units: Units) -> dict[str, dict[str, str]]:
    """Return the panel title of each score column, by detail view."""
    distance = units.distance_unit
    return {
        "skill": {
            "track_skill_pct": "Track skill against climatology and persistence, %",
            "wind_skill_pct": "Wind skill, %",
            "wind_bias_ms": f"Wind bias, {units.wind_unit}",
        },
        "bias": {
            "along_mae_km": f"Along-track error, {distance}",
            "cross_mae_km": f"Cross-track error, {distance}",
            "along_bias_km": f"Bias ahead, {distance}",
            "cross_bias_km": f"Bias to the right, {distance}",
        },
        "radii": {
            f"r{kt}_mae_km": f"Error of {units.format_threshold(kt)} radii, {distance}"
            for kt in WIND_THRESHOLDS_KT
        },
        "calibration": {
            "cone_coverage": "Centres in the cone, %",
            "band_coverage": "Winds in the 10–90% band, %",
        },
        "chances": {
            "hurricane_brier": "Brier score of hurricane strength",
            "hurricane_skill_pct": "Its skill, %",
            "rapid_brier": "Of rapid intensification",
            "rapid_skill_pct": "Its skill in the first day, %",
        },
    }


def _format_caption(view: str, table: pd.DataFrame) -> str:
    return {
        "radii": (
            "The mean over the quadrants, where forecast or truth has that wind. Up to"
            f" {table.n_radii.max()} cases a lead."
        ),
        "chances": "Skill is against always giving the sample's own rate.",
    }.get(view, "")


def _render_download_button(
    label: str, stem: str, get_table: Callable[[], pd.DataFrame], units: Units
) -> None:
    st.download_button(
        label,
        lambda: format_csv(score_tables.convert_table_units(get_table(), units)),
        f"{stem}.csv",
        on_click="ignore",
        icon=":material/download:",
    )


def _render_paired_differences(report: VerificationReport, units: Units) -> None:
    if len(models := {model: model for model in report.by_lead.model}) < 2:
        st.info("Choose two or more models.")
        return
    table = report.sample.differences(
        query_params.bind_select("Against", "against", models, width=240)
    )
    render_chart(scores.build_score_figure(table, display.get_palette(), units), "paired", 270)
    st.caption(
        "Each on the cases that it shares with that one. Under zero is better, and clearly so where"
        " the band is too."
    )
    _render_download_button("Paired differences", "verification-differences", lambda: table, units)


def _render_worst_cases(
    report: VerificationReport, available: CandidatesByLabel, units: Units
) -> None:
    errors = report.sample.errors[report.sample.errors.lead_h.between(1, FULL_LENGTH_H)]
    metrics: dict[str, tuple[str, Callable[[float], str]]] = {
        "track_km": ("Track error", units.format_distance),
        "wind_ms": ("Wind error", lambda ms: f"{units.convert_wind(ms):+.0f} {units.wind_unit}"),
    }
    for column, (metric, (title, format_error)) in zip(st.columns(2), metrics.items()):
        rows = [
            {
                "Storm": f"{case['name']} {case['storm']}".strip(),
                "Model": case["model"],
                "Cycle": format_cycle(case["cycle"]),
                "Lead": f"{case['lead_h']:g} h",
                title: format_error(case[metric]),
                "Replay": _build_replay_link(
                    available, case["model"], case["storm"], case["cycle"]
                ),
            }
            for case in select_worst_cases(errors, column=metric).to_dict("records")
        ]
        with column:
            display.render_table(
                pd.DataFrame(rows),
                column_config={"Replay": st.column_config.LinkColumn(display_text="Open")},
            )
    st.caption(
        "The largest errors for their lead, one for each storm. One that the desk cannot show has"
        " no link."
    )


def _build_replay_link(
    available: CandidatesByLabel, label: str, storm_id: str, cycle: pd.Timestamp
) -> str | None:
    if not (model := find_desk_model_name(get_service(), available[label], storm_id, cycle)):
        return None
    query = {
        "storm": storm_id,
        "model": model,
        "cycle": format_cycle_id(cycle),
        "truth": 1,
        "tab": "errors",
    }
    return f"{str(st.context.url).rpartition('/')[0]}/?{urlencode(query)}"


def render_shipped_scores() -> None:
    """Render the scores of the shipped weights, beside the paper's figures."""
    measured = json.loads((WEIGHTS / "scores.json").read_text(encoding="utf-8"))
    st.caption(
        "Measured on real data, on storms kept out of training. Intervals resample whole storms."
        " Winds are 1-minute means, in m/s."
    )
    section = query_params.bind_select("Scores", "scores", SECTIONS, **query_params.SEGMENTED)
    left, right = st.columns([2, 1])
    with left:
        rows = tables.build_score_table(measured[section])
        if section == "formation":  # its cases have no storm yet, so they are grouped by week
            rows = rows.rename(columns={"Storms": "Weeks"})
        display.render_table(rows, column_config={"Task": {"width": 290}})
    with right:
        paper = tomllib.loads((ASSETS / "paper-scores.toml").read_text(encoding="utf-8"))
        display.render_table(
            pd.DataFrame(
                paper["figures"].items(), columns=["The paper's own figures", "Not Eyewall's"]
            )
        )
        st.caption(paper["note"])
