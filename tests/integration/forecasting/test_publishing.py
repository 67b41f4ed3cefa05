"""Saving drafts, and publishing a forecast."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

import engine
from engine.config import load_settings
from engine.forecasting.publishing import list_publications
from engine.forecasting.service import ForecastService
from engine.storage.drafts import get_parent_id
from tests.support.command import run_cli
from tests.support.guidance import GULF, STEP, write_gulf_guidance
from tests.support.stores import open_draft_store, open_forecast_store
from tests.support.storms import (
    CYCLE,
    write_file,
)


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return write_gulf_guidance(tmp_path_factory.mktemp("guidance"), cycle_count=2)


@pytest.fixture(scope="module")
def blend(module_home, directory):
    return engine.blend(directory / "a.dat", directory / "b.dat", cycle=CYCLE)[0]


@pytest.fixture
def first_publication(blend):
    return engine.publish(engine.edit(blend, {24: {"wind_ms": 70}}), "Ann", "Deepening.\n\nFast.")


def publish_revisions(forecast):
    for author, wind_ms in (("Bob", 60), ("Ann", 65)):
        engine.publish(engine.edit(forecast, {24: {"wind_ms": wind_ms}}), author)


def get_best_forecast(directory, cycle):
    service = ForecastService.from_settings(load_settings(), [directory])
    selection = service.select_best_forecast(service.get_storm("Gulfie"), cycle)
    return service.get_forecast(selection.request)


def test_concurrent_edits_create_two_head_revisions(blend):
    draft = engine.edit(blend, {})
    root_id = open_draft_store().save_revision(draft, None)
    expected = {
        open_draft_store().save_revision(
            engine.edit(draft, {24: {"wind_ms": wind_ms}}), root_id
        ): wind_ms
        for wind_ms in (60, 70)
    }
    heads = open_draft_store().list_head_revisions(GULF.id, CYCLE)
    assert {revision_id: head.best.wind_ms.max() for revision_id, head in heads.items()} == expected
    assert [get_parent_id(head) for head in heads.values()] == [root_id, root_id]


def test_draft_is_not_a_saved_forecast(blend):
    open_draft_store().save_revision(engine.edit(blend, {}), None)
    assert open_forecast_store().list_rows() == []


def test_revision_id_cannot_be_a_path(blend):
    open_draft_store().save_revision(engine.edit(blend, {}), None)
    with pytest.raises(engine.EyewallError, match="no such draft"):
        open_draft_store().load_revision(GULF.id, CYCLE, "../x")


def test_publish_rejects_a_concurrent_publication(blend, first_publication):
    with pytest.raises(engine.EyewallError, match="Ann has just published"):
        engine.publish(blend, "Bob", known=0)
    assert len(list_publications(open_forecast_store(), GULF, CYCLE)) == 1


def test_only_one_of_several_simultaneous_publications_succeeds(blend):
    with ThreadPoolExecutor(4) as pool:
        futures = [
            pool.submit(engine.publish, blend, name, known=0) for name in ("Ann", "Bob", "Cy", "Di")
        ]
    assert sum(future.exception() is None for future in futures) == 1


def test_earlier_publications_are_retained(first_publication):
    (path,) = open_forecast_store().scored_directory.rglob("*.json")
    expected = path.read_bytes()
    publish_revisions(first_publication)
    assert len(list_publications(open_forecast_store(), GULF, CYCLE)) == 3
    assert path.read_bytes() == expected


def test_last_publication_is_the_best_forecast(directory, first_publication):
    publish_revisions(first_publication)
    forecast = get_best_forecast(directory, CYCLE)
    assert (forecast.model, forecast.best.wind_ms.max()) == ("Ann", 65)
    assert forecast.discussion == ("Deepening.", "Fast.")


def test_publication_applies_only_to_its_cycle(directory, first_publication):
    assert get_best_forecast(directory, CYCLE + STEP).model == "Eyewall"


def test_last_publication_is_scored(directory, first_publication):
    publish_revisions(first_publication)
    sources = [open_forecast_store().scored_directory, directory / "a.dat"]
    scores = engine.score(sources, directory / "b.dat", models=["Ann", "UKM"])
    bias_ms = scores.query("lead_h == 24").set_index("model").wind_bias_ms
    assert bias_ms["Ann final"] == pytest.approx(15, abs=0.2)


@pytest.mark.parametrize("name", ["", "OFCL", "eyewall", "AP01", "Draft", "x" * 41])
def test_publish_rejects_an_invalid_or_reserved_name(blend, name):
    with pytest.raises(engine.EyewallError, match="name"):
        engine.publish(blend, name)


def test_watcher_uses_the_published_forecast(directory, blend, tmp_path):
    sites_file = write_file(
        tmp_path, "sites.csv", "name,lat,lon,threshold_kt,chance\nRig,28,-84.5,64,0.3\n"
    )
    arguments = "watch", "--sites", sites_file, "--data", directory, "--cycle", CYCLE.isoformat()
    assert run_cli(*arguments).out == ""
    engine.publish(engine.edit(blend, {24: {"lon": -85}, 36: {"lat": 28, "lon": -84.5}}), "予報班")
    assert json.loads(run_cli(*arguments).out)["model"] == "予報班"


def test_briefing_uses_the_published_forecast(blend, tmp_path):
    engine.publish(blend, "予報班")
    output_path = tmp_path / "briefing.html"
    assert run_cli("brief", "--storm=Gulfie", "--output", output_path).code == 0
    assert "予報班, published" in output_path.read_text(encoding="utf-8")
