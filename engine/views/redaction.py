"""Remove the server's paths from text that viewers see."""

import re
from collections.abc import Iterable
from pathlib import Path

from engine.config import Settings
from engine.utils.paths import ROOT

# The directories of an absolute POSIX, drive or UNC path. The lookbehind excludes URLs and dates.
_DIRECTORY_PATTERN = re.compile(
    r"""(?<![^\s'"(\[=,])(?:/|[A-Za-z]:[\\/]|\\\\)(?:[^\s\\/'"]+[\\/]+)+(?=[^\s\\/])"""
)


def list_server_paths(settings: Settings) -> list[Path]:
    """Return the files and directories that a server with `settings` reads or writes."""
    return [
        settings.data_directory,
        settings.cache_directory,
        *settings.input_directories,
        *settings.watch_directories,
        *settings.site_files,
        *filter(None, [settings.weights]),
        ROOT,
    ]


def redact_paths(text: str, server_paths: Iterable[Path]) -> str:
    """Return `text` with each absolute path shortened, so that it still names its file.

    A path at or under one of `server_paths`, which may contain spaces, starts at that one's last
    component. Any other path becomes its file name.
    """
    for path in sorted(server_paths, key=lambda path: len(path.parts), reverse=True):
        if path.name:
            text = re.sub(
                rf"(?<![\w.])(?<!:/){re.escape(str(path))}", path.name.replace("\\", r"\\"), text
            )
    return _DIRECTORY_PATTERN.sub("", text)
