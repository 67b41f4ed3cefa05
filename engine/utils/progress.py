"""Callback types for progress reporting."""

from collections.abc import Callable

type ProgressCallback = Callable[[float], None]  # the completed fraction, from 0 to 1
type TaskProgressCallback = Callable[[str, int, int], None]  # task name, completed count, total
