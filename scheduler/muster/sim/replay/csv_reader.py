"""Reads CSV files, in the dialects that programs and spreadsheets save."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from muster.files import read_text
from muster.model.errors import InputError

LARGEST_FILE = 64 * 2**20
LARGEST_NUMBER = 10**12
_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 20
_PLAIN = re.compile(r"\+?[0-9]{1,20}([.,][0-9]{1,2}|([.,][0-9]{1,20})?[eE]\+?[0-9]{1,2})?")
_GROUPED = re.compile(r"[1-9][0-9]{0,2}(?P<mark>[,.'\u2019\s])[0-9]{3}((?P=mark)[0-9]{3}){0,5}(?=([.,]00?)?$)")


@dataclass(frozen=True)
class Row:
    where: str
    cells: dict[str, str]
    delimiter: str

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.where}: {cause}")

    def text(self, column: str) -> str:
        if not self.cells.get(column):
            raise self.error(f"{column} is empty")
        return self.cells[column]

    def number(self, column: str) -> int:
        text = digits = self.text(column)
        if grouped := _GROUPED.match(text):
            digits = grouped[0].replace(grouped["mark"], "")
            # Where commas separate the cells, a comma is not the decimal mark. Otherwise 12,000 could be 12.
            could_be_decimal = grouped["mark"] in ("." if self.delimiter == "," else ".,")
            if could_be_decimal and grouped[0] == text and text.count(grouped["mark"]) == 1:
                raise self.error(f"{column}: {text!r} can be read in two ways. Write it with digits alone")
        value = Decimal(digits.replace(",", ".")) if _PLAIN.fullmatch(digits) else None
        if value is None or value > LARGEST_NUMBER or value % 1:
            raise self.error(f"{column}: {text!r:.40} is not a whole number from 0 to {LARGEST_NUMBER:,}")
        return int(value)


def rows(path: Path, columns: Sequence[str]) -> Iterator[Row]:
    """The rows below the first line that names all of `columns`. Empty rows are skipped."""
    lines = io.StringIO(read_text(path, LARGEST_FILE), newline=None).readlines()
    above, delimiter = _find_header(path, lines, columns)
    reader = csv.reader(lines[above:], delimiter=delimiter, skipinitialspace=True, strict=True)
    line = above + 1
    try:
        header = _names(next(reader))
        for name in header:
            if name in columns and header.count(name) > 1:
                raise csv.Error(f"the column {name} is there twice")
        line, needed = line + 1, max(map(header.index, columns)) + 1
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            if any(cells[len(header) :]) or (any(cells) and len(cells) < needed):
                raise csv.Error(f"it has {len(cells)} cells, and the header has {len(header)}")
            if any(cells) and _names(cells) != header:
                yield Row(f"{path}: line {line}", dict(zip(header, cells, strict=False)), delimiter)
            line = above + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}: line {line}: {error}") from None


def _names(cells: Sequence[str]) -> list[str]:
    return ["_".join(cell.strip().strip('"').lower().split()) for cell in cells]


def _find_header(path: Path, lines: Sequence[str], columns: Sequence[str]) -> tuple[int, str]:
    nearest = list(columns)
    for index, line in enumerate(lines[:_HEADER_WITHIN]):
        for delimiter in _DELIMITERS:
            names = _names(line.split(delimiter, 1000))
            if not (missing := [column for column in columns if column not in names]):
                return index, delimiter
            nearest = min(nearest, missing, key=len)
    raise InputError(f"{path}: it has no header with the column{'s' * (len(nearest) > 1)} {', '.join(nearest)}")
