"""The stores and the download cache of the current test's home directory."""

from engine.config import load_settings
from engine.remote.cache import DownloadCache
from engine.storage.drafts import DraftStore
from engine.storage.forecasts import ForecastStore
from engine.storage.uploads import UploadStore


def open_forecast_store():
    return ForecastStore(load_settings().data_directory)


def open_draft_store():
    return DraftStore(load_settings().data_directory)


def open_upload_store():
    return UploadStore(load_settings().data_directory)


def open_download_cache():
    return DownloadCache.from_settings(load_settings())
