"""Results on a GPU match those on the CPU. The simulated GPU runs everywhere."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import engine
from engine.core.fields import STEERING_WINDS
from engine.core.grid import Grid
from engine.forecasting.pipeline import compute_forecast_diagnostics, resolve_models
from engine.tracking.tracker import track_storms
from engine.utils.device import select_device
from tests.support.gpu import DEVICE, SimulatedGpu
from tests.support.storms import CYCLE, SURFACE_VARIABLES, make_aid, make_run, make_straight_storm

GULF_STORM = make_straight_storm(26, -89, north=0.9, east=-0.1, hours=36, wind_ms=55)
WIND_VARIABLES = SURFACE_VARIABLES + STEERING_WINDS


@pytest.fixture
def simulated_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: DEVICE.index + 1)
    return SimulatedGpu()


@pytest.fixture(params=["simulated", pytest.param("cuda", marks=pytest.mark.cuda)])
def gpu(request):
    """Yield the name of a simulated or real GPU device."""
    if request.param == "cuda":
        yield "cuda"
    else:
        with request.getfixturevalue("simulated_gpu"):
            yield str(DEVICE)


@pytest.fixture(scope="module")
def ensemble_run():
    return make_run(GULF_STORM, hours=36, members=10, drift=1)


@pytest.fixture(scope="module")
def cpu_forecast(module_home, ensemble_run):
    return engine.forecast(ensemble_run, GULF_STORM, device="cpu", save=False)


@pytest.fixture
def gpu_forecast(gpu, ensemble_run):
    return engine.forecast(ensemble_run, GULF_STORM, device=gpu, save=False)


@pytest.mark.parametrize(
    ("has_cuda", "has_mps", "expected"),
    [(True, True, "cuda"), (False, True, "mps"), (False, False, "cpu")],
)
def test_auto_prefers_cuda_then_mps_then_cpu(monkeypatch, has_cuda, has_mps, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: has_cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: has_mps)
    assert select_device("auto").type == expected


@pytest.mark.parametrize(
    "operation",
    [
        pytest.param(lambda tensor: tensor.numpy(), id="numpy"),
        pytest.param(lambda tensor: tensor.double(), id="float64"),
        pytest.param(lambda tensor: tensor + torch.ones(2), id="cpu_tensor"),
        pytest.param(lambda tensor: tensor[:1] * np.ones(2), id="numpy_array"),
    ],
)
def test_simulated_gpu_rejects_unsupported_operation(simulated_gpu, operation):
    with simulated_gpu:
        tensor = torch.ones(2, device=DEVICE)
        with pytest.raises(AssertionError):
            operation(tensor)


def test_tracks_match_cpu_for_each_end_reason(gpu):
    storms = [
        make_straight_storm(),
        make_straight_storm(30, -48, hours=12, id="AL102024"),
        make_straight_storm(25, -61, id="AL112024"),
    ]
    grid = Grid(8, -65, 0.25, 0.25, 130, 100)
    run = make_run(*storms, grid=grid, members=2, variables=WIND_VARIABLES)
    gap = {
        key
        for key in run.planes
        if key.member == 1 and (key.time == run.times[2] or key.variable == "u850")
    }
    run = replace(run, planes={key: plane for key, plane in run.planes.items() if key not in gap})
    histories = [storm.known_at(CYCLE) for storm in storms]
    on_cpu, on_gpu = (
        track_storms(run, histories, device=torch.device(name)) for name in ("cpu", gpu)
    )
    assert [members[0].end for members in on_cpu] == ["run ended", "dissipated", "left the grid"]
    assert on_cpu[0][1].lead_h.tolist() == [0, 6, 18, 24, 30, 36, 42, 48]
    for cpu_members, gpu_members in zip(on_cpu, on_gpu, strict=True):
        for expected, actual in zip(cpu_members, gpu_members, strict=True):
            assert (actual.end, actual.status.tolist()) == (expected.end, expected.status.tolist())
            for name in ("lat", "lon", "wind_ms", "pressure_hpa"):
                np.testing.assert_allclose(
                    getattr(actual, name), getattr(expected, name), atol=0.01
                )


def test_ensemble_forecast_matches_cpu(cpu_forecast, gpu_forecast):
    for stage, expected in cpu_forecast.tracks.items():
        actual = gpu_forecast.tracks[stage]
        assert actual.lat == pytest.approx(expected.lat, abs=0.02)
        assert actual.lon == pytest.approx(expected.lon, abs=0.02)
        assert actual.wind_ms == pytest.approx(expected.wind_ms, abs=0.5)


def test_centre_density_is_normalized(gpu, ensemble_run, gpu_forecast):
    models = resolve_models(device=gpu)
    diagnostics = compute_forecast_diagnostics(ensemble_run, gpu_forecast, models)
    assert diagnostics[1].centre_density.sum() == pytest.approx(1, abs=1e-3)


def test_hazards_match_cpu(gpu, cpu_forecast):
    expected, actual = engine.Hazards(cpu_forecast, "cpu"), engine.Hazards(cpu_forecast, gpu)
    for get_values in (
        lambda hazards: hazards.wind(64).values,
        lambda hazards: hazards.strike.values,
        lambda hazards: hazards.density(24).values,
        lambda hazards: hazards.landfall_chance,
        lambda hazards: hazards.landfalls[0].chance,
        lambda hazards: hazards.towns[0].winds[1].chance,
    ):
        np.testing.assert_allclose(get_values(actual), get_values(expected), atol=0.005)


@pytest.mark.parametrize("member_count", [1, 6])
def test_tracker_step_copies_to_host_twice(simulated_gpu, member_count):
    storm = make_straight_storm()
    run = make_run(storm, hours=12, members=member_count, variables=WIND_VARIABLES)
    with simulated_gpu:
        track_storms(run, [storm.known_at(CYCLE)], device=DEVICE)
    # Each step copies the first guesses and a flag. The last two copies are the tracks and their
    # end reasons.
    assert simulated_gpu.read_sizes[:-2] == [2 * member_count, 1] * 3


def test_hazard_samples_stay_on_device(simulated_gpu):
    (forecast,) = engine.correct([make_aid(GULF_STORM)], [GULF_STORM], device="cpu")
    with simulated_gpu:
        hazards = engine.Hazards(forecast, str(DEVICE))
        assert not simulated_gpu.read_sizes
        assert hazards.landfalls
        assert hazards.towns
    assert max(simulated_gpu.read_sizes) < hazards.realisations.lat.numel() / 10
