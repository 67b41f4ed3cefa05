from tests.support.command import run_python

IMPORT_WITHOUT_OPTIONAL_LIBRARIES = """
import importlib, pkgutil, sys
blocked = "streamlit plotly cartopy eccodes cfgrib netCDF4 zarr shapely httpx typer pyarrow dask"
for name in [*blocked.split(), "matplotlib"]:
    sys.modules[name] = None
for package in ("tracking", "models", "training", "simulation"):
    search_path = importlib.import_module(f"engine.{package}").__path__
    for module in pkgutil.walk_packages(search_path, f"engine.{package}."):
        importlib.import_module(module.name)
"""


def test_training_packages_import_without_optional_libraries():
    result = run_python(IMPORT_WITHOUT_OPTIONAL_LIBRARIES)
    assert result.returncode == 0, result.stderr
