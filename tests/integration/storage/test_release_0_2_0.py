"""A data directory and weights, exactly as release 0.2.0 wrote them, open without loss."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from engine.core.alert import Alert
from engine.formats.saved_forecast import serialize_forecast
from engine.storage.alerts import AlertStore
from engine.storage.drafts import DraftStore, get_parent_id
from engine.storage.forecasts import ForecastStore, load_forecast
from engine.storage.uploads import UploadStore
from tests.support.stored import compute_reference_forecast
from tests.support.storms import CYCLE

RELEASE = Path(__file__).parents[2] / "stored/release-0.2.0"
STORM_ID = "AL092024"


@pytest.fixture
def data_directory(tmp_path):
    return shutil.copytree(RELEASE / "data", tmp_path / "data")


@pytest.fixture
def alert_store(data_directory):
    return AlertStore(data_directory, replay=True)


@pytest.mark.parametrize("subdirectory", ["drafts", "forecasts"])
def test_forecast_files_round_trip_unchanged(subdirectory):
    paths = sorted((RELEASE / "data" / subdirectory).rglob("*.json"))
    actual = [json.loads(serialize_forecast(load_forecast(path))) for path in paths]
    assert paths
    assert actual == [json.loads(path.read_bytes()) for path in paths]


def test_draft_history_is_intact(data_directory):
    store = DraftStore(data_directory)
    (head,) = store.list_head_revisions(STORM_ID, CYCLE).values()
    parent = store.load_revision(STORM_ID, CYCLE, get_parent_id(head))
    assert (head.source_notes, parent.source_notes) == (("The eye is clearing.",), ())
    assert get_parent_id(parent) is None


def test_publication_is_listed(data_directory):
    store = ForecastStore(data_directory)
    store.refresh_index()
    (publication,) = store.list_publications(STORM_ID)
    assert (publication.origin.author, publication.cycle) == ("Night shift", CYCLE)


@pytest.mark.parametrize(("removed", "wind_kt"), [(False, "65"), (True, "50")])
def test_uploads_are_listed(data_directory, removed, wind_kt):
    (upload,) = UploadStore(data_directory).list_uploads(removed)
    assert upload.path.read_text().endswith(f",{wind_kt}\n")


def test_pending_alert_has_every_field(alert_store):
    delivered = []
    site_keys = {subject.site for subject in alert_store.load_states()}
    alert_store.register_channel("new")
    alert_store.deliver_pending("new", site_keys, delivered.append)
    assert delivered == [Alert(**json.loads((RELEASE / "alerts.jsonl").read_bytes()))]


def test_watched_sites_are_listed(alert_store, tmp_path):
    (site_file := tmp_path / "sites.csv").touch()
    with closing(sqlite3.connect(alert_store.path)) as connection, connection:
        connection.execute("UPDATE watched SET file = ?", (str(site_file),))
    limits = [(site.threshold_kt, site.alert_probability) for site in alert_store.list_sites()]
    assert limits == [(34, 0.5), (34, 0.1)]


def test_weights_give_the_recorded_forecast():
    expected = json.loads((RELEASE / "weights/expected.json").read_bytes())
    actual = compute_reference_forecast(RELEASE / "weights")
    assert actual == {stage: pytest.approx(values, abs=0.02) for stage, values in expected.items()}
