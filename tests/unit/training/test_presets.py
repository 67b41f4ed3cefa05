import pytest

from engine.exceptions import EyewallError
from engine.training.presets import PAPER_PRESET


def test_paper_preset_has_no_additions():
    assert PAPER_PRESET.centre.additions == PAPER_PRESET.intensity.additions == ()


def test_unknown_addition_is_rejected():
    with pytest.raises(EyewallError, match="no addition 'lean'"):
        PAPER_PRESET.with_additions(["lean"])
