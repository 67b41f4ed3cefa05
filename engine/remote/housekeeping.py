"""Periodic deletion of what a long-running installation no longer needs."""

from engine.config import Settings
from engine.remote.cache import DownloadCache, delete_abandoned_files
from engine.remote.model_tracks import delete_expired_tracks


def clean_up_storage(settings: Settings) -> None:
    """Delete abandoned `.part` files, expired live tracks, and cache entries over the limit.

    If `settings.offline`, cache entries remain, because they could not be fetched again.
    """
    delete_abandoned_files(settings.data_directory)
    if settings.offline:
        delete_abandoned_files(settings.cache_directory)
    else:
        delete_expired_tracks(settings.cache_directory)
        DownloadCache.from_settings(settings).prune_entries()
