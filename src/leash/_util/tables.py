"""Readers for CSV, TSV and TOML files, as people and spreadsheets really save them."""

import csv
import io
import re
import tomllib
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

from leash._util.scores import parse_score
from leash.errors import LeashError, suggestion

MAX_BYTES = 100_000_000
MAX_TITLE_ROWS = 50

# A tab comes first, so that commas stay text in a table of one column.
_SEPARATORS = "\t,;|"

ColumnNames = str | tuple[str, ...]
"""A column's name, or several names of which any will do."""
_Line = tuple[int, list[str]]
"""A row's line number and its cells."""


def column_key(name: str) -> str:
    """Normalise a column's name, so that "Task ID", "task-id" and "task_id" are equal."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


@dataclass(frozen=True)
class Row:
    """One row of a table, which knows its file and line for error messages."""

    path: Path
    line: int
    """Where the row starts in the file, counting from 1."""
    cells: dict[str, str]
    """The stripped cells by `column_key`. Every column of the table is present."""

    def text(self, name: str) -> str:
        """The cell under this column, or "" if the table has no such column."""
        return self.cells.get(column_key(name), "")

    def score(self, name: str) -> float | None:
        """The same cell as `text` gives, read by `parse_score`."""
        text = self.text(name)
        try:
            return parse_score(text)
        except ValueError as error:
            raise LeashError(
                f"Line {self.line} of {self.path} has {text!r:.60} under {name!r}, which is "
                "not a score. Write a number from 0 to 1, a percentage with its % sign, pass, "
                "fail or nothing."
            ) from error


@dataclass(frozen=True)
class Table:
    """The columns and rows of a CSV or TSV file."""

    columns: tuple[str, ...]
    """The `column_key` of each column, in the file's order."""
    rows: list[Row]


def read_table(path: Path, *wanted: ColumnNames) -> Table:
    """Read the rows under the first line that names every `wanted` column.

    The separator may be a comma, semicolon, tab or bar. Titles above the header, empty rows,
    empty columns and repeats of the header are passed over.
    """
    text = read_text(path)
    choices = [(names,) if isinstance(names, str) else names for names in wanted]
    separator, (header_line, header) = _find_header(path, text, choices)
    keys = [column_key(name) for name in header]
    columns = Counter(filter(None, keys))
    if repeated := [key for key, count in columns.items() if count > 1]:
        raise LeashError(f"{path} has two columns named {repeated[0]!r}. Rename or remove one.")
    rows = []
    for line, cells in _lines(path, text, separator, after=header_line):
        if any(cells[len(keys) :]):
            raise LeashError(
                f"Line {line} of {path} has more cells than the header's {len(keys)}. "
                f"Put quotes around any cell that contains {separator!r}."
            )
        if not all(column_key(cell) == key for cell, key in zip(cells, keys, strict=False)):
            pairs = zip_longest(keys, cells, fillvalue="")
            rows.append(Row(path, line, {key: cell for key, cell in pairs if key}))
    return Table(tuple(columns), rows)


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise LeashError(f"{path} is larger than {MAX_BYTES // 10**6} MB. Split it.")
        return content.decode("utf-8-sig")
    except OSError as error:
        raise LeashError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise LeashError(f'{path} is not UTF-8 text. Save it as UTF-8, or "CSV UTF-8".') from error


def parse_toml(text: str, path: Path, parse_float: Callable[[str], Any] = float) -> dict[str, Any]:
    text = re.sub(r"\r\n?", "\n", text)
    try:
        return tomllib.loads(text, parse_float=parse_float)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise LeashError(f"{path} is not valid TOML: {error}.{_hint(text, error)}") from error


def _hint(text: str, error: Exception) -> str:
    """The likely cause of a TOML error. The line is not quoted, since it may hold an API key."""
    if not (position := re.search(r"line (\d+), column (\d+)", str(error))):
        return ""
    line = text.split("\n")[int(position[1]) - 1]
    if line.startswith("```"):
        return " Remove the lines with ``` on them."
    if not (found := line[int(position[2]) - 1 :][:1]).isascii():
        return f" It has a {unicodedata.name(found, 'stray character').lower()} there. Retype it."
    if "\\" in line:
        return " Write a path that has backslashes in 'single quotes'."
    return ' Values look like "text", 0.3, true or [0, 1].' if "Invalid value" in str(error) else ""


def _find_header(path: Path, text: str, wanted: Sequence[Sequence[str]]) -> tuple[str, _Line]:
    """The separator and the header row that together name the most `wanted` columns.

    `csv.Sniffer` cannot do this: it fails on titles and on one-column tables, and may take a
    decimal comma for the separator.
    """

    def missing(cells: list[str]) -> list[Sequence[str]]:
        keys = set(map(column_key, cells))
        return [names for names in wanted if keys.isdisjoint(map(column_key, names))]

    def rank(candidate: tuple[str, _Line]) -> tuple[int, int, int]:
        _, (line, cells) = candidate
        absent, width = len(missing(cells)), sum(map(bool, cells))
        # If no wanted name is found, the widest line is the header, since titles are narrower.
        return (-absent, -line, width) if absent < len(wanted) else (-absent, width, -line)

    candidates = [
        (separator, line)
        for separator in _SEPARATORS
        for line in islice(_lines(path, text, separator), MAX_TITLE_ROWS + 1)
    ]
    if not candidates:
        raise LeashError(f"{path} is empty. It needs a header and then one row an item.")
    separator, (line, header) = max(candidates, key=rank)
    if absent := missing(header):
        hint = suggestion(absent[0][0], [cell[:60] for cell in header[:50] if cell])
        raise LeashError(f"{path} has no column {' or '.join(map(repr, absent[0]))}. {hint}")
    return separator, (line, header)


def _lines(path: Path, text: str, separator: str, after: int | None = None) -> Iterator[_Line]:
    """The non-empty rows after line `after`. Only with `after` is a stray quote an error."""
    # Only a quote that is never closed can draw the blank last line into a row.
    text += "\n\n"
    source = io.StringIO(text, newline="")
    reader = csv.reader(source, delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if cells and source.tell() == len(text):
                raise csv.Error("a quote is never closed")
            cells = [cell.strip() for cell in cells]
            # A table pasted from a chat comes between fences.
            if any(cells) and cells != ["```"] and line > (after or 0):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        # While the header is being sought, an error only means that this is the wrong separator.
        if after is not None:
            raise LeashError(
                f"Line {line} of {path} cannot be read: {error}. "
                'Close its quotes, and write a quote inside a quoted cell as "".'
            ) from error
