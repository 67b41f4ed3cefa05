"""The verification page: scores of the user's forecasts and guidance, or of shipped models."""

import streamlit as st

from engine.core.basins import BASINS
from engine.evaluation.eligibility import build_hindsight_notes
from engine.evaluation.selection import CaseFilter
from engine.remote.registry import list_credits
from engine.views import verification
from pages.components import access, display, query_params, scoreboard, unit_selector
from pages.components.resources import get_download_cache, get_service
from pages.components.shell import escape_markdown, show_progress

VIEWS = {"own": "Your forecasts", "shipped": "The shipped models"}

service = get_service()
available = verification.list_verifiable_forecasts(service)
with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
    view = query_params.bind_select(
        "Show", "view", VIEWS, "own" if available else "shipped", **query_params.SEGMENTED
    )
    if view == "own" and available:
        units = unit_selector.select_units()
        options = {model: model for model in available}
        models = query_params.bind_multiselect(
            "Models",
            "models",
            options,
            verification.select_default_models(available),
            st.multiselect,
            width=400,
            **query_params.NO_LABEL,
        )
        basin = query_params.bind_select(
            "Basin", "basin", {"all": "All basins"} | BASINS, width=150, **query_params.NO_LABEL
        )
        years = {candidate.storm.season for model in models for candidate in available[model]}
        with st.popover("When", icon=":material/date_range:"):
            options = {str(year): str(year) for year in sorted(years, reverse=True)}
            seasons = query_params.bind_multiselect(
                "Seasons", "seasons", options, (), st.multiselect, placeholder="All"
            )
            start = query_params.bind_text_input("First cycle", "start", placeholder="2024-08-20")
            end = query_params.bind_text_input("Last cycle", "end", placeholder="2024-09-30")
        case_filter = CaseFilter(
            tuple(map(int, seasons)), () if basin == "all" else (basin,), start, end
        )
        same_cases = query_params.bind_toggle(
            "Shared cases only",
            "shared",
            True,
            help="NHC's rule: compare models only where all of them forecast.",
        )

if view == "shipped":
    scoreboard.render_shipped_scores()
elif not available:
    st.info(
        "There is nothing to verify yet. Hindcasts, forecasts from the command line or from a "
        "downloaded run, and a-decks added on the Data page appear here. Viewing adds nothing."
    )
elif not models:
    st.info("Choose one or more models.")
else:
    with show_progress("Measuring errors") as report_progress, st.spinner("Measuring errors"):
        report = verification.compute_report(
            service,
            get_download_cache(),
            available,
            models,
            case_filter,
            same_cases,
            report_progress,
        )
    scoreboard.render_user_scores(report, available, units)
    hindsight_notes = build_hindsight_notes(
        candidate for model in models for candidate in available[model]
    )
    st.caption(escape_markdown(" ".join([*report.sample.notes, *hindsight_notes])))

if (
    view == "own"
    and service.catalog.runs
    and access.render_protected_button(
        "Forecast every run in your directories", icon=":material/play_arrow:"
    )
):
    with show_progress("Forecasting") as report_progress, st.spinner("Forecasting"):
        outcome = verification.hindcast_data_directories(service, report_progress)
    for cycle, cause in outcome.failures.items():
        st.toast(escape_markdown(f"{cycle}: {cause}"), duration="long")
    st.rerun()
if view == "own" and available:
    display.render_footer(list_credits(available[model][0].source.origin.model for model in models))
else:
    display.render_footer(list_credits(["ERA5", "IFS", "GENC", "OFCL"], ["IBTrACS"]))
