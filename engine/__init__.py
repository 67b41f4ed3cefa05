"""Eyewall turns a weather model's run into a corrected tropical-cyclone forecast.

The names in `__all__` are the public API. Each is imported on first use, so `import engine` loads
no third-party library. Public functions are wrapped by `validate_arguments` here, so that calls
within the package do not pay for validation.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from engine.api.blend import blend
    from engine.api.brief import brief
    from engine.api.correct import correct
    from engine.api.figures import plot_errors, plot_guidance, plot_map, plot_scores, plot_strength
    from engine.api.forecast import fetch_run, forecast, forecast_active
    from engine.api.reweight import reweight
    from engine.api.score import score, verification
    from engine.core.fields import Fields
    from engine.core.forecast import Forecast
    from engine.core.origin import Origin
    from engine.core.storm import Storm, find_storm
    from engine.core.track import Track
    from engine.exceptions import EyewallError
    from engine.forecasting.publishing import edit, publish
    from engine.formats.exports.dataset import forecast_dataset
    from engine.formats.exports.table import forecast_table
    from engine.formats.exports.write import write
    from engine.formats.fields.runs import read_runs
    from engine.formats.tracks.read import read_guidance, read_storms
    from engine.hazards.hazards import Hazards
    from engine.products.hazard_files import outlook_table, write_hazards
    from engine.simulation.run import simulate_run
    from engine.tracking.rain import rain_swath

__version__: str
__all__ = [
    "EyewallError",
    "Fields",
    "Forecast",
    "Hazards",
    "Origin",
    "Storm",
    "Track",
    "blend",
    "brief",
    "correct",
    "edit",
    "fetch_run",
    "find_storm",
    "forecast",
    "forecast_active",
    "forecast_dataset",
    "forecast_table",
    "outlook_table",
    "plot_errors",
    "plot_guidance",
    "plot_map",
    "plot_scores",
    "plot_strength",
    "publish",
    "rain_swath",
    "read_guidance",
    "read_runs",
    "read_storms",
    "reweight",
    "score",
    "simulate_run",
    "verification",
    "write",
    "write_hazards",
]

_MODULE_BY_NAME = {
    "EyewallError": "engine.exceptions",
    "Fields": "engine.core.fields",
    "Forecast": "engine.core.forecast",
    "Hazards": "engine.hazards.hazards",
    "Origin": "engine.core.origin",
    "Storm": "engine.core.storm",
    "Track": "engine.core.track",
    "blend": "engine.api.blend",
    "brief": "engine.api.brief",
    "correct": "engine.api.correct",
    "edit": "engine.forecasting.publishing",
    "fetch_run": "engine.api.forecast",
    "find_storm": "engine.core.storm",
    "forecast": "engine.api.forecast",
    "forecast_active": "engine.api.forecast",
    "forecast_dataset": "engine.formats.exports.dataset",
    "forecast_table": "engine.formats.exports.table",
    "outlook_table": "engine.products.hazard_files",
    "plot_errors": "engine.api.figures",
    "plot_guidance": "engine.api.figures",
    "plot_map": "engine.api.figures",
    "plot_scores": "engine.api.figures",
    "plot_strength": "engine.api.figures",
    "publish": "engine.forecasting.publishing",
    "rain_swath": "engine.tracking.rain",
    "read_guidance": "engine.formats.tracks.read",
    "read_runs": "engine.formats.fields.runs",
    "read_storms": "engine.formats.tracks.read",
    "reweight": "engine.api.reweight",
    "score": "engine.api.score",
    "simulate_run": "engine.simulation.run",
    "verification": "engine.api.score",
    "write": "engine.formats.exports.write",
    "write_hazards": "engine.products.hazard_files",
}

if not TYPE_CHECKING:  # so that a type checker reports a misspelt name

    def __getattr__(name: str) -> object:
        if name == "__version__":
            return import_module("engine.utils.package_version").get_package_version()
        if name not in _MODULE_BY_NAME:
            raise AttributeError(f"module 'engine' has no attribute '{name}'")
        value = getattr(import_module(_MODULE_BY_NAME[name]), name)
        if not isinstance(value, type):
            value = import_module("engine.utils.arguments").validate_arguments(value)
            value.__module__ = __name__  # pickle looks a function up by module and name
        return globals().setdefault(name, value)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
