"""The registry of run sources, by their --model names, and the attribution for each provider."""

from collections.abc import Iterable

from engine.core.forecast import Forecast
from engine.core.track import Track
from engine.exceptions import EyewallError
from engine.model_registry import get_model_info
from engine.remote.aiwp import AiwpService
from engine.remote.ecmwf import AifsService, IfsService
from engine.remote.era5 import Era5Service
from engine.remote.local_directory import LocalDirectorySource
from engine.remote.noaa import AigfsService, GfsService
from engine.remote.source import RunService, RunSource

SERVICES: tuple[RunService, ...] = (
    AifsService(),
    IfsService(),
    GfsService(),
    AigfsService(),
    AiwpService("GraphCast", "GRAP_v100", "2022-01-01"),
    AiwpService("Pangu", "PANG_v100", "2020-09-30"),
    AiwpService("Aurora", "AURO_v100", "2025-01-22"),
    Era5Service("era5", "ERA5", "ARCO", "1940-01-01"),
    Era5Service("era5-wb2", "ERA5 WeatherBench2", "WEATHERBENCH", "1959-01-01", "2023-01-10T18"),
)
SOURCES: dict[str, RunSource] = {
    source.name: source for source in (*SERVICES, LocalDirectorySource())
}
DEFAULT_LIVE_SOURCE, DEFAULT_REPLAY_SOURCE = "ifs", "aifs"
LIVE_SERVICE = next(service for service in SERVICES if service.name == DEFAULT_LIVE_SOURCE)

_NHC_CREDIT = "Best tracks and fixes from NOAA's National Hurricane Center."
_JTWC_CREDIT = "Fixes from NHC and the Joint Typhoon Warning Center."
_WEATHER_LAB_CREDIT = (
    "Experimental tracks from Google DeepMind's Weather Lab, modified by Eyewall; CC BY 4.0 once 48"
    " h old."
)
_CREDITS = {
    "ECMWF": IfsService.credit,
    "NCEP": GfsService.credit,
    "ECCC": "Canadian model tracks from Environment and Climate Change Canada.",
    "AIWP": AiwpService.credit,
    "ERA5": Era5Service.credit,
    "Weather Lab": _WEATHER_LAB_CREDIT,
    **dict.fromkeys(("HURDAT2", "NHC"), _NHC_CREDIT),
    **dict.fromkeys(("b-deck", "TCVitals", "operational"), _JTWC_CREDIT),
    "NHC forecasts": "Official forecasts from NOAA's National Hurricane Center.",
    "JTWC": "Official forecasts from the Joint Typhoon Warning Center.",
    "JMA forecasts": "Official forecasts from the Japan Meteorological Agency.",
    "CMA forecasts": "Official forecasts from the China Meteorological Administration.",
    "IBTrACS": "Best tracks from NOAA's IBTrACS (Knapp et al. 2010; doi:10.25921/82ty-9e16).",
    "CMA": (
        "Best tracks from the China Meteorological Administration (Ying et al. 2014; Lu et al."
        " 2021)."
    ),
    "JMA": "Best tracks from the Japan Meteorological Agency.",
}


def get_source(name: str) -> RunSource:
    """Return the source called `name`, in any case, or raise `EyewallError`."""
    if name.lower() not in SOURCES:
        raise EyewallError(
            f"There is no model '{name}' to fetch; choose from {', '.join(SOURCES)}."
        )
    return SOURCES[name.lower()]


def get_service(name: str) -> RunService:
    """Return the remote source called `name`, or raise `EyewallError`."""
    if not isinstance(service := get_source(name), RunService):
        raise EyewallError(
            f"Model '{name}' is not a remote service; pass its directory with --fields."
        )
    return service


def list_credits(models: Iterable[str], fix_sources: Iterable[str] = ()) -> list[str]:
    """Return the distinct attribution statements for `models` and `fix_sources`."""
    providers = [get_model_info(model).provider for model in models]
    providers += [word for source in fix_sources for word in source.replace(",", " ").split()]
    return list(dict.fromkeys(_CREDITS[name] for name in providers if name in _CREDITS))


def list_track_credits(*tracks: Track) -> list[str]:
    """Return the attribution statements for every model in the lineage of `tracks`."""
    return list_credits(
        origin.model for track in tracks if track.origin for origin in track.origin.lineage
    )


def list_forecast_credits(*forecasts: Forecast) -> list[str]:
    """Return the attribution statements for the models and fixes of `forecasts`."""
    models = {origin.model: None for forecast in forecasts for origin in forecast.origin.lineage}
    return list_credits(models, (forecast.storm.source for forecast in forecasts))
