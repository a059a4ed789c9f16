"""Figures and tables, apart from the format that shows them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Unit = Literal["share", "points", "usd", "seconds", "auroc", "number"]
"""Shares and points are both stored as fractions: 0.03 is 3%, or a change of 3 points."""

MINUS = "\N{MINUS SIGN}"
NOTHING = "\N{EN DASH}"
UNKNOWN = "unknown"


@dataclass(frozen=True)
class Figure:
    """A value and, where the sample gives one, its 95% interval."""

    value: float
    unit: Unit
    low: float | None = None
    high: float | None = None

    def __str__(self) -> str:
        return f"{self.text} ({self.interval})" if self.interval else self.text

    @property
    def text(self) -> str:
        return format_value(self.value, self.unit)

    @property
    def interval(self) -> str:
        if self.low is None or self.high is None:
            return ""
        return f"{format_value(self.low, self.unit)} to {format_value(self.high, self.unit)}"

    @property
    def in_points(self) -> str:
        return f"{self.text} points ({self.interval})"

    def surely_above(self, bound: float) -> bool:
        return self.low is not None and self.low > bound

    def surely_below(self, bound: float) -> bool:
        return self.high is not None and self.high < bound


Cell = Figure | str | int | None


@dataclass(frozen=True)
class ReportTable:
    name: str
    """Names its anchor and its CSV file."""
    title: str
    note: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    @classmethod
    def of(cls, name: str, title: str, note: str, rows: Sequence[dict[str, Cell]]) -> "ReportTable":
        """From rows by column name. A column with nothing in it is left out."""
        names = dict.fromkeys(column for row in rows for column in row)
        columns = [c for c in names if any(row.get(c) is not None for row in rows)]
        return cls(name, title, note, columns, [[row.get(c) for c in columns] for row in rows])

    @property
    def numeric(self) -> list[bool]:
        """For each column, whether it holds figures."""
        return [
            any(
                isinstance(row[column], Figure | int) or row[column] == UNKNOWN for row in self.rows
            )
            for column in range(len(self.columns))
        ]


def format_value(value: float, unit: Unit) -> str:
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
    return MINUS + text if value < 0 else "+" * (unit == "points") + text


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(names: Sequence[str], most: int = 5) -> str:
    """The names in words, such as "a, b and c". Those beyond `most` are only counted."""
    parts = [*names[:most], f"{len(names) - most:,} more"] if len(names) > most else names
    return " and ".join(filter(None, (", ".join(parts[:-1]), *parts[-1:])))


def _three_digits(size: float, least: int = 0, most: int = 8) -> str:
    decimals = 2 - math.floor(math.log10(size)) if size else 0
    return f"{size:,.{min(max(decimals, least), most)}f}"
