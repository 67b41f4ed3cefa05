import logging

import pytest

from engine.exceptions import EyewallError
from engine.views.error_logging import log_and_skip


def test_eyewall_error_is_logged(caplog):
    with caplog.at_level(logging.DEBUG, "eyewall"), log_and_skip("aid AVNO"):
        raise EyewallError("The file is empty.")
    assert caplog.messages == ["Skipped aid AVNO: The file is empty."]


def test_other_exception_propagates():
    with pytest.raises(KeyError), log_and_skip("aid AVNO"):
        raise KeyError("lat")
