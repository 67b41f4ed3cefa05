"""Objects that all sessions of one server share.

The engine is imported inside each function, so that the server accepts connections before it has
loaded.
"""

import threading
from typing import TYPE_CHECKING

import streamlit as st

if TYPE_CHECKING:
    from engine.config import Settings
    from engine.forecasting.service import ForecastService
    from engine.monitoring.poller import Poller
    from engine.remote.cache import DownloadCache
    from engine.storage.forecasts import ForecastStore
    from engine.storage.uploads import UploadStore
    from engine.views.satellite import SatelliteImageCache


@st.cache_resource(show_spinner=False)
def get_settings() -> Settings:
    """Return the settings, which are read from the environment once."""
    from engine.config import load_settings

    return load_settings()


def get_forecast_store() -> ForecastStore:
    """Return the store of saved forecasts."""
    from engine.storage.forecasts import ForecastStore

    return ForecastStore(get_settings().data_directory)


def get_download_cache() -> DownloadCache:
    """Return the download cache."""
    from engine.remote.cache import DownloadCache

    return DownloadCache.from_settings(get_settings())


@st.cache_resource(show_spinner=False)
def get_upload_store() -> UploadStore:
    """Return the store of uploads, which caches their reports."""
    from engine.storage.uploads import UploadStore

    return UploadStore(get_settings().data_directory)


@st.cache_resource(show_spinner=False)
def get_service() -> ForecastService:
    """Return the forecast service for the directories in `EYEWALL_DATA`."""
    from engine.forecasting.service import ForecastService

    settings = get_settings()
    return ForecastService.from_settings(settings, settings.input_directories)


@st.cache_resource(show_spinner=False)
def get_poller() -> Poller:
    """Return the poller of the live feeds."""
    from engine.monitoring.poller import Poller

    return Poller(get_settings(), get_service())


@st.cache_resource(show_spinner=False)
def get_satellite_images() -> SatelliteImageCache:
    """Return the cache of satellite images."""
    from engine.views.satellite import SatelliteImageCache

    return SatelliteImageCache(get_settings())


@st.cache_resource(show_spinner=False)
def get_preview_event() -> threading.Event:
    """Return the event that is set when the first session has been sent a preview map."""
    return threading.Event()
