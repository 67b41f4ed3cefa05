"""Eyewall's exceptions. Each message is one sentence that a user can act on."""


class EyewallError(Exception):
    """Base class of every error that a user can correct.

    The message states the cause, and names the input that is at fault.
    """


class ArgumentError(EyewallError, TypeError):
    """A public function was called with an argument of the wrong name or type."""


class UnknownFormatError(EyewallError):
    """A file is not in the requested format. Directory scans skip such files."""


class FileChangedError(EyewallError):
    """A file was rewritten or deleted while it was being read."""


class RequestRejectedError(EyewallError):
    """A service refused one request's content or credentials, and may accept another request."""


class StormNotInRunError(EyewallError):
    """A run is valid, but one of the requested storms cannot be tracked in it."""
