"""CSV writer for any DataFrame, with UTC times and spreadsheet formulas escaped.

Each unique value of a column is formatted once, which is several times faster than `to_csv`.
"""

import re

import pandas as pd
import pyarrow as pa
from pyarrow import compute

from engine.formats.tracks.table import escape_formula

_NEEDS_QUOTES = re.compile('[",\r\n]')


def format_csv(rows: pd.DataFrame, header: bool = True) -> str:
    """Return `rows` as CSV, with empty cells for missing values."""
    if "lead_h" in rows and (rows.lead_h % 1 == 0).all():
        rows = rows.astype({"lead_h": int})
    columns = (_format_column(column) for _, column in rows.items())
    lines = compute.binary_join_element_wise(*columns, ",", null_handling="replace").to_pylist()
    if header:
        lines.insert(0, ",".join(map(_format_cell, rows.columns)))
    return "\n".join([*lines, ""])


def _format_column(column: pd.Series) -> pa.Array:
    codes, uniques = pd.factorize(column)
    if column.dtype.kind == "f":
        # Write 0.0, not 0, for readers that infer a column's type from its first rows.
        digits = pa.array(uniques).cast(pa.string())
        is_integer = compute.ascii_is_decimal(compute.ascii_ltrim(digits, "-"))
        texts = compute.if_else(
            is_integer, compute.binary_join_element_wise(digits, "0", "."), digits
        )
    elif column.dtype.kind == "M":
        texts = pa.array(uniques.to_numpy("datetime64[s]").astype(str), pa.string())
    else:
        texts = pa.array(map(_format_cell, uniques), pa.string())
    return texts.take(pa.array(codes, mask=codes < 0))


def _format_cell(value: object) -> str:
    text = escape_formula(value) if isinstance(value, str) else str(value)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
