"""What is displayed follows the inputs, after an upload is removed or corrected."""

import weakref
from dataclasses import replace

import pandas as pd
import pytest

from engine.catalog.availability import select_default_cycle
from engine.config import load_settings
from engine.core.units import KNOT_MS, get_utc_now
from engine.forecasting.publishing import publish
from engine.forecasting.request import ForecastRequest
from engine.forecasting.runner import save_forecast
from engine.forecasting.selection import select_forecast
from engine.forecasting.service import ForecastService
from engine.products.formatting.phrases import list_caveats
from engine.products.formatting.units import Units
from tests.support.stores import open_forecast_store, open_upload_store
from tests.support.storms import format_best_deck, format_deck, make_aid, make_straight_storm

LATEST = get_utc_now().floor("6h") - pd.Timedelta(hours=6)
STORM = make_straight_storm(cycle=LATEST, id=f"AL02{LATEST.year}", name="Nadia")
OBSERVED_KT, TYPO_KT = 87, 150


def upload_deck(name, text):
    open_upload_store().add_upload(name, text.encode())


def upload_fixes(storm=STORM, cycle=LATEST):
    upload_deck("b.dat", format_best_deck(storm.known_at(cycle)))


def upload_aid(model):
    upload_deck(f"{model}.dat", format_deck(make_aid(STORM, cycle=LATEST), STORM.id, model))


def upload_typo(offset_h):
    time = LATEST + pd.Timedelta(hours=offset_h)
    row = f"Nadia,{time},{18 + offset_h / 20},{-50 - offset_h / 6},{TYPO_KT}"
    upload_deck("typo.csv", f"name,time,lat,lon,wind_kt\n{row}\n")


def move_upload(name, removed=True):
    store = open_upload_store()
    (upload,) = (item for item in store.list_uploads(not removed) if item.path.name == name)
    store.move_upload(upload, removed)


def start_service():
    return ForecastService.from_settings(load_settings())


def save_best_forecast(service):
    """Save the best forecast for scoring, as a poll does."""
    service.rescan_directories()
    selection = service.select_best_forecast(service.get_storm("Nadia"))
    return save_forecast(open_forecast_store(), service.get_forecast(selection.request))


def load_default_forecast(service):
    """Return the forecast that the desk opens with."""
    service.rescan_directories()
    storm = service.get_storm("Nadia")
    name, cycles = next(iter(service.list_forecasts(storm).items()))
    selection = select_forecast(storm, name, cycles, select_default_cycle(storm, cycles))
    return service.get_forecast(selection.request)


def get_initial_wind_kt(forecast):
    return round(forecast.storm.track.wind_ms[-1] / KNOT_MS)


def is_marked_as_history(forecast):
    return any(caveat.startswith("History") for caveat in list_caveats(forecast, Units()))


@pytest.fixture
def service():
    upload_fixes()
    upload_aid("AVNO")
    upload_aid("HWRF")
    return start_service()


@pytest.mark.parametrize("offset_h", [3, 18], ids=["past", "future"])
def test_removed_fix_leaves_the_desk(service, offset_h):
    upload_typo(offset_h)
    assert get_initial_wind_kt(save_best_forecast(service)) == TYPO_KT
    move_upload("typo.csv")
    for running_or_restarted in (service, start_service()):
        forecast = load_default_forecast(running_or_restarted)
        assert (forecast.cycle, get_initial_wind_kt(forecast)) == (LATEST, OBSERVED_KT)


def test_forecast_from_a_future_fix_is_not_scored(service):
    upload_typo(18)
    service.save_for_scoring(load_default_forecast(service))
    assert not open_forecast_store().list_rows()


def test_removed_guidance_leaves_the_blend(service):
    assert len(save_best_forecast(service).origin.parents) == 2
    storm = service.get_storm("Nadia")
    service.get_forecast(ForecastRequest(storm, service.list_forecasts(storm)["HWRF"][LATEST]))
    move_upload("HWRF.dat")
    assert load_default_forecast(service).origin.model == "AVNO"
    assert service.select_best_forecast(service.get_storm("Nadia")).name == "AVNO"


def test_removed_storm_is_not_current(service):
    publish(save_best_forecast(service), "Night shift")
    move_upload("b.dat")
    for name in ("AVNO.dat", "HWRF.dat"):
        move_upload(name)
    assert not start_service().current_storms


def test_saved_model_is_recalibrated_from_the_corrected_fix(tmp_path):
    upload_fixes(make_straight_storm(cycle=LATEST, id=STORM.id, name="Nadia", wind_ms=77.0))
    (deck := tmp_path / "a.dat").write_text(
        format_deck(make_aid(STORM, cycle=LATEST), STORM.id, "AVNO")
    )
    save_best_forecast(ForecastService.from_settings(load_settings(), [deck]))
    upload_fixes()
    forecast = load_default_forecast(start_service())
    assert (forecast.model, get_initial_wind_kt(forecast)) == ("AVNO", OBSERVED_KT)


def test_publication_from_a_corrected_fix_is_marked_as_history(service):
    publish(save_best_forecast(service), "Night shift")
    assert not is_marked_as_history(load_default_forecast(service))
    upload_fixes(replace(STORM, track=replace(STORM.track, wind_ms=STORM.track.wind_ms - 10)))
    forecast = load_default_forecast(service)
    assert forecast.model == "Night shift"
    assert is_marked_as_history(forecast)
    service.save_for_scoring(forecast)
    assert open_forecast_store().count_publications() == 1


def test_publication_follows_its_removed_fix(service):
    upload_typo(3)
    publish(save_best_forecast(service), "Night shift")
    move_upload("typo.csv")
    assert get_initial_wind_kt(load_default_forecast(service)) == OBSERVED_KT
    move_upload("typo.csv", removed=False)
    assert load_default_forecast(service).model == "Night shift"


def test_earlier_forecast_from_a_removed_fix_is_marked_as_history(service):
    upload_typo(3)
    cycle = save_best_forecast(service).cycle
    move_upload("typo.csv")
    upload_fixes(cycle=LATEST + pd.Timedelta(hours=6))
    service.rescan_directories()
    assert is_marked_as_history(service.get_blend(service.get_storm("Nadia"), cycle))


def test_superseded_results_are_evicted(service):
    hazards = service.get_hazards(load_default_forecast(service))
    service.evict_idle_results(1)
    assert service.get_hazards(load_default_forecast(service)) is hazards
    reference = weakref.ref(hazards)
    del hazards
    service.evict_idle_results(0)
    assert reference() is None
