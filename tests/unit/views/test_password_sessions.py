"""Password sessions, and the rate limit on wrong passwords."""

from unittest import mock

import pytest

from engine.exceptions import EyewallError
from engine.views import password_sessions
from engine.views.password_sessions import PasswordAuthenticator

PASSWORD = "œil du cyclone"


@pytest.fixture
def clock():
    return mock.Mock(return_value=0.0)


@pytest.fixture
def authenticator(clock):
    return PasswordAuthenticator(PASSWORD, clock)


def submit_wrong_passwords(authenticator, client_addresses):
    for client_address in client_addresses:
        with pytest.raises(EyewallError, match="not the password"):
            authenticator.create_session("guess", client_address)


def test_session_is_valid_until_its_lifetime_ends(authenticator, clock):
    token = authenticator.create_session(PASSWORD, "a")
    clock.return_value = password_sessions.SESSION_LIFETIME_S - 1
    assert authenticator.is_valid_session(token)
    clock.return_value += 1
    assert not authenticator.is_valid_session(token)


def test_revoking_a_session_keeps_the_others(authenticator):
    tokens = [authenticator.create_session(PASSWORD, "a") for _ in range(2)]
    authenticator.revoke_session(tokens[0])
    assert list(map(authenticator.is_valid_session, tokens)) == [False, True]


@pytest.mark.parametrize("token", ["", PASSWORD])
def test_token_that_was_not_issued_is_invalid(authenticator, token):
    authenticator.create_session(PASSWORD, "a")
    assert not authenticator.is_valid_session(token)


def test_empty_password_never_signs_in():
    with pytest.raises(EyewallError):
        PasswordAuthenticator("").create_session("", "a")


def test_client_is_rate_limited_until_the_window_ends(authenticator, clock):
    submit_wrong_passwords(authenticator, ["a"] * password_sessions.MAX_FAILURES_PER_CLIENT)
    clock.return_value = password_sessions.RATE_LIMIT_WINDOW_S - 10
    with pytest.raises(EyewallError, match="Try again in 10 s"):
        authenticator.create_session(PASSWORD, "a")
    clock.return_value += 10
    assert authenticator.create_session(PASSWORD, "a")


def test_one_client_does_not_lock_out_another(authenticator):
    submit_wrong_passwords(authenticator, ["a"] * password_sessions.MAX_FAILURES_PER_CLIENT)
    assert authenticator.create_session(PASSWORD, "b")


def test_changing_the_address_does_not_avoid_the_rate_limit(authenticator):
    addresses = map(str, range(password_sessions.MAX_FAILURES_PER_SERVER))
    submit_wrong_passwords(authenticator, addresses)
    with pytest.raises(EyewallError, match="Too many"):
        authenticator.create_session("guess", "new")
