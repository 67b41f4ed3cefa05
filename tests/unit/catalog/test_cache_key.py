import pytest

from engine.catalog import cache
from tests.support.stores import open_download_cache
from tests.support.storms import make_straight_storm


@pytest.mark.parametrize(
    ("name", "new_value"),
    [
        ("ALGORITHM_VERSION", -1),
        ("CACHE_FORMAT_VERSION", -1),
        ("get_package_version", lambda: "999"),
    ],
)
def test_new_version_invalidates_cached_scan(tmp_path, monkeypatch, name, new_value):
    catalog = cache.Catalog([make_straight_storm()], [], {}, [], [], {}, "identity")
    cache.save_catalog(open_download_cache(), [tmp_path], catalog)
    assert cache.load_catalog(open_download_cache(), [tmp_path]).identity == "identity"
    monkeypatch.setattr(cache, name, new_value)
    assert cache.load_catalog(open_download_cache(), [tmp_path]) is None
