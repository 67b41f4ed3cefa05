"""A delimited table with automatic detection of its header, delimiter and units row."""

import csv
import re
from collections.abc import Callable, Sequence
from functools import cached_property
from math import nan

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from engine.core.units import NAUTICAL_MILE_KM
from engine.exceptions import EyewallError, UnknownFormatError
from engine.formats.tables.columns import Column, identify_columns, normalize_heading
from engine.formats.tracks import table
from engine.formats.tracks.fixes import TrackFileContents

_MAX_HEADER_LINE = 60
_MAX_HEADER_CHARACTERS = 200_000
_MAX_LINE_CHARACTERS = 50_000
_MAX_REPORTED_ROWS = 1000  # for each reason
_MISSING_VALUES = {"", "na", "n/a", "nan", "null", "none", "-", "--", "#n/a", "?"}
_RADII_HEADING_FACTORS = {
    "usar{}{}": NAUTICAL_MILE_KM,
    "radius{}knotwinds{}km": 1.0,
    "r{}{}km": 1.0,
}


class Sheet:
    """The cells of a delimited table, as strings. Each unique cell is parsed once.

    Attributes:
        roles: The column for each role in `columns.ROLES` that the header has.
        extras: The columns that are named in `table.EXTRAS`.
        radii: Each wind-radius column and its factor to km, by index in `table.QUADRANTS`.
        first_line: The 1-based line number of the first data row.
        rejected: A mask of the rows that are blank or invalid.
        contents: Collects the messages about skipped rows.
    """

    def __init__(
        self, text: str, file: str, required_roles: Sequence[set[str]] = ({"lat", "lon"},)
    ) -> None:
        """Parse `text`, whose header is the first line with any one set of `required_roles`.

        Raises:
            UnknownFormatError: If there is no such line.
            EyewallError: If the rows cannot be parsed as CSV.
        """
        self.text = text
        self.file = file
        self.contents = TrackFileContents()
        self._required_roles = required_roles
        lines = text[:_MAX_HEADER_CHARACTERS].split("\n")[: _MAX_HEADER_LINE + 2]
        self.header_index, self.delimiter, headings, self.roles = self._find_header(lines)
        next_row = (
            self._split_line(lines[self.header_index + 1], self.delimiter)
            if len(lines) > self.header_index + 1
            else []
        )
        self.headings = [heading.strip() for heading in headings]
        has_units = self._is_units_row(next_row)
        self.units = [cell.strip() for cell in next_row] if has_units else []
        self.first_line = self.header_index + 2 + has_units
        for role, column in self.roles.items():
            unit_qualifiers = tuple(filter(None, self.units[column.position : column.position + 1]))
            self.roles[role] = column._replace(qualifiers=column.qualifiers + unit_qualifiers)
        self.roles |= self._find_hemisphere_columns(lines[self.first_line - 1 :])
        columns_by_name = {
            normalize_heading(heading): Column(position, heading)
            for position, heading in enumerate(headings)
        }
        self.extras = {
            name: columns_by_name[normalize_heading(name)]
            for name in table.EXTRAS
            if normalize_heading(name) in columns_by_name
        }
        self.radii = {
            index: (columns_by_name[name], factor)
            for template, factor in _RADII_HEADING_FACTORS.items()
            for index, quadrant in enumerate(table.QUADRANTS)
            if (name := template.format(*quadrant)) in columns_by_name
        }
        self._used_columns = [
            *self.roles.values(),
            *self.extras.values(),
            *(column for column, _ in self.radii.values()),
        ]
        self.cells = self._load_cells(
            len(headings), sorted({column.position for column in self._used_columns})
        )
        # Blank rows are rejected without a message.
        self.rejected = np.ones(len(self.cells), dtype=bool)
        for role in {"lat", "lon", "time", "date", "name", "id", "site"} & self.roles.keys():
            self.rejected &= np.asarray(self.read_strings(self.roles[role]) == "")

    def _is_units_row(self, cells: list[str]) -> bool:
        """Return whether `cells` has degrees or a hemisphere in the latitude column."""
        position = self.roles["lat"].position if "lat" in self.roles else len(cells)
        return len(cells) > position and bool(
            re.fullmatch(r"deg[a-z]*|[ns]|north|south", normalize_heading(cells[position]))
            or cells[position].strip() == "°"
        )

    def _find_hemisphere_columns(self, lines: list[str]) -> dict[str, Column]:
        """Find the unassigned columns that contain only N and S, or only E and W."""
        rows = [self._split_line(line, self.delimiter) for line in lines]
        columns, assigned_positions = {}, {column.position for column in self.roles.values()}
        for position, heading in enumerate(self.headings):
            cells = {row[position].strip().upper() for row in rows if len(row) > position} - {""}
            for role, letters in (("lat", "NS"), ("lon", "EW")):
                is_adjacent = role in self.roles and self.roles[role].position == position - 1
                is_named = bool(
                    re.search(f"{letters.lower()}$|hemi|{role}", normalize_heading(heading))
                )
                if (
                    position not in assigned_positions
                    and cells
                    and cells <= set(letters)
                    and (is_adjacent or is_named)
                ):
                    columns[f"{role}_hemisphere"] = Column(position, heading)
        return columns

    def drop_role(self, role: str) -> None:
        """Mark the column of `role`, if there is one, as unused."""
        if column := self.roles.pop(role, None):
            self._used_columns = [
                other for other in self._used_columns if other.position != column.position
            ]

    @property
    def unused_headings(self) -> list[str]:
        """The headings of the unused columns."""
        used_positions = {column.position for column in self._used_columns}
        return [
            name
            for position, name in enumerate(self.headings)
            if name and position not in used_positions
        ]

    @staticmethod
    def _split_line(line: str, delimiter: str) -> list[str]:
        return next(
            csv.reader(
                [line[:_MAX_LINE_CHARACTERS].replace("\0", "")],
                delimiter=delimiter,
                skipinitialspace=True,
            ),
            [],
        )

    def _find_header(self, lines: list[str]) -> tuple[int, str, list[str], dict[str, Column]]:
        """Return the header's line index, delimiter, headings and columns by role."""
        for index, line in enumerate(lines[:_MAX_HEADER_LINE]):
            for delimiter in ",;\t|":
                roles = identify_columns(headings := self._split_line(line, delimiter))
                if any(required <= roles.keys() for required in self._required_roles):
                    return index, delimiter, headings, roles
        raise UnknownFormatError(
            f"{self.file} is not ATCF, HURDAT2, TCVitals, CMA or JMA, nor a table with latitude and"
            " longitude columns."
        )

    def _load_cells(self, column_count: int, positions: list[int]) -> pa.Table:
        """Load the columns at `positions` as strings, with one row per line of the file."""
        names = [str(position) for position in positions]
        ragged_rows: list[str] = []

        def on_invalid_row(row: pyarrow.csv.InvalidRow) -> str:
            ragged_rows.append(row.text)
            return "skip"

        def parse_csv(text: str, skip_rows: int) -> pa.Table:
            return pyarrow.csv.read_csv(
                pa.py_buffer(text.encode() + b"\n\n"),
                pyarrow.csv.ReadOptions(
                    skip_rows=skip_rows,
                    column_names=list(map(str, range(column_count))),
                    block_size=1 << 23,
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.delimiter,
                    ignore_empty_lines=False,
                    invalid_row_handler=on_invalid_row,
                ),
                pyarrow.csv.ConvertOptions(
                    include_columns=names, column_types=dict.fromkeys(names, pa.string())
                ),
            )

        try:
            cells = parse_csv(self.text, self.first_line - 1)
            return (
                parse_csv(self._normalize_row_widths(column_count, set(ragged_rows)), 0)
                if ragged_rows
                else cells
            )
        except (pa.ArrowInvalid, csv.Error) as error:
            raise EyewallError(
                f"{self.file} cannot be read as a table; look for an unclosed quotation mark."
            ) from error

    def _normalize_row_widths(self, column_count: int, ragged_rows: set[str]) -> str:
        """Return the data rows with short rows padded and trailing delimiters removed."""
        if any("\n" in row.rstrip("\n") for row in ragged_rows):
            raise csv.Error
        lines = self.text.split("\n")[self.first_line - 1 :]
        for index, line in enumerate(lines):
            if line in ragged_rows:
                cells = self._split_line(line, self.delimiter)
                if "".join(cells[column_count:]).strip():
                    self.contents.skip_row(
                        self.file, self.first_line + index, "it has more cells than the header"
                    )
                    cells = []
                quoted = (
                    '"' + cell.replace('"', '""') + '"'
                    for cell in (cells + [""] * column_count)[:column_count]
                )
                lines[index] = self.delimiter.join(quoted)
        return "\n".join(lines)

    @cached_property
    def _encoded_columns(self) -> dict[int, tuple[list[str], np.ndarray]]:
        """Each loaded column's unique cells and row codes, by position."""
        encoded = {
            int(name): self.cells[name].combine_chunks().dictionary_encode()
            for name in self.cells.column_names
        }
        return {
            position: (cells.dictionary.to_pylist(), cells.indices.to_numpy())
            for position, cells in encoded.items()
        }

    def read_strings(self, column: Column) -> pd.Categorical:
        """Return the cells of `column`, without padding, quotes or formula escapes."""
        uniques, codes = self._encoded_columns[column.position]
        cells = pd.Series(uniques, dtype="str").str.strip().str.strip('"')
        cleaned_codes, categories = pd.factorize(table.unescape_formulas(cells))
        return pd.Categorical.from_codes(
            cleaned_codes[codes], pd.Index(categories, dtype=object), validate=False
        )

    def read_numbers(self, column: Column, parse: Callable[[str], float]) -> np.ndarray:
        """Apply `parse` to the cells of `column`, with NaN for blanks.

        Rows for which `parse` raises `ValueError` are rejected.
        """
        uniques, codes = self._encoded_columns[column.position]
        values, is_invalid = np.full(len(uniques), nan), np.zeros(len(uniques), dtype=bool)
        for index, cell in enumerate(uniques):
            try:
                values[index] = (
                    nan
                    if (cell := cell.strip().strip('"')).lower() in _MISSING_VALUES
                    else parse(cell)
                )
            except ValueError:
                is_invalid[index] = True
        self.reject_rows(is_invalid[codes], f"its {column.heading} cannot be read")
        return values[codes]

    def reject_rows(self, mask: np.ndarray, reason: str) -> None:
        """Reject the rows in `mask`, and report `reason` for those not already rejected."""
        for row in np.flatnonzero(mask & ~self.rejected)[:_MAX_REPORTED_ROWS]:
            self.contents.skip_row(self.file, self.first_line + int(row), reason)
        self.rejected |= mask
