"""The sites that editors save on the dashboard."""

import shutil

import pytest

from engine.exceptions import EyewallError
from engine.geography.sites import make_site
from engine.storage.sites import SiteStore
from engine.utils.paths import ROOT

PLATFORM = make_site("Platform A", 27.5, -90.25, 50, 0.1)
PORT = make_site('那覇, "north" #1', 26.2, 127.7, 34, 0.3)


@pytest.fixture
def store(tmp_path):
    return SiteStore(tmp_path / "data")


def test_version_1_opens(tmp_path):
    shutil.copy(ROOT / "tests/stored/sites-v1.json", tmp_path / "sites.json")
    assert SiteStore(tmp_path).list_sites() == [PLATFORM]


def test_saved_sites_are_read_back(store):
    store.save_site(PLATFORM)
    store.save_site(PORT)
    assert store.list_sites() == [PLATFORM, PORT]


def test_duplicate_is_rejected(store):
    store.save_site(PLATFORM)
    with pytest.raises(EyewallError, match="already has that wind threshold"):
        store.save_site(PLATFORM._replace(alert_probability=0.5))


def test_edit_of_a_site_that_has_since_changed_is_rejected(store):
    store.save_site(PLATFORM)
    store.save_site(edited_site := PLATFORM._replace(alert_probability=0.5), PLATFORM)
    with pytest.raises(EyewallError, match="Another editor"):
        store.save_site(PLATFORM._replace(alert_probability=0.7), PLATFORM)
    assert store.list_sites() == [edited_site]


@pytest.mark.parametrize(
    "content",
    ["{", "[]", '{"version": 2, "sites": []}', '{"version": 1, "sites": [{"name": "A"}]}'],
)
def test_unreadable_file_is_not_overwritten(tmp_path, content):
    (store := SiteStore(tmp_path)).path.write_text(content)
    with pytest.raises(EyewallError, match="Cannot read the saved sites"):
        store.save_site(PLATFORM)
    assert store.path.read_text() == content


@pytest.mark.parametrize(
    ("arguments", "parameter"),
    [
        (("", 0, 0, 34, 0.3), "name"),
        (("A", float("nan"), 0, 34, 0.3), "lat"),
        (("A", 0, 0, 35, 0.3), "threshold_kt"),
        (("A", 0, 0, 34, 0), "alert_probability"),
    ],
)
def test_invalid_site_names_its_parameter(arguments, parameter):
    with pytest.raises(EyewallError, match=parameter):
        make_site(*arguments)
