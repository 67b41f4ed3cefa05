"""The cache of open NetCDF handles."""

import netCDF4
import pytest

from engine.formats import netcdf


@pytest.fixture
def persisted_files(tmp_path):
    """One more persistently opened file than the cache holds, oldest first."""
    files = []
    for index in range(netcdf.MAX_OPEN_FILES + 1):
        netCDF4.Dataset(path := tmp_path / f"{index}.nc", "w").close()
        with netcdf.open_netcdf(path, persist=True) as file:
            files.append(file)
    yield files
    netcdf.close_files()


def test_eviction_closes_least_recently_used_handle(persisted_files):
    oldest, *others = persisted_files
    assert not oldest.file.isopen()
    assert all(other.file.isopen() for other in others)


def test_persisted_handle_is_reused(persisted_files):
    with netcdf.open_netcdf(persisted_files[-1].path) as file:
        assert file is persisted_files[-1]


def test_close_files_closes_every_handle(persisted_files):
    netcdf.close_files()
    assert not any(persisted.file.isopen() for persisted in persisted_files)
