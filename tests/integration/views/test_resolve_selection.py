import pytest

from engine.config import load_settings
from engine.exceptions import EyewallError
from engine.forecasting.service import ForecastService
from engine.model_registry import BLEND, CONSENSUS
from engine.views.selection import build_consensus_entries, format_model_label, resolve_selection
from tests.support.guidance import GULF, STEP, write_gulf_guidance
from tests.support.storms import CYCLE


@pytest.fixture(scope="module")
def service(module_home, tmp_path_factory):
    return ForecastService.from_settings(
        load_settings(), [write_gulf_guidance(tmp_path_factory.mktemp("data"), cycle_count=1)]
    )


def resolve(service, name, cycle=CYCLE, aid_names=()):
    storm = service.get_storm(GULF.id)
    available = service.list_forecasts(storm)
    available |= build_consensus_entries(available, aid_names)
    return resolve_selection(service, storm, available, name, cycle, aid_names)


def test_selection_reads_requested_entry(service):
    selection = resolve(service, "AVNO")
    assert (selection.entry.origin.model, selection.cycle) == ("AVNO", CYCLE)


def test_consensus_combines_requested_aids(service):
    request = resolve(service, CONSENSUS, aid_names=["AVNO", "UKM"]).request
    parents = service.get_forecast(request).origin.parents
    assert {origin.model for origin in parents} == {"AVNO", "UKM"}


def test_consensus_reports_aid_missing_at_cycle(service):
    with pytest.raises(EyewallError, match=f"This cycle has no {BLEND} for the consensus"):
        resolve(service, CONSENSUS, CYCLE + STEP, ["AVNO", BLEND])


@pytest.mark.parametrize(("name", "kind"), [("AVNO", "guidance"), (BLEND, "blend")])
def test_model_label_names_kind(service, name, kind):
    assert format_model_label(name, resolve(service, name).entry) == f"{name} · {kind}"
