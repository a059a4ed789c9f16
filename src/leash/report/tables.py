"""The report's tables and the text of their numbers, which every output format shares."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from leash.core.metrics import Estimate

Unit = Literal["share", "points", "usd", "seconds", "auroc", "number"]
"""Shares and points are both stored as fractions: 0.03 is 3%, or a change of 3 points."""

MINUS = "\N{MINUS SIGN}"
NOTHING = "\N{EN DASH}"
UNKNOWN = "unknown"


@dataclass(frozen=True)
class Quantity(Estimate):
    """An estimate with a unit, which decides how the report writes it."""

    unit: Unit = field(kw_only=True)

    def __str__(self) -> str:
        return f"{self.text} ({self.interval})" if self.interval else self.text

    def __format__(self, spec: str) -> str:
        return format(str(self), spec)

    @property
    def text(self) -> str:
        return format_value(self.value, self.unit)

    @property
    def interval(self) -> str:
        ends = [format_value(end, self.unit) for end in (self.low, self.high) if end is not None]
        return " to ".join(ends) if len(ends) == 2 else ""

    @property
    def in_points(self) -> str:
        return f"{self.text} points ({self.interval})"


Cell = Quantity | str | int | None


@dataclass(frozen=True)
class ReportTable:
    """One table of the report, with its title and the note that explains it."""

    name: str
    """The name of its HTML anchor and of its CSV file."""
    title: str
    note: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    @classmethod
    def of(cls, name: str, title: str, note: str, rows: Sequence[dict[str, Cell]]) -> Self:
        """Build a table from rows that map column names to cells. Empty columns are left out."""
        names = dict.fromkeys(column for row in rows for column in row)
        columns = [c for c in names if any(row.get(c) is not None for row in rows)]
        return cls(name, title, note, columns, [[row.get(c) for c in columns] for row in rows])

    @property
    def numeric(self) -> list[bool]:
        """For each column, whether it holds numbers."""
        return [
            any(isinstance(cell, Quantity | int) or cell == UNKNOWN for cell in cells)
            for _, *cells in zip(self.columns, *self.rows, strict=True)
        ]


def format_value(value: float, unit: Unit) -> str:
    """Write a number in its unit. Points always have a sign, unless they round to zero."""
    size = abs(value)
    match unit:
        case "share":
            text = f"{size:.1%}"
        case "points":
            text = f"{size * 100:.1f}"
        case "usd":
            text = f"${_three_digits(size, least=2)}"
        case "seconds":
            text = f"{_three_digits(size, most=3)} s"
        case "auroc":
            text = f"{size:.2f}"
        case "number":
            text = _three_digits(size)
    if not text.strip("$0.% s"):
        return text
    if value < 0:
        return MINUS + text
    return f"+{text}" if unit == "points" else text


def counted(count: int, noun: str) -> str:
    """A count with its noun, such as "1 task" or "1,200 tasks"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(names: Sequence[str], most: int = 5) -> str:
    """The names in words, such as "a, b and c". Those beyond `most` are only counted."""
    parts = [*names[:most], f"{len(names) - most:,} more"] if len(names) > most else names
    return " and ".join(filter(None, (", ".join(parts[:-1]), *parts[-1:])))


def _three_digits(size: float, least: int = 0, most: int = 8) -> str:
    """Write three significant digits, with between `least` and `most` decimal places."""
    decimals = 2 - math.floor(math.log10(size)) if size else 0
    return f"{size:,.{min(max(decimals, least), most)}f}"


def model_names(config: Mapping[str, Any]) -> dict[str, str]:
    """The names of the weak and the strong model in a run's stored config."""
    sections = {side: config.get(side) or {} for side in ("weak", "strong")}
    return {side: section["model"] for side, section in sections.items() if section.get("model")}


def models_line(models: Mapping[str, str]) -> str:
    """A line of text that names each model."""
    return " ".join(f"{side.capitalize()} model: {name}." for side, name in models.items())
