"""The networks' intermediate outputs at each lead of a forecast."""

from engine.core.fields import Fields
from engine.core.forecast import Forecast
from engine.forecasting.selection import ForecastSelection
from engine.forecasting.service import ForecastService
from engine.models.diagnostics import NetworkDiagnostics


def select_source_run(selection: ForecastSelection) -> ForecastSelection:
    """Return `selection` at its run's own cycle, undoing any shift to a later fix."""
    return selection._replace(request=selection.request._replace(target_cycle=None))


def load_diagnostics(
    service: ForecastService, fields: Fields, forecast: Forecast
) -> dict[str, NetworkDiagnostics]:
    """Return the diagnostics of `forecast`, keyed by the lead in hours as text, such as "24"."""
    diagnostics = service.get_diagnostics(fields, forecast)
    return {f"{step.raw.lead_h[0]:g}": step for step in diagnostics}
