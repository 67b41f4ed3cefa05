"""The names that `engine` exports: their types, documentation and argument errors."""

import annotationlib
import ast
import inspect
import pickle
import tomllib
from pathlib import Path

import pandas as pd
import pytest
import xarray as xr

import engine
from scripts.generate_api_reference import OUTPUT_PATH, render_reference
from tests.support.command import run_python
from tests.support.storms import (
    CYCLE,
    format_best_deck,
    make_aid,
    make_run,
    make_straight_storm,
    write_file,
)

PACKAGE_DIRECTORY = Path(engine.__file__).parent
FUNCTION_NAMES = [name for name in engine.__all__ if name.islower()]
STORM = make_straight_storm()
AID = make_aid(STORM, "UKM")


def get_parameters(name):
    function = getattr(engine, name)
    return inspect.signature(function, annotation_format=annotationlib.Format.STRING).parameters


@pytest.fixture(scope="module")
def forecast(module_home):
    return engine.correct([AID], [STORM])[0]


@pytest.fixture(scope="module")
def hazards(forecast):
    return engine.Hazards(forecast)


@pytest.fixture(scope="module")
def required_arguments(forecast, hazards, tmp_path_factory):
    """A value of the right type for each name of a required parameter."""
    path = tmp_path_factory.mktemp("output") / "unused"
    return dict.fromkeys(("path", "paths", "output"), path) | {
        "cycle": CYCLE,
        "fields": make_run(STORM, hours=0),
        "forecast": forecast,
        "forecasts": [forecast],
        "guidance": [AID],
        "hazards": hazards,
        "name": "Author",
        "places": [],
        "points": {},
        "query": "Test",
        "storms": [STORM],
        "table": pd.DataFrame(),
        "track": AID,
        "tracks": [],
        "truth": STORM,
    }


def test_import_loads_no_third_party_library():
    code = "import sys, engine; print({'numpy', 'pandas', 'torch', 'pydantic'} & set(sys.modules))"
    assert run_python(code).stdout.strip() == "set()"


def test_static_imports_match_lazy_exports():
    tree = ast.parse((PACKAGE_DIRECTORY / "__init__.py").read_text(encoding="utf-8"))
    block = next(node for node in tree.body if isinstance(node, ast.If))
    actual = {alias.name: node.module for node in block.body for alias in node.names}
    assert actual == engine._MODULE_BY_NAME
    assert sorted(actual) == sorted(engine.__all__)


def test_package_is_marked_as_typed():
    assert (PACKAGE_DIRECTORY / "py.typed").is_file()


def test_version_matches_project_metadata():
    project = tomllib.loads((PACKAGE_DIRECTORY.parent / "pyproject.toml").read_text("utf-8"))
    assert engine.__version__ == project["project"]["version"]


def test_public_function_can_be_pickled():
    assert pickle.loads(pickle.dumps(engine.forecast)) is engine.forecast


def test_reference_page_is_up_to_date():
    message = "Run `python -m scripts.generate_api_reference`."
    assert OUTPUT_PATH.read_text(encoding="utf-8") == render_reference(), message


@pytest.mark.parametrize("name", [*FUNCTION_NAMES, "Hazards"])
def test_docstring_describes_every_parameter(name):
    docstring = inspect.getdoc(getattr(engine, name))
    assert [key for key in get_parameters(name) if f"\n    {key}: " not in docstring] == []


@pytest.mark.parametrize("name", [*FUNCTION_NAMES, "Hazards"])
@pytest.mark.parametrize(
    "value", [object(), [object()], xr.DataArray([[1.0]])], ids=["object", "list", "array"]
)
def test_wrong_type_error_names_parameter(required_arguments, name, value):
    parameters = get_parameters(name)
    required = {
        key: required_arguments[key]
        for key, parameter in parameters.items()
        if parameter.default is parameter.empty
    }
    for key in parameters:
        with pytest.raises(engine.EyewallError, match=rf"^{name}\(\) argument '{key}' must be"):
            getattr(engine, name)(**required | {key: value})


def test_score_rejects_dataframe(forecast):
    with pytest.raises(engine.EyewallError, match=r"argument 'forecasts' .* got DataFrame"):
        engine.score(engine.forecast_table([forecast]), [STORM])


def test_score_rejects_misspelt_keyword(forecast):
    with pytest.raises(engine.EyewallError, match="no parameter 'season'; did you mean 'seasons'"):
        engine.score([forecast], [STORM], season=2024)


@pytest.mark.parametrize(
    ("method", "parameter"), [("at", "place"), ("wind", "threshold_kt"), ("density", "lead_h")]
)
def test_hazards_method_rejects_none(hazards, method, parameter):
    with pytest.raises(engine.EyewallError, match=f"argument '{parameter}' .* got None"):
        getattr(hazards, method)(None)


@pytest.mark.parametrize(
    ("name", "arguments", "parameter"),
    [
        ("forecast_table", [[]], "forecasts"),
        ("write_hazards", [[], "out.nc"], "hazards"),
        ("simulate_run", [[], CYCLE], "tracks"),
        ("simulate_run", [AID, CYCLE, -6], "hours=-6"),
        ("simulate_run", [AID, CYCLE, 6, 0], "step_h=0"),
        ("plot_scores", [pd.DataFrame({"lead_h": [12]})], "table"),
    ],
)
def test_invalid_value_error_names_parameter(name, arguments, parameter):
    with pytest.raises(engine.EyewallError, match=parameter):
        getattr(engine, name)(*arguments)


def test_edit_rejects_misspelt_key(forecast):
    with pytest.raises(engine.EyewallError, match=r"argument 'points' .* unknown key 'wind'"):
        engine.edit(forecast, {24: {"wind": 55}})


def test_single_items_are_accepted_for_lists(forecast):
    (actual,) = engine.correct(AID, STORM, models="UKM")
    assert engine.forecast_table(actual).equals(engine.forecast_table([forecast]))


def test_tracks_may_mix_storms_with_paths(tmp_path):
    other = make_straight_storm(12, 140, id="WP012024", name="Other")
    path = write_file(tmp_path, "b.dat", format_best_deck(STORM))
    assert engine.correct(AID, [other, path])[0].storm.id == STORM.id


def test_scores_accepts_single_group_name(forecast):
    sample = engine.verification(forecast, STORM)
    assert sample.scores("storm").equals(sample.scores(["storm"]))
