"""The `plot_` functions and `forecast_dataset`."""

import io

import pytest

import engine
from tests.support.guidance import GULF, write_gulf_guidance
from tests.support.storms import CYCLE


@pytest.fixture(scope="module")
def deck_path(tmp_path_factory):
    return write_gulf_guidance(tmp_path_factory.mktemp("guidance"), cycle_count=2) / "a.dat"


@pytest.fixture(scope="module")
def all_forecasts(module_home, deck_path):
    return engine.correct(deck_path, [GULF], models=["UKM", "GEFS"])


@pytest.fixture(scope="module")
def forecasts(all_forecasts):
    """The forecasts of the first cycle, by model."""
    return {forecast.model: forecast for forecast in all_forecasts if forecast.cycle == CYCLE}


@pytest.fixture(scope="module")
def sample(module_home, deck_path):
    return engine.verification(deck_path, [GULF], models=["UKM", "CMC"])


@pytest.fixture(scope="module")
def dataset(all_forecasts):
    return engine.forecast_dataset(all_forecasts)


def render_svg(figure):
    figure.savefig(svg := io.StringIO(), format="svg")
    return svg.getvalue()


def test_plot_map_has_category_legend(forecasts):
    figure = engine.plot_map(forecasts["UKM"], shading="density", truth=GULF)
    assert "Saffir-Simpson" in render_svg(figure)


def test_plot_strength_uses_requested_units(forecasts):
    figure = engine.plot_strength(forecasts["UKM"], GULF, units="km/h")
    assert "Wind, km/h" in render_svg(figure)
    forecast_line = next(line for line in figure.axes[0].lines if line.get_linewidth() > 1.9)
    assert forecast_line.get_ydata()[0] == pytest.approx(180, abs=1)


def test_plot_guidance_names_ensemble(forecasts):
    assert "GEFS" in render_svg(engine.plot_guidance([*forecasts.values()], GULF, members=True))


def test_plot_errors_compares_stages(forecasts):
    assert "UKM raw" in render_svg(engine.plot_errors(forecasts["UKM"], GULF))


def test_plot_scores_draws_mean_errors(sample):
    assert "Track error, nmi (n 2)" in render_svg(engine.plot_scores(sample.scores(), "nmi"))


def test_plot_scores_draws_paired_differences(sample):
    assert "Track less UKM's, km (n 2)" in render_svg(engine.plot_scores(sample.differences("ukm")))


def test_dataset_has_documented_dimensions(dataset):
    assert dataset.wind_ms.dims == ("model", "cycle", "member", "lead")


def test_dataset_holds_each_member(dataset, forecasts):
    expected = forecasts["GEFS"].members[3]
    actual = dataset.lon.sel(model="GEFS final", cycle=CYCLE, member=expected.member)
    assert actual.values == pytest.approx(expected.lon)


def test_dataset_holds_central_track_as_member_minus_one(dataset, forecasts):
    actual = dataset.cone_km.sel(model="GEFS final", cycle=CYCLE, member=-1)
    assert actual.values == pytest.approx(forecasts["GEFS"].best.spread.cone_km)


def test_dataset_is_nan_for_absent_member(dataset):
    assert dataset.lat.sel(model="UKM raw", member=3).isnull().all()


def test_dataset_rejects_duplicate_forecasts(forecasts):
    with pytest.raises(engine.EyewallError, match="two GEFS"):
        engine.forecast_dataset([forecasts["GEFS"]] * 2)
