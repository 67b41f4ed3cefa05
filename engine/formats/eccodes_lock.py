"""Locking for ecCodes builds without thread support, such as the Windows wheel."""

import threading
from contextlib import AbstractContextManager, nullcontext
from functools import cache

import eccodes

_LOCK = threading.RLock()


@cache
def is_thread_safe() -> bool:
    """Return whether this ecCodes build supports concurrent calls."""
    return "THREADS" in eccodes.codes_get_features(eccodes.CODES_FEATURES_ENABLED)


def get_lock() -> AbstractContextManager:
    """Return the context manager to hold around ecCodes calls; a no-op in thread-safe builds."""
    return nullcontext() if is_thread_safe() else _LOCK
