import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from engine.exceptions import ArgumentError
from engine.utils.arguments import validate_arguments

type Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


@validate_arguments
def collect_arguments(
    paths: Paths | None = None,
    *,
    names: Sequence[str] = (),
    count: int = 0,
    hours: float = 120,
    flag: bool = False,
    span: tuple[float, float] | None = None,
    points: Mapping[float, str] | None = None,
):
    return locals()


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("paths", "a.dat", "a.dat"),
        ("paths", iter(["a.dat", Path("b.dat")]), ["a.dat", Path("b.dat")]),
        ("names", "AVNO", ["AVNO"]),
        ("names", None, ()),
        ("names", pd.Series(["AVNO", "UKM"]), ["AVNO", "UKM"]),
        ("names", {"AVNO": 1}.keys(), ["AVNO"]),
        ("count", np.int64(3), 3),
        ("count", 3.0, 3),
        ("hours", np.float32(1.5), 1.5),
        ("flag", np.True_, True),
        ("span", [1, 2], (1, 2)),
        ("points", {np.int64(24): "x"}, {24: "x"}),
    ],
)
def test_compatible_value_is_converted(name, value, expected):
    actual = collect_arguments(**{name: value})[name]
    assert (actual, type(actual)) == (expected, type(expected))


@pytest.mark.parametrize(
    ("name", "value", "description"),
    [
        ("paths", pd.DataFrame({"a.dat": [1]}), "DataFrame"),
        ("paths", {"a.dat": 1}, "dict"),
        ("paths", b"a.dat", "bytes"),
        ("paths", ["a.dat", 3], "list containing int"),
        ("hours", None, "None"),
        ("count", 1.5, "float"),
        ("count", np.inf, "float"),
        ("hours", "12", "str"),
        ("hours", True, "bool"),
        ("flag", "no", "str"),
        ("span", (1, 2, 3), "tuple"),
        ("points", {"24": "x"}, "dict containing str"),
    ],
)
def test_incompatible_value_is_rejected(name, value, description):
    with pytest.raises(ArgumentError, match=f"argument '{name}' must be .*; got {description}.$"):
        collect_arguments(**{name: value})


def test_nan_scalar_is_rejected():
    with pytest.raises(ArgumentError, match="argument 'hours' must not be NaN"):
        collect_arguments(hours=np.nan)


def test_error_lists_accepted_types():
    with pytest.raises(ArgumentError, match=r"must be str, Path, list of \(str or Path\) or None;"):
        collect_arguments(3)


def test_misspelt_keyword_gets_suggestion():
    with pytest.raises(ArgumentError, match="no parameter 'hour'; did you mean 'hours'"):
        collect_arguments(hour=3)


def test_extra_positional_argument_raises_type_error():
    with pytest.raises(TypeError, match="too many positional arguments"):
        collect_arguments("a.dat", "b.dat")
