"""Notifiers: the plain JSON webhook, and chat services and email through Apprise."""

import re
import uuid
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

from engine.config import Settings
from engine.core.alert import Alert
from engine.core.units import get_utc_now
from engine.exceptions import EyewallError, RequestRejectedError
from engine.remote.http_client import (
    LOOPBACK_HOSTS,
    HttpClient,
    OfflineError,
    ServiceError,
    get_host,
    is_rejection_status,
)
from engine.utils.hashing import compute_digest

if TYPE_CHECKING:
    from apprise import NotifyBase

PLAIN_JSON_PREFIX = "json+"  # before an HTTP URL, it overrides `_CHAT_WEBHOOK_PATTERN`
TEST_ALERT_TEXT = "This is a test of Eyewall's alerts. No site is threatened by it."
# The webhooks that Slack, Discord, Google Chat and Teams issue, which need their own payloads.
_CHAT_WEBHOOK_PATTERN = re.compile(
    r"https://(hooks\.slack\.com/services|discord(app)?\.com/api/webhooks|chat\.googleapis\.com"
    r"|[\w.-]+\.powerplatform\.com(:\d+)?)/",
    re.IGNORECASE,
)
# In other Apprise URLs, the host may be a token, and is not where the request goes.
_SELF_HOSTED_SCHEMES = ("mailto", "mailtos", "json", "jsons")
_STATUS_PATTERN = re.compile(r"\berror=(\d{3})\b")  # as Apprise logs an HTTP status
_DISCORD_MARKUP_PATTERN = re.compile(r"(?<=[@\]])")
_ZERO_WIDTH_SPACE = "\N{ZERO WIDTH SPACE}"
_NOTIFY_TYPES = {
    "raised": "warning",
    "escalated": "failure",
    "cleared": "success",
    "stale": "warning",
    "fresh": "success",
    "test": "info",
}
_ALARM_TITLES = {"stale": "alarm", "fresh": "alarm is over", "test": "test alert"}


class Notifier(NamedTuple):
    """A destination for alerts.

    Attributes:
        channel: Its name in the alert store. It is a digest, since a URL may contain a secret.
        destination: The host or service, for messages.
        send: Delivers one alert, or raises `EyewallError`.
    """

    channel: str
    destination: str
    send: Callable[[Alert], None]


class DeliveryResult(NamedTuple):
    """The outcome of a test alert at one destination. `error` is empty on success."""

    destination: str
    error: str


def create_notifier(settings: Settings, url: str) -> Notifier:
    """Return the notifier for an HTTP or Apprise `url`, or raise `EyewallError` if it is invalid.

    An HTTP URL receives the alert as JSON, unless it is a chat service's webhook.
    """
    plain_url = url.removeprefix(PLAIN_JSON_PREFIX)
    try:
        scheme = urlsplit(plain_url).scheme
    except ValueError as error:
        raise EyewallError("The webhook URL has an invalid host.") from error
    if scheme in ("http", "https") and not _CHAT_WEBHOOK_PATTERN.match(url):
        client = HttpClient(settings)
        return Notifier(
            compute_digest(plain_url),
            get_host(plain_url),
            lambda alert: client.post_json(plain_url, alert._asdict(), alert.id),
        )
    plugin = _instantiate_plugin(url)
    host = getattr(plugin, "smtp_host", plugin.host)
    is_loopback = scheme in _SELF_HOSTED_SCHEMES and host in LOOPBACK_HOSTS
    send = partial(_send_with_apprise, plugin, settings.offline and not is_loopback)
    return Notifier(compute_digest(url), str(plugin.service_name), send)


def send_test_alert(settings: Settings, urls: list[str] | None = None) -> list[DeliveryResult]:
    """Send an alert of kind `test` to each of `urls`, by default those in EYEWALL_WEBHOOK.

    Raises:
        EyewallError: If there is no URL.
    """
    if not (urls := urls or settings.webhook.split()):
        raise EyewallError("Alerts have no destination; set EYEWALL_WEBHOOK.")
    timestamp = f"{get_utc_now().isoformat()}Z"
    alert = Alert("test", TEST_ALERT_TEXT, id=uuid.uuid4().hex, time=timestamp)
    results = []
    for number, url in enumerate(urls, 1):
        destination = f"Webhook {number}"
        try:
            notifier = create_notifier(settings, url)
            destination = notifier.destination
            notifier.send(alert)
        except EyewallError as error:
            results.append(DeliveryResult(destination, str(error)))
        else:
            results.append(DeliveryResult(destination, ""))
    return results


def _instantiate_plugin(url: str) -> NotifyBase:
    from apprise import Apprise, AppriseAsset

    asset = AppriseAsset(
        app_id="Eyewall",
        app_desc="Eyewall",
        app_url="",
        image_url_mask="",
        image_url_logo="",
        async_mode=False,
        http_redirects=False,
    )
    if (plugin := Apprise.instantiate(url, asset)) is None:
        raise EyewallError(
            "The webhook URL must begin with https:// or http://, or be a complete Apprise URL"
            " such as slack://, discord://, gchat://, workflows:// or mailtos://."
        )
    return plugin


def _send_with_apprise(plugin: NotifyBase, is_blocked: bool, alert: Alert) -> None:
    from apprise import Apprise

    service = plugin.service_name
    if is_blocked:
        raise OfflineError(
            f"Eyewall is offline (EYEWALL_OFFLINE is set), so nothing is sent to {service}."
        )
    title, notify_type = _format_title(alert), _NOTIFY_TYPES[alert.kind]
    text = alert.text
    if service == "Discord":  # Apprise does not escape its mentions or its links
        text, title = (
            _DISCORD_MARKUP_PATTERN.sub(_ZERO_WIDTH_SPACE, part) for part in (text, title)
        )
    with Apprise(plugin).notify(text, title, notify_type, body_format="text") as result:
        if result:
            return
        # Only the status is reported, since the rest of the log may contain a secret.
        match = _STATUS_PATTERN.search(" ".join(entry.message for entry in result.logs()))
    if not match:
        raise ServiceError(f"{service} cannot be reached, or refused the credentials.")
    error_type = RequestRejectedError if is_rejection_status(int(match[1])) else ServiceError
    raise error_type(f"{service} answered {match[1]}.")


def _format_title(alert: Alert) -> str:
    prefix = "Eyewall REPLAY" if alert.replay else "Eyewall"
    summary = _ALARM_TITLES.get(alert.kind) or f"alert {alert.kind} for {alert.site}"
    return " ".join(f"{prefix}: {summary}".split())  # an email's subject is one line
