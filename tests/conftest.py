import os
from pathlib import Path

import pytest
import torch
from hypothesis import HealthCheck, settings

from engine.remote import http_client, overflow
from engine.tracking.crops import CROP_CACHE
from engine.utils.isolation import set_isolation
from tests.support.replica import ReplicaServer

TEST_RUNNER_VARIABLES = ("EYEWALL_REFERENCE_DATA", "EYEWALL_CHROMIUM")

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA GPU")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "reference_path" in item.fixturenames:
            item.add_marker(pytest.mark.slow)


def isolate_environment(monkeypatch, home_directory):
    """Point Eyewall at `home_directory`, offline, with none of the user's settings."""
    for name in list(os.environ):
        if name.startswith("EYEWALL_") and name not in TEST_RUNNER_VARIABLES:
            monkeypatch.delenv(name)
    monkeypatch.setenv("EYEWALL_HOME", str(home_directory))
    monkeypatch.setenv("EYEWALL_OFFLINE", "1")
    monkeypatch.setattr(overflow, "SHARED_MEMORY_DIRECTORY", home_directory.parent / "shm")
    CROP_CACHE.clear()
    set_isolation(False)
    return home_directory


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Give each test its own empty home directory."""
    return isolate_environment(monkeypatch, tmp_path / "home")


@pytest.fixture(scope="module")
def module_home(tmp_path_factory):
    """Give module-scoped fixtures a home directory, since `home` is not yet active for them."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        yield isolate_environment(monkeypatch, tmp_path_factory.mktemp("home"))


@pytest.fixture(scope="session")
def reference_path():
    """Return a function that resolves a path under EYEWALL_REFERENCE_DATA."""
    root = os.environ.get("EYEWALL_REFERENCE_DATA")
    if not root or not Path(root).is_dir():
        pytest.skip("EYEWALL_REFERENCE_DATA is not a directory of reference data")

    def resolve_path(relative_path):
        path = Path(root, relative_path).resolve()
        assert path.exists(), f"The reference data has no {relative_path}"
        return path

    return resolve_path


@pytest.fixture
def replica(monkeypatch):
    """Online, with every service's address pointing at one loopback server."""
    with ReplicaServer() as server:
        for name, value in server.build_environment().items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(http_client, "RETRY_DELAYS_S", (0.01, 0.01))
        yield server
