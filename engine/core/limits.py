"""Input size limits, which are checked before data is decompressed or allocated."""

from engine.exceptions import EyewallError

MAX_GRID_POINTS = 30_000_000  # a global grid of 0.05 degrees has 25.9 million
MAX_MEMBERS = 1_024
MAX_STEPS = 1_000
MAX_HOURS = 840
MAX_PLANES = 1_000_000
MAX_TEXT_BYTES = 1_000_000_000  # all of IBTrACS is 330 MB
MAX_COMPRESSED_TEXT_BYTES = 400_000_000
MAX_ARCHIVE_BYTES = 4_000_000_000
MAX_UPLOAD_MB = 1_000
MAX_WEIGHTS_BYTES = 1_000_000_000


def check_size_limit(count: float, limit: int, description: str) -> None:
    """Raise `EyewallError` if `count` exceeds `limit`.

    `description` follows the count in the message, as in "members in run.nc".
    """
    if count > limit:
        raise EyewallError(f"{count:,.0f} {description} is over Eyewall's limit of {limit:,}.")
