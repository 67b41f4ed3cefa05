"""Notifiers. Apprise's HTTP and SMTP transports are mocked, so nothing leaves the process."""

import json
import smtplib
from unittest import mock

import pytest
import requests

from engine.config import Settings
from engine.core.alert import Alert
from engine.exceptions import EyewallError, RequestRejectedError
from engine.monitoring.notifiers import DeliveryResult, create_notifier, send_test_alert
from engine.remote.http_client import HttpClient, OfflineError, ServiceError

ALERT = Alert("raised", "Alert for Rig: 69% chance", site="Rig")
SLACK_URL = "https://hooks.slack.com/services/T000/B000/secret"
DISCORD_URL = "https://discord.com/api/webhooks/1234/secret"
CHAT_URL = "https://chat.googleapis.com/v1/spaces/AAAA/messages?key=key&token=secret"
TEAMS_URL = (
    "https://example.environment.api.powerplatform.com:443/powerautomate/automations/direct"
    "/workflows/abc123/triggers/manual/paths/invoke?api-version=1&sp=run&sv=1.0&sig=secret"
)
EMAIL_URL = "mailtos://user:secret@example.org?to=duty@example.org"


@pytest.fixture(autouse=True)
def http_send(monkeypatch):
    response = mock.Mock(status_code=200, content=b"ok", text="ok", headers={})
    monkeypatch.setattr(requests.Session, "send", send := mock.Mock(return_value=response))
    return send


@pytest.fixture(autouse=True)
def smtp_class(monkeypatch):
    smtp_class = mock.MagicMock()
    smtp_class.return_value.sendmail.return_value = {}
    for name in ("SMTP", "SMTP_SSL"):
        monkeypatch.setattr(smtplib, name, smtp_class)
    return smtp_class


@pytest.fixture(autouse=True)
def post_json(monkeypatch):
    monkeypatch.setattr(HttpClient, "post_json", post_json := mock.Mock())
    return post_json


def send_alert(url, alert=ALERT, offline=False):
    create_notifier(Settings(offline=offline), url).send(alert)


@pytest.mark.parametrize(
    ("url", "payload_key"),
    [
        (SLACK_URL, "attachments"),
        ("slack://T000/B000/secret", "attachments"),
        (DISCORD_URL, "content"),
        (CHAT_URL, "text"),
        (TEAMS_URL, "attachments"),
    ],
)
def test_chat_service_receives_its_own_payload(http_send, url, payload_key):
    send_alert(url)
    (request,) = http_send.call_args.args
    assert "69% chance" in json.dumps(json.loads(request.body)[payload_key])


def test_email_names_the_site_in_its_subject(smtp_class):
    send_alert(EMAIL_URL)
    _, recipients, message = smtp_class.return_value.sendmail.call_args.args
    assert recipients == ["duty@example.org"]
    assert "Subject: Eyewall: alert raised for Rig" in message


@pytest.mark.parametrize("url", [SLACK_URL, CHAT_URL])
def test_site_name_is_not_markup(http_send, url):
    name = "<!channel> <users/all>"
    send_alert(url, ALERT._replace(text=name, site=name))
    payload = json.dumps(json.loads(http_send.call_args.args[0].body))
    assert "<" not in payload


def test_site_name_does_not_mention_discord_users(http_send):
    send_alert(DISCORD_URL, ALERT._replace(text="@everyone"))
    assert json.loads(http_send.call_args.args[0].body)["content"].endswith("@\u200beveryone")


@pytest.mark.parametrize("url", ["https://example.org/hook", f"json+{TEAMS_URL}"])
def test_plain_webhook_receives_the_alert_as_json(post_json, url):
    send_alert(url)
    post_json.assert_called_once_with(url.removeprefix("json+"), ALERT._asdict(), ALERT.id)


@pytest.mark.parametrize("url", [SLACK_URL, "slack://localhost/B000/secret", EMAIL_URL])
def test_offline_mode_blocks_remote_services(http_send, smtp_class, url):
    with pytest.raises(OfflineError):
        send_alert(url, offline=True)
    assert not (http_send.called or smtp_class.called)


def test_offline_mode_allows_a_loopback_mail_server(smtp_class):
    send_alert("mailto://127.0.0.1:2525?from=a@example.org&to=b@example.org", offline=True)
    assert smtp_class.call_args.args[:2] == ("127.0.0.1", 2525)


@pytest.mark.parametrize("url", [SLACK_URL, DISCORD_URL, CHAT_URL, TEAMS_URL])
@pytest.mark.parametrize(
    ("status", "error_type"), [(400, RequestRejectedError), (503, ServiceError)]
)
def test_failure_reports_only_the_status(http_send, url, status, error_type):
    http_send.return_value.status_code = status
    with pytest.raises(error_type, match=f"answered {status}") as error:
        send_alert(url)
    assert "secret" not in str(error.value)


@pytest.mark.parametrize("url", ["example.org/secret", "unknown://secret", "https://[secret"])
def test_invalid_url_is_refused_without_being_quoted(url):
    with pytest.raises(EyewallError, match="webhook URL") as error:
        send_alert(url)
    assert "secret" not in str(error.value)


def test_test_alert_reports_each_destination(http_send, post_json):
    http_send.return_value.status_code = 404
    settings = Settings(offline=False, webhook=f"{DISCORD_URL} https://example.org/hook")
    assert send_test_alert(settings) == [
        DeliveryResult("Discord", "Discord answered 404."),
        DeliveryResult("example.org", ""),
    ]
    assert post_json.call_args.args[1]["kind"] == "test"


def test_test_alert_needs_a_destination():
    with pytest.raises(EyewallError, match="EYEWALL_WEBHOOK"):
        send_test_alert(Settings())
