"""HTTP routes for the browser scripts and for monitoring."""

from importlib.resources import files

import streamlit as st
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from engine.exceptions import EyewallError
from pages.components.resources import get_poller


def build_routes() -> list[Route]:
    """Return the routes, under the pages' base path so that scripts can use relative URLs."""
    base_path = f"/{st.get_option('server.baseUrlPath').strip('/')}".rstrip("/")
    return [
        Route(f"{base_path}/plotly.min.js", _serve_plotly),
        Route(f"{base_path}/data-version", _serve_data_version),
        Route(f"{base_path}/health", _serve_health),
    ]


def _serve_plotly(request: Request) -> Response:
    """Serve the Python package's plotly.js, so that no page needs the internet."""
    return FileResponse(str(files("plotly") / "package_data" / "plotly.min.js"))


def _serve_data_version(request: Request) -> Response:
    from pages.components.auto_refresh import compute_data_version

    try:
        return PlainTextResponse(compute_data_version())
    except EyewallError:  # the page displays the error on its next rerun
        return Response(status_code=503)


def _serve_health(request: Request) -> Response:
    """Serve the health report, with status 503 if the data is stale or the server cannot poll."""
    from engine.monitoring.freshness import build_health_report

    try:
        poller = get_poller()
    except EyewallError:  # the poll loop logs it
        return JSONResponse({"status": "failed"}, status_code=503)
    report = build_health_report(
        poller.get_status(), poller.live_mode.is_enabled(), bool(poller.alert_notes)
    )
    status_code = 503 if report["status"] == "stale" else 200
    return JSONResponse(report, status_code, headers={"Cache-Control": "no-store"})
