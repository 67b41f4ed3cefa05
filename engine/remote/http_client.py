"""The HTTP client, with timeouts, retries, mirrors and rate limits. All requests go through it."""

import math
import ssl
import threading
import time
from collections.abc import Callable, Sequence
from email.utils import parsedate_to_datetime
from functools import cache
from http import HTTPStatus
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import quote, urlsplit

from engine.core import limits
from engine.exceptions import EyewallError, RequestRejectedError

if TYPE_CHECKING:
    import httpx
    from tenacity import RetryCallState

    from engine.config import Settings
    from engine.remote.rate_limit import RateLimiter

LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")
MAX_CONNECTIONS_PER_HOST = 8
MAX_IDLE_CONNECTIONS = 32
CONNECT_TIMEOUT_S = 3.0
READ_TIMEOUT_S = 8.0
RETRY_DELAYS_S = (0.3, 1.0)  # before each retry, unless Retry-After is longer
MAX_RETRY_DELAY_S = 15.0  # a response with a longer Retry-After is not retried
FAIL_FAST_RETRY_FRACTION = 0.5  # of the read timeout; with `fail_fast`, no retry starts later
# A body's deadline is DEADLINE_TIMEOUT_FACTOR * read timeout + bytes received / MIN_BYTES_PER_S.
DEADLINE_TIMEOUT_FACTOR = 2
MIN_BYTES_PER_S = 10_000
NOMADS_MAX_REQUESTS_PER_MINUTE = 110  # NOMADS bans an IP address that exceeds 120
_BUSY_STATUSES = {302, 408, 429, 500, 502, 503, 504}  # a 302 is final only if it has no Location
_NOT_FOUND_STATUSES = {403, 404, 410}
_HTML_PREFIXES = (b"<!doctype", b"<html", b"<head", b"<body")
_HTML_SNIFF_BYTES = 200

type ByteRange = tuple[int, int | None]  # offset and length; a length of None reads to the end


class ServiceError(EyewallError):
    """A request to a remote service failed."""


class NotPublishedError(ServiceError):
    """The service responded that the file does not exist."""


class ServiceBusyError(ServiceError):
    """The service is overloaded or throttling, so whether the file exists is unknown."""

    retry_after_s = 0.0  # from the Retry-After header


class OfflineError(ServiceError):
    """A request was blocked by `EYEWALL_OFFLINE`."""

    def __init__(
        self,
        message: str = "Eyewall is offline (EYEWALL_OFFLINE is set), so nothing can be downloaded.",
    ) -> None:
        super().__init__(message)


class _TransportError(ServiceError):
    """The connection failed before the response was complete."""


class _HostUnreachableError(_TransportError):
    """The connection could not be opened, or timed out."""


class _SlowResponseError(ServiceError):
    """The body missed its deadline."""


@cache
def _get_connection_pool() -> httpx.Client:
    """Return the process's httpx client, which uses the system's certificates and proxy.

    Only the connections to each host are limited, so that hanging hosts cannot fill the pool.
    """
    import httpx
    import truststore

    return httpx.Client(
        verify=truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
        headers={"User-Agent": "Eyewall (tropical-cyclone forecasts)"},
        limits=httpx.Limits(max_connections=None, max_keepalive_connections=MAX_IDLE_CONNECTIONS),
        follow_redirects=True,
    )


class _Response(NamedTuple):
    body: bytes
    content_length: int


class HttpClient:
    """An HTTP client for one job.

    After a request has failed to reach a mirror on its last attempt, later requests to that mirror
    fail immediately. Create a new client to try it again.
    """

    def __init__(
        self,
        settings: Settings,
        retry_delays_s: Sequence[float] | None = None,
        read_timeout_s: float | None = None,
    ) -> None:
        self._settings = settings
        self._retry_delays_s = RETRY_DELAYS_S if retry_delays_s is None else retry_delays_s
        self._read_timeout_s = read_timeout_s or READ_TIMEOUT_S
        self._unreachable_mirrors: dict[str, str] = {}  # base URL -> error message
        self._host_semaphores: dict[str, threading.Semaphore] = {}

    def get_mirrors(self, url_key: str) -> tuple[str, ...]:
        """Return the base URLs of the service `url_key`, in order of preference."""
        return self._settings.get_mirrors(url_key)

    def build_urls(self, url_key: str, *paths: str) -> list[str]:
        """Return the URL of each of `paths` on each mirror of the service `url_key`."""
        return [f"{mirror}/{path}" for path in paths for mirror in self.get_mirrors(url_key)]

    def get_bytes(
        self, url: str, byte_range: ByteRange | None = None, fail_fast: bool = False
    ) -> bytes:
        """GET `url`, or `byte_range` of it.

        With `fail_fast`, only a prompt failure is retried: a hanging service costs one timeout, and
        a slow body marks its mirror as unreachable.

        Raises:
            NotPublishedError: If the file does not exist.
            ServiceError: On any other failure, after the retries.
        """
        return self._request_with_retries("GET", url, byte_range, fail_fast).body

    def get_content_length(self, url: str) -> int:
        """Return the size of `url` in bytes, from a HEAD request. It raises as `get_bytes` does."""
        return self._request_with_retries("HEAD", url, None).content_length

    def post_json(self, url: str, payload: dict[str, Any], idempotency_key: str) -> None:
        """POST `payload` once. `idempotency_key` lets the receiver deduplicate a later attempt.

        Raises:
            OfflineError: If Eyewall is offline and `url` is not on a loopback host.
            RequestRejectedError: If `is_rejection_status` is true of its status.
            ServiceError: If the request fails, or has any other status than 2xx.
        """
        import httpx

        host = get_host(url)
        if self._settings.offline and urlsplit(url).hostname not in LOOPBACK_HOSTS:
            raise OfflineError(
                f"Eyewall is offline (EYEWALL_OFFLINE is set), so nothing is posted to {host}."
            )
        try:
            with _get_connection_pool().stream(
                "POST",
                url,
                json=payload,
                headers={"Idempotency-Key": idempotency_key},
                timeout=self._build_timeout(),
                follow_redirects=False,
            ) as response:
                if is_rejection_status(response.status_code):
                    raise RequestRejectedError(f"{host} answered {response.status_code}.")
                if not response.is_success:
                    raise ServiceError(f"{host} answered {response.status_code}.")
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise ServiceError(f"{host} cannot be reached.") from error

    def _request_with_retries(
        self, method: str, url: str, byte_range: ByteRange | None, fail_fast: bool = False
    ) -> _Response:
        if self._settings.offline:
            raise OfflineError
        import tenacity

        retry_window_s = FAIL_FAST_RETRY_FRACTION * self._read_timeout_s if fail_fast else math.inf
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(_is_retryable),
            stop=tenacity.stop_after_attempt(len(self._retry_delays_s) + 1)
            | tenacity.stop_before_delay(retry_window_s),
            wait=self._compute_retry_delay_s,
            reraise=True,
        )
        semaphore = threading.Semaphore(MAX_CONNECTIONS_PER_HOST)
        # Held until a failure is recorded, so that the queued requests do not time out in turn.
        with self._host_semaphores.setdefault(get_host(url), semaphore):
            try:
                return retrying(self._request_once, method, url, byte_range)
            except (_HostUnreachableError, _SlowResponseError) as error:
                if fail_fast or isinstance(error, _HostUnreachableError):
                    self._unreachable_mirrors[self._find_mirror(url)] = str(error)
                raise

    def _find_mirror(self, url: str) -> str:
        """Return the configured base URL of `url`, or else its host. Services may share a host."""
        from engine.config import DEFAULT_MIRRORS

        mirrors = (mirror for url_key in DEFAULT_MIRRORS for mirror in self.get_mirrors(url_key))
        matches = (mirror for mirror in mirrors if url.startswith(f"{mirror}/"))
        return max(matches, key=len, default=get_host(url))

    def _compute_retry_delay_s(self, state: RetryCallState) -> float:
        if state.attempt_number > len(self._retry_delays_s):  # tenacity asks before it stops
            return 0
        error = state.outcome.exception() if state.outcome else None
        retry_after_s = error.retry_after_s if isinstance(error, ServiceBusyError) else 0
        return max(self._retry_delays_s[state.attempt_number - 1], retry_after_s)

    def _request_once(self, method: str, url: str, byte_range: ByteRange | None) -> _Response:
        """Send one request, and translate httpx's exceptions to `ServiceError`."""
        import httpx

        host = get_host(url)
        if message := self._unreachable_mirrors.get(self._find_mirror(url)):
            raise ServiceError(message)
        try:
            return self._send_request(method, url, byte_range)
        except (httpx.InvalidURL, httpx.UnsupportedProtocol) as error:
            raise ServiceError(f"The URL for '{host or url}' is not a valid HTTP URL.") from error
        except httpx.ReadTimeout as error:
            raise _HostUnreachableError(
                f"{host} cannot be reached: no response within {self._read_timeout_s:g} s."
            ) from error
        except (httpx.ConnectError, httpx.TimeoutException, httpx.ProxyError) as error:
            is_untrusted = "CERTIFICATE" in str(error)
            hint = "its certificate is not trusted" if is_untrusted else "check the network"
            raise _HostUnreachableError(f"{host} cannot be reached; {hint}.") from error
        except httpx.HTTPError as error:
            raise _TransportError(
                f"{method} from {host} failed with {type(error).__name__}; try again later."
            ) from error

    def _send_request(self, method: str, url: str, byte_range: ByteRange | None) -> _Response:
        host, filename = get_host(url), _get_filename(url)
        expected_status = HTTPStatus.PARTIAL_CONTENT if byte_range else HTTPStatus.OK
        if "nomads" in url:
            self._create_rate_limiter(host).wait_for_slot()
        with _get_connection_pool().stream(
            method, url, headers=_build_headers(method, byte_range), timeout=self._build_timeout()
        ) as response:
            status = response.status_code
            if status in _BUSY_STATUSES:
                raise _build_busy_error(host, status, response.headers.get("Retry-After", ""))
            if status == expected_status:
                body = self._read_body(response, host)
                if byte_range or not _is_html(body):
                    return _Response(body, int(response.headers.get("Content-Length", 0)))
        if response.history and _get_filename(str(response.url)) != filename:
            # NOMADS redirects to a notice page when it is throttling.
            raise _build_busy_error(host, response.history[0].status_code, "")
        if status == expected_status:
            raise NotPublishedError(f"{host} sent an HTML page instead of {filename}.")
        if status in _NOT_FOUND_STATUSES:
            raise NotPublishedError(f"{host} does not have {filename}.")
        request_kind = "range request" if byte_range else "request"
        raise ServiceError(f"{host} answered {status} to the {request_kind} for {filename}.")

    def _create_rate_limiter(self, host: str) -> RateLimiter:
        from engine.remote.cache import LOCK_DIRECTORY
        from engine.remote.rate_limit import RateLimiter

        path = self._settings.cache_directory / LOCK_DIRECTORY / f"{quote(host, safe='')}.requests"
        return RateLimiter(path, NOMADS_MAX_REQUESTS_PER_MINUTE, MAX_CONNECTIONS_PER_HOST)

    def _read_body(self, response: httpx.Response, host: str) -> bytes:
        body = bytearray()
        deadline = time.monotonic() + DEADLINE_TIMEOUT_FACTOR * self._read_timeout_s
        for chunk in response.iter_bytes():
            body += chunk
            limits.check_size_limit(len(body), limits.MAX_TEXT_BYTES, f"or more bytes from {host}")
            if time.monotonic() > deadline + len(body) / MIN_BYTES_PER_S:
                raise _SlowResponseError(f"{host} is sending too slowly; try again later.")
        return bytes(body)

    def _build_timeout(self) -> httpx.Timeout:
        import httpx

        return httpx.Timeout(self._read_timeout_s, connect=CONNECT_TIMEOUT_S, pool=None)


def try_mirrors[Result](urls: Sequence[str], fetch: Callable[[str], Result]) -> Result:
    """Return `fetch(url)` for the first of `urls` that does not raise `ServiceError`.

    Raises:
        ServiceError: The first `ServiceBusyError`, or else the first mirror's error. A file is
            therefore never reported as unpublished while a mirror is busy.
    """
    failures: list[ServiceError] = []
    for url in urls:
        try:
            return fetch(url)
        except OfflineError:
            raise
        except ServiceError as error:
            failures.append(error)
    raise next((error for error in failures if isinstance(error, ServiceBusyError)), failures[0])


def is_rejection_status(status: int) -> bool:
    """Return whether `status` is a client error that an immediate retry would repeat."""
    is_client_error = HTTPStatus.BAD_REQUEST <= status < HTTPStatus.INTERNAL_SERVER_ERROR
    return is_client_error and status not in _BUSY_STATUSES


def get_host(url: str) -> str:
    """Return the host and port of `url`. Messages omit the rest, which may contain secrets."""
    return urlsplit(url).netloc.rpartition("@")[2]


def _get_filename(url: str) -> str:
    return urlsplit(url).path.rpartition("/")[2]


def _build_headers(method: str, byte_range: ByteRange | None) -> dict[str, str]:
    headers = {}
    if byte_range or method == "HEAD":  # offsets and lengths must refer to uncompressed bytes
        headers["Accept-Encoding"] = "identity"
    if byte_range:
        offset, length = byte_range
        headers["Range"] = f"bytes={offset}-{'' if length is None else offset + length - 1}"
    return headers


def _is_html(body: bytes) -> bool:
    return body[:_HTML_SNIFF_BYTES].lstrip().lower().startswith(_HTML_PREFIXES)


def _is_retryable(error: BaseException) -> bool:
    if isinstance(error, ServiceBusyError):
        return error.retry_after_s <= MAX_RETRY_DELAY_S
    return isinstance(error, _TransportError)


def _build_busy_error(host: str, status: int, retry_after: str) -> ServiceBusyError:
    error = ServiceBusyError(f"{host} is busy (it answered {status}); try again later.")
    error.retry_after_s = _parse_retry_after(retry_after)
    return error


def _parse_retry_after(value: str) -> float:
    """Convert a Retry-After header, in seconds or an HTTP date, to seconds; 0 if it is invalid."""
    try:
        if value.isdigit():
            return float(value)
        return parsedate_to_datetime(value).timestamp() - time.time()
    except ValueError:
        return 0.0
