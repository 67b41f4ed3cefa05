from functools import partial

import pytest

import engine
from engine.exceptions import EyewallError
from engine.forecasting.drafts import DraftHistory
from engine.forecasting.editing import edit_point
from tests.support.stores import open_draft_store
from tests.support.storms import CYCLE, make_aid, make_straight_storm

STORM = make_straight_storm()


@pytest.fixture(scope="module")
def forecast(module_home):
    return engine.correct([make_aid(STORM)], [STORM])[0]


@pytest.fixture
def history(forecast):
    return DraftHistory.from_forecast(open_draft_store(), forecast)


def set_wind(history, wind_ms):
    history.apply_edit(partial(edit_point, lead_h=24, wind_ms=wind_ms))
    return history.revision_id


def load_history(revision_id):
    return DraftHistory.from_revision(open_draft_store(), STORM.id, CYCLE, revision_id)


def test_new_draft_is_not_saved(history):
    assert history.revision_id is None
    assert history.list_other_heads() == {}


def test_edit_is_restored_from_revision(history):
    track = load_history(set_wind(history, 60)).draft.best
    assert track.wind_ms[track.lead_h == 24] == pytest.approx(60)


def test_first_edit_can_be_undone(history):
    expected = history.draft.best.wind_ms
    parent = load_history(load_history(set_wind(history, 60)).parent_id)
    assert parent.draft.best.wind_ms == pytest.approx(expected, abs=0.01)


def test_consecutive_edits_form_chain(history):
    first_id = set_wind(history, 60)
    assert load_history(set_wind(history, 65)).parent_id == first_id


def test_rejected_edit_saves_nothing(history):
    with pytest.raises(EyewallError):
        set_wind(history, 900)
    assert history.revision_id is None
    assert history.list_other_heads() == {}


def test_concurrent_edit_is_listed_as_other_head(history, forecast):
    other_id = set_wind(DraftHistory.from_forecast(open_draft_store(), forecast), 55)
    set_wind(history, 60)
    assert list(history.list_other_heads()) == [other_id]


def test_unknown_revision_is_rejected():
    with pytest.raises(EyewallError):
        load_history("abc123")
