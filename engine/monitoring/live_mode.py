"""The Live setting of a data directory, which all viewers share and a restart preserves."""

from pathlib import Path

from engine.exceptions import EyewallError

LIVE_DIRECTORY = "live"  # in the data directory


class LiveMode:
    """Whether a server on `data_directory` polls the feeds.

    The setting is the existence of an empty file, so it cannot be half-written, and a new
    installation has it disabled.
    """

    def __init__(self, data_directory: Path) -> None:
        self._path = data_directory / LIVE_DIRECTORY / "enabled"

    def is_enabled(self) -> bool:
        """Return whether Live is on."""
        return self._path.exists()

    def set_enabled(self, is_enabled: bool) -> None:
        """Turn Live on or off, or raise `EyewallError` if the setting cannot be stored."""
        if is_enabled == self.is_enabled():
            return
        try:
            if is_enabled:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                self._path.touch()
            else:
                self._path.unlink(missing_ok=True)
        except OSError as error:
            raise EyewallError(
                f"Cannot store the Live setting in the data directory: {error.strerror}."
            ) from error
