"""Add, replace, remove and restore uploads."""

import streamlit as st

from engine.core import limits
from engine.core.units import format_cycle
from engine.storage import uploads
from engine.views.uploads import add_uploads
from pages.components import access
from pages.components.resources import get_service, get_upload_store
from pages.components.shell import display_errors, escape_markdown

UPLOADER_LABEL = (
    "Best tracks, a-decks, tables as CSV or .xlsx, BUFR, GRIB or NetCDF. Everyone who uses this"
    " server will see them."
)
MAX_LISTED_UPLOADS = 50
MAX_DISPLAYED_WARNINGS = 3
RESULTS_KEY = "upload_results"  # in the session state


def _format_title(upload: uploads.Upload) -> str:
    return f"{upload.path.name}, of {format_cycle(upload.time.floor('min'))}"


def _format_report(report: uploads.UploadReport) -> str:
    return " ".join([report.summary, *report.warnings[:MAX_DISPLAYED_WARNINGS]])


def render_upload_form() -> None:
    """Render the upload form, and the result for each file of the last submission."""
    uploads_by_key = {upload.key: upload for upload in get_upload_store().list_uploads()}
    with st.form("upload", clear_on_submit=True, border=False):
        files = st.file_uploader(
            UPLOADER_LABEL, accept_multiple_files=True, max_upload_size=limits.MAX_UPLOAD_MB
        )
        with st.container(horizontal=True):
            submitted = st.form_submit_button("Add", type="primary")
            titles = {key: _format_title(upload) for key, upload in uploads_by_key.items()}
            replaced_key = st.selectbox(
                "In place of",
                list(uploads_by_key),
                None,
                titles.__getitem__,
                placeholder="In place of an upload",
                label_visibility="collapsed",
                disabled=not uploads_by_key,
            )
    if submitted:
        st.session_state[RESULTS_KEY] = add_uploads(
            get_upload_store(), files, uploads_by_key.get(replaced_key or "")
        )
        get_service().rescan_directories()
        st.rerun()
    for filename, report, error in st.session_state.get(RESULTS_KEY, []):
        if report is None:
            st.error(escape_markdown(error))
        else:
            show_message = st.warning if report.warnings else st.success
            show_message(escape_markdown(f"{filename}: {_format_report(report)}"))


def render_upload_list() -> None:
    """Render each upload with its report, then the removed uploads, which can be restored."""
    for upload in (active_uploads := get_upload_store().list_uploads())[:MAX_LISTED_UPLOADS]:
        report = get_upload_store().inspect_upload(upload)
        with st.container(border=True, gap="xxsmall"):
            _render_upload_row(upload, "Remove")
            st.caption(escape_markdown(_format_report(report)))
    if len(active_uploads) > MAX_LISTED_UPLOADS:
        st.caption(f"These are the newest {MAX_LISTED_UPLOADS} of {len(active_uploads)}.")
    elif not active_uploads:
        st.caption("There are none.")
    if removed := get_upload_store().list_uploads(removed=True):
        with st.expander(f"Removed or replaced: {len(removed)}"):
            for upload in removed[:MAX_LISTED_UPLOADS]:
                _render_upload_row(upload, "Put back")


def _render_upload_row(upload: uploads.Upload, action: str) -> None:
    with st.container(
        horizontal=True, vertical_alignment="center", horizontal_alignment="distribute"
    ):
        st.write(escape_markdown(_format_title(upload)))
        if access.render_protected_button(action, key=f"{action} {upload.key}", type="tertiary"):
            with display_errors():
                get_upload_store().move_upload(upload, removed=action == "Remove")
                st.session_state.pop(RESULTS_KEY, None)
                get_service().rescan_directories()
                st.rerun()
