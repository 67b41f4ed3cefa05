"""Password authentication: session tokens, and a rate limit on wrong passwords."""

import hashlib
import hmac
import math
import secrets
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from engine.exceptions import EyewallError

SESSION_LIFETIME_S = 16 * 3600  # a 12 h shift and its handover
RATE_LIMIT_WINDOW_S = 60
MAX_FAILURES_PER_CLIENT = 5
MAX_FAILURES_PER_SERVER = 30  # bounds the guesses of a client that changes its address


class _Failure(NamedTuple):
    time_s: float
    client_address: str


class PasswordAuthenticator:
    """Exchanges the password for a random session token. Thread-safe.

    Sessions are held in memory, so a restart, which a new password needs, ends all of them.

    Args:
        password: The expected password. If it is empty, every sign-in fails.
        clock: Returns the time in seconds.
    """

    def __init__(self, password: str, clock: Callable[[], float] = time.time) -> None:
        self._password = password
        self._clock = clock
        self._lock = threading.Lock()
        self._failures: list[_Failure] = []
        self._expiry_by_digest: dict[bytes, float] = {}

    def create_session(self, password: str, client_address: str) -> str:
        """Return a new session token.

        Raises:
            EyewallError: If `password` is wrong, or if `client_address` or the server has reached
                its rate limit. In that case `password` is not compared.
        """
        with self._lock:
            now_s = self._clock()
            self._check_rate_limit(client_address, now_s)
            if not (password and hmac.compare_digest(_hash(password), _hash(self._password))):
                self._failures.append(_Failure(now_s, client_address))
                raise EyewallError("That is not the password.")
            token = secrets.token_urlsafe()
            self._expiry_by_digest = {
                digest: expiry_s
                for digest, expiry_s in self._expiry_by_digest.items()
                if expiry_s > now_s
            } | {_hash(token): now_s + SESSION_LIFETIME_S}
            return token

    def is_valid_session(self, token: str) -> bool:
        """Return whether `token` was issued, and has neither expired nor been revoked."""
        return self._expiry_by_digest.get(_hash(token), -math.inf) > self._clock()

    def revoke_session(self, token: str) -> None:
        """End the session `token`, if it exists."""
        with self._lock:
            self._expiry_by_digest.pop(_hash(token), None)

    def _check_rate_limit(self, client_address: str, now_s: float) -> None:
        self._failures = [
            failure for failure in self._failures if now_s - failure.time_s < RATE_LIMIT_WINDOW_S
        ]
        client_failures = [
            failure for failure in self._failures if failure.client_address == client_address
        ]
        for failures, limit in (
            (client_failures, MAX_FAILURES_PER_CLIENT),
            (self._failures, MAX_FAILURES_PER_SERVER),
        ):
            if len(failures) >= limit:
                delay_s = math.ceil(failures[0].time_s + RATE_LIMIT_WINDOW_S - now_s)
                raise EyewallError(f"Too many wrong passwords. Try again in {delay_s} s.")


def _hash(secret: str) -> bytes:
    return hashlib.sha256(secret.encode(errors="surrogatepass")).digest()
