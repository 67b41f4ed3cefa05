"""Validation of the public API's arguments against its type annotations.

pydantic's `validate_call` does not fit: it needs every annotation importable when the function is
defined, which would import torch eagerly, and it reports one error for each member of a union.
"""

import difflib
import inspect
import math
import os
import sys
import typing
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import wraps
from importlib import import_module
from numbers import Integral, Real
from types import SimpleNamespace, UnionType
from typing import Any, TypeAliasType, get_args, get_origin

import numpy as np

from engine.exceptions import ArgumentError

# Types that modules import only under TYPE_CHECKING, because their modules import torch.
_DEFERRED_TYPES = {"Hazards": "engine.hazards.hazards", "Weights": "engine.forecasting.pipeline"}
_COLLECTION_TYPES = (Iterable, Collection, Sequence, list)
_TYPE_DESCRIPTIONS = {
    type(None): "None",
    float: "number",
    os.PathLike: "Path",
    Callable: "callable",
}


class _TypeMismatchError(Exception):
    """A value does not match an annotation. The message describes the value."""


def validate_arguments[**Parameters, Result](
    function: Callable[Parameters, Result],
) -> Callable[Parameters, Result]:
    """Wrap `function` so that an argument of the wrong name or type raises `ArgumentError`.

    Where a collection is annotated, a single item is wrapped in a list, and any one-dimensional
    iterable is converted to a list. NumPy scalars are accepted for `bool`, `int` and `float`. None
    stands for a default that is empty, zero or False.
    """
    signature = _get_unevaluated_signature(function)
    function_name = function.__qualname__.removesuffix(".__init__")

    @wraps(function)
    def call_with_validation(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        bound = _bind_arguments(function_name, signature, args, kwargs)
        for name, value in bound.arguments.items():
            parameter = signature.parameters[name]
            if parameter.annotation is parameter.empty or value is parameter.default:
                continue
            if value is None and not parameter.default:
                bound.arguments[name] = parameter.default
                continue
            if isinstance(value, Real) and math.isnan(value):
                raise ArgumentError(f"{function_name}() argument '{name}' must not be NaN.")
            annotation = _evaluate_annotation(parameter.annotation, function.__module__)
            try:
                bound.arguments[name] = _coerce_value(value, annotation)
            except _TypeMismatchError as mismatch:
                raise ArgumentError(
                    f"{function_name}() argument '{name}' must be {_describe_type(annotation)};"
                    f" got {mismatch}."
                ) from None
        return function(*bound.args, **bound.kwargs)

    return call_with_validation


def _get_unevaluated_signature(function: Callable) -> inspect.Signature:
    """Return the signature of `function`, with each annotation as a string."""
    if sys.version_info < (3, 14):  # noqa: UP036  (scripts/make_gpu_copy.py makes them strings)
        return inspect.signature(function)
    from annotationlib import Format

    return inspect.signature(function, annotation_format=Format.STRING)


def _bind_arguments(
    function_name: str, signature: inspect.Signature, args: tuple, kwargs: dict[str, Any]
) -> inspect.BoundArguments:
    for name in kwargs:
        if name not in signature.parameters:
            matches = difflib.get_close_matches(name, signature.parameters, n=1)
            suffix = f"; did you mean '{matches[0]}'?" if matches else "."
            raise ArgumentError(f"{function_name}() has no parameter '{name}'{suffix}")
    try:
        return signature.bind(*args, **kwargs)
    except TypeError as error:
        raise ArgumentError(f"Invalid call of {function_name}(): {error}.") from None


def _evaluate_annotation(annotation: str, module_name: str) -> Any:
    namespace = dict(vars(sys.modules[module_name]))
    for name, module in _DEFERRED_TYPES.items():
        if name in annotation:
            namespace[name] = getattr(import_module(module), name)
    if "xr.Dataset" in annotation:
        # Until xarray is imported no value can be a Dataset, so a placeholder avoids the import.
        placeholder = SimpleNamespace(Dataset=type("Dataset", (), {}))
        namespace["xr"] = sys.modules.get("xarray", placeholder)
    return eval(annotation, namespace)


def _iter_alternatives(annotation: Any) -> Iterator[Any]:
    """Yield the members of a union, with aliases and nested unions expanded."""
    if isinstance(annotation, TypeAliasType):
        yield from _iter_alternatives(annotation.__value__)
    elif get_origin(annotation) in (typing.Union, UnionType):
        for member in get_args(annotation):
            yield from _iter_alternatives(member)
    else:
        yield annotation


def _is_collection_type(annotation: Any) -> bool:
    return get_origin(annotation) in _COLLECTION_TYPES


def _coerce_value(value: Any, annotation: Any) -> Any:
    """Return `value` as the first alternative of `annotation` that it matches."""
    if isinstance(value, Iterator):
        value = list(value)  # so that a failed alternative does not consume it
    mismatch = _TypeMismatchError(_describe_value(value))
    # Collections are tried last, so that a value which matches by itself is never wrapped.
    for alternative in sorted(_iter_alternatives(annotation), key=_is_collection_type):
        try:
            return _coerce_to_alternative(value, alternative)
        except _TypeMismatchError as error:
            mismatch = max(mismatch, error, key=lambda item: len(str(item)))  # the most detailed
    raise mismatch


def _coerce_to_alternative(value: Any, annotation: Any) -> Any:
    origin, parameters = get_origin(annotation) or annotation, get_args(annotation)
    if origin is Any:
        return value
    if origin in _COLLECTION_TYPES:
        return _coerce_collection(value, parameters[0])
    if origin is tuple:
        if isinstance(value, tuple | list) and len(value) == len(parameters):
            return tuple(_coerce_items(value, zip(value, parameters)))
    elif origin is Mapping:
        if isinstance(value, Mapping):
            keys = _coerce_items(value, ((key, parameters[0]) for key in value))
            items = _coerce_items(value, ((item, parameters[1]) for item in value.values()))
            return dict(zip(keys, items))
    elif typing.is_typeddict(origin):
        if isinstance(value, Mapping):
            return _coerce_typed_dict(value, typing.get_type_hints(origin))
    elif origin is bool:
        if isinstance(value, np.bool_ | Integral) and value in (0, 1):
            return bool(value)
    elif origin in (int, float):
        if isinstance(value, Real) and not isinstance(value, bool):
            if origin is float:
                return value.item() if isinstance(value, np.generic) else value
            if float(value).is_integer():
                return math.trunc(float(value))
    elif isinstance(value, origin):
        return value
    raise _TypeMismatchError(_describe_value(value))


def _coerce_collection(value: Any, item_type: Any) -> list:
    try:
        return [_coerce_value(value, item_type)]
    except _TypeMismatchError:
        # Strings, mappings and tables are iterable, but over characters, keys and column names.
        is_sequence = isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)
        if not is_sequence or getattr(value, "ndim", 1) != 1:
            raise
    return _coerce_items(value, ((item, item_type) for item in value))


def _coerce_typed_dict(value: Mapping, types: dict[str, Any]) -> dict:
    for key in value:
        if key not in types:
            raise _TypeMismatchError(f"the unknown key {key!r}")
    return dict(zip(value, _coerce_items(value, ((value[key], types[key]) for key in value))))


def _coerce_items(container: object, typed_items: Iterable[tuple[Any, Any]]) -> list:
    try:
        return [_coerce_value(item, item_type) for item, item_type in typed_items]
    except _TypeMismatchError as mismatch:
        raise _TypeMismatchError(f"{_describe_value(container)} containing {mismatch}") from None


def _describe_value(value: object) -> str:
    return "None" if value is None else type(value).__name__


def _describe_type(annotation: Any) -> str:
    """Describe an annotation, as "str, Path or list of (str or Path)"."""
    names = []
    for alternative in _iter_alternatives(annotation):
        origin, parameters = get_origin(alternative) or alternative, get_args(alternative)
        if origin in _COLLECTION_TYPES:
            item = _describe_type(parameters[0])
            names.append(f"list of ({item})" if " " in item else f"list of {item}")
        elif origin in (tuple, Mapping):
            names.append(f"{origin.__name__}[{', '.join(map(_describe_type, parameters))}]")
        elif typing.is_typeddict(origin):
            names.append(f"dict with keys from {list(typing.get_type_hints(origin))}")
        else:
            names.append(_TYPE_DESCRIPTIONS.get(origin, origin.__name__))
    *others, last = dict.fromkeys(names)
    return f"{', '.join(others)} or {last}" if others else last
