"""The built wheel, installed outside the checkout."""

import subprocess
import sys

import pytest
from playwright.sync_api import expect

from engine.utils.paths import ROOT
from tests.support.browser import MAP_SELECTOR, serve_dashboard


@pytest.mark.browser
@pytest.mark.slow
def test_installed_wheel_serves_a_forecast(tmp_path, monkeypatch, open_page):
    uv = [sys.executable, "-m", "uv", "--quiet", "--offline", "--no-config"]
    build = ["build", "--wheel", "--no-build-isolation", "--out-dir", tmp_path, ROOT]
    subprocess.run([*uv, *build], check=True)
    install = ["pip", "install", "--no-deps", "--target", tmp_path / "site"]
    subprocess.run([*uv, *install, *tmp_path.glob("*.whl")], check=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    root = subprocess.check_output(
        [sys.executable, "-c", "from engine.utils.paths import ROOT; print(ROOT)"], text=True
    )
    assert root.startswith(str(tmp_path))
    with serve_dashboard(tmp_path / "home") as url:
        page = open_page(url)
        expect(page.locator(MAP_SELECTOR)).to_contain_text("SIMULATED RUN")
        expect(page.locator(".tile").first).to_contain_text("60 kt")
