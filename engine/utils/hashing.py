"""Content digests, used as cache keys and to detect stale results."""

import hashlib

DIGEST_LENGTH = 16


def compute_digest(*parts: object) -> str:
    """Return a short SHA-256 digest of the `repr` of `parts`. Pass an array as its bytes."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:DIGEST_LENGTH]
