import os

import pytest

from tests.support.dashboard import DashboardSession, isolate_server_state
from tests.support.dashboard_data import write_guidance_data, write_run_data


@pytest.fixture(scope="session")
def guidance_data(tmp_path_factory):
    return write_guidance_data(tmp_path_factory.mktemp("guidance-data"))


@pytest.fixture(scope="session")
def run_data(tmp_path_factory):
    return write_run_data(tmp_path_factory.mktemp("run-data"))


@pytest.fixture
def start_dashboard(home, monkeypatch):
    """Return a function that sets the data directories, once, before the first page is opened.

    That function returns `DashboardSession`, to be called with a URL for each viewer.
    """

    def set_data_directories(*directories):
        monkeypatch.setenv("EYEWALL_DATA", os.pathsep.join(map(str, directories)))
        return DashboardSession

    with isolate_server_state():
        yield set_data_directories
