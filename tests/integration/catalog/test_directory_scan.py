"""Symbolic links in data directories, and changes inside Zarr stores."""

import pytest

from engine.config import load_settings
from engine.forecasting.service import ForecastService
from engine.formats.files import list_files
from engine.utils.paths import compute_fingerprint
from tests.support.storms import format_best_deck, make_straight_storm, write_file


@pytest.fixture
def directory(tmp_path):
    (path := tmp_path / "inputs").mkdir()
    return path


@pytest.fixture
def archive(tmp_path):
    (path := tmp_path / "archive").mkdir()
    write_file(path, "b.dat", format_best_deck(make_straight_storm()))
    return path


def test_symlinked_subdirectory_is_scanned(directory, archive):
    (directory / "link").symlink_to(archive)
    assert "AL092024" in ForecastService.from_settings(load_settings(), [directory]).storms


def test_symlink_cycles_list_each_file_once(directory, archive):
    (directory / "link").symlink_to(archive)
    (directory / "parent").symlink_to(directory.parent)
    (archive / "back").symlink_to(directory)
    write_file(directory.parent, "outside.dat", "")
    assert list_files(directory) == [directory / "link/b.dat"]


def test_directory_is_listed_under_its_own_name(directory, archive):
    archive.rename(directory / "season")
    (directory / "latest").symlink_to(directory / "season")
    assert list_files(directory) == [directory / "season/b.dat"]


def test_broken_symlink_is_reported(directory):
    service = ForecastService.from_settings(load_settings(), [directory])
    assert not service.catalog.errors
    (directory / "share").symlink_to(directory.parent / "unmounted")
    service.rescan_directories()
    assert service.catalog.errors == [f"{directory / 'share'} is a broken symbolic link."]


def test_fingerprint_covers_every_chunk_of_a_large_store(directory):
    for index in range(5001):
        (directory / str(index)).touch()
    (chunks := directory / "msl").mkdir()
    write_file(chunks, "0", "old")
    original = compute_fingerprint(directory)
    write_file(chunks, "0", "rewritten")
    assert compute_fingerprint(directory) != original
