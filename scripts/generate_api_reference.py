"""Write docs/reference.md from the signatures and docstrings of the names that `engine` exports.

Usage: python -m scripts.generate_api_reference
"""

import annotationlib
import inspect
import re
import textwrap
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path

import engine

OUTPUT_PATH = Path(__file__).parents[1] / "docs" / "reference.md"
MAX_LINE_LENGTH = 100
MAX_DEFAULT_LENGTH = 70
HEADER = """\
# API reference

Every name that `engine` exports. [The Python API](python.md) has examples. This page is generated
from the docstrings: edit those, then run `python -m scripts.generate_api_reference`.

Where a function takes a list, a single item or any iterable is accepted. An argument of the wrong
name or type raises an `EyewallError` that names the parameter.

| Type alias | Accepts |
|---|---|
| `Paths` | A file or directory, or several |
| `GuidanceInput` | Any mix of paths, `Track` objects and `Forecast` objects |
| `StormsInput` | Any mix of paths and `Storm` objects, or None |
| `TimeLike` | A string such as `"2022-09-25T00"`, a `datetime`, a `date` or a `datetime64` |
| `Weights` | A directory of weights, or None for the default |
"""
SECTION_PATTERN = re.compile(r"^(Args|Attributes|Returns|Raises):\n", re.MULTILINE)


def render_reference() -> str:
    """Return the Markdown of the whole page."""
    names = sorted(engine.__all__, key=str.lower)
    index = ", ".join(
        f"[`{name}`](#{get_heading(name).lower().replace(' ', '-')})" for name in names
    )
    blocks = [HEADER.rstrip(), "\n".join(textwrap.wrap(index, 120))]
    for name in names:
        value = getattr(engine, name)
        blocks.append(f"## {get_heading(name)}")
        if not (isinstance(value, type) and issubclass(value, Exception)):
            blocks.append(render_signature(f"engine.{name}", value))
        blocks += iter_docstring_blocks(value)
        if isinstance(value, type):
            blocks += iter_member_blocks(value)
    return "\n\n".join(blocks) + "\n"


def get_heading(name: str) -> str:
    """Return a heading whose anchor tells the class `Forecast` from the function `forecast`."""
    return f"class {name}" if name[0].isupper() else name


def iter_member_blocks(cls: type) -> Iterator[str]:
    """Yield a class's properties, then those of its methods whose docstrings have sections."""
    members = {name: member for name, member in vars(cls).items() if not name.startswith("_")}
    if properties := [
        f"- `{name}`: {unwrap_text(inspect.getdoc(member) or '')}"
        for name, member in members.items()
        if isinstance(member, property | cached_property)
    ]:
        yield "**Properties**"
        yield "\n".join(properties)
    for name in members:
        method = getattr(cls, name)
        is_method = inspect.isfunction(method) or inspect.ismethod(method)
        if is_method and SECTION_PATTERN.search(inspect.getdoc(method) or ""):
            yield f"### {cls.__name__}.{name}"
            yield render_signature(f"{cls.__name__}.{name}", method)
            yield from iter_docstring_blocks(method)


def render_signature(name: str, function: Callable) -> str:
    """Return a code block of `function`'s signature, on one line if it fits."""
    signature = inspect.signature(function, annotation_format=annotationlib.Format.STRING)
    parameters: list[str] = []
    for parameter in signature.parameters.values():
        if parameter.name == "self":
            continue
        if parameter.kind is parameter.KEYWORD_ONLY and "*" not in parameters:
            parameters.append("*")
        prefix = "**" if parameter.kind is parameter.VAR_KEYWORD else ""
        text = f"{prefix}{parameter.name}: {parameter.annotation}"
        if parameter.default is not parameter.empty:
            default = repr(parameter.default).replace("'", '"')
            is_literal = not default.startswith("<") and len(default) <= MAX_DEFAULT_LENGTH
            text += f" = {default if is_literal else '...'}"
        parameters.append(text)
    result = "" if isinstance(function, type) else f" -> {signature.return_annotation}"
    text = f"{name}({', '.join(parameters)}){result}"
    if len(text) > MAX_LINE_LENGTH:
        text = "\n".join([f"{name}(", *(f"    {item}," for item in parameters), f"){result}"])
    return f"```text\n{text}\n```"


def iter_docstring_blocks(value: object) -> Iterator[str]:
    """Yield the Markdown blocks of a Google-style docstring."""
    summary, *sections = SECTION_PATTERN.split(inspect.getdoc(value) or "")
    yield summary.strip()
    for title, body in zip(sections[::2], sections[1::2]):
        body = textwrap.dedent(body).strip()
        if title == "Returns":
            yield f"**Returns:** {unwrap_text(body)}"
            continue
        items = (item.partition(":") for item in re.split(r"\n(?=\S)", body))
        yield f"**{title}**"
        yield "\n".join(f"- `{name}`: {unwrap_text(text)}" for name, _, text in items)


def unwrap_text(text: str) -> str:
    """Join the lines of `text` into one."""
    return " ".join(text.split())


if __name__ == "__main__":
    OUTPUT_PATH.write_text(render_reference(), encoding="utf-8")
