"""The version of the installed package."""

from functools import cache
from importlib import metadata


@cache
def get_package_version() -> str:
    """Return Eyewall's release number, or "0+unknown" for a checkout that is not installed."""
    try:
        return metadata.version("eyewall")
    except metadata.PackageNotFoundError:
        return "0+unknown"
