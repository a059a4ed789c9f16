"""Where things go when a plot is drawn at one size."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from leash.report.plot import Plot, PlotPoint
from leash.report.tables import Unit

_LETTER_PX, _BOLD_LETTER_PX, _LINE_PX = 6.9, 8, 14
_CROWDED_PX, _PHONE_PX = 20, 400
_DIRECTIONS = ((1, -1), (-1, -1), (1, 1), (-1, 1), (1, 0), (-1, 0), (0, -1), (0, 1))

Pixel = tuple[float, float]


@dataclass(frozen=True)
class Box:
    x: float
    y: float
    half_width: float
    half_height: float

    def overlaps(self, other: "Box") -> bool:
        return (
            abs(self.x - other.x) < self.half_width + other.half_width
            and abs(self.y - other.y) < self.half_height + other.half_height
        )

    def nearest(self, x: float, y: float) -> Pixel:
        return (
            min(max(x, self.x - self.half_width), self.x + self.half_width),
            min(max(y, self.y - self.half_height), self.y + self.half_height),
        )


@dataclass(frozen=True)
class Label:
    point: PlotPoint
    text: str
    box: Box
    leader: bool
    """A line ties it to its point."""


class Axis:
    """Maps values to pixels, and finds round ticks."""

    def __init__(self, low: float, high: float, unit: Unit, pixels: Pixel, ticks: int) -> None:
        self._low, self._span, self._pixels = low, high - low or 1, pixels
        power = 10 ** math.floor(math.log10(self._span / ticks))
        step = next(power * n for n in (1, 2, 5, 10, 20) if power * n * ticks >= self._span)
        steps = range(math.ceil(low / step), math.floor((low + self._span) / step + 1e-9) + 1)
        self.ticks = [(self(n * step), _tick(n * step, step, unit)) for n in steps]

    def __call__(self, value: float) -> float:
        start, end = self._pixels
        return round(start + (value - self._low) / self._span * (end - start), 1)


class Canvas:
    def __init__(self, plot: Plot, width: int, height: int) -> None:
        self.plot, self.width, self.height = plot, width, height
        self.left, self.top, self.right, self.bottom = 44, 30, width - 20, height - 46
        every = [*plot.points, *(point for curve in plot.curves.values() for point in curve)]
        self.whiskered = [p for p in plot.points if p.name in ("leash", "weak", "strong")]
        self.whiskered = self.whiskered or plot.points
        heights = [p.y.value for p in every]
        heights += [end for p in self.whiskered for end in (p.y.low, p.y.high) if end is not None]
        widest = max([p.x.value for p in every] + [p.x.high or 0 for p in self.whiskered])
        self.x = Axis(0, widest * 1.03, every[0].x.unit, (self.left, self.right), width // 60)
        low, high = max(0, min(heights) - 0.01), min(1, max(heights) + 0.01)
        self.y = Axis(low, high, "share", (self.bottom, self.top), 8)

    def at(self, point: PlotPoint) -> Pixel:
        return self.x(point.x.value), self.y(point.y.value)

    def path(self, points: Sequence[PlotPoint]) -> str:
        return " ".join("{},{}".format(*self.at(point)) for point in points)

    def labels(self) -> Iterator[Label]:
        """Each in the nearest free place, clear of the main lines if it can be."""
        plot, swept = self.plot, self.plot.curves.get("leash", [])
        lone = [curve[-1] for name, curve in plot.curves.items() if not plot.point(name)]
        wanted = [(point, point.name) for point in (*plot.points, *lone)]
        named = {point for point, _ in wanted}
        wanted += [(point, f"{point.budget:.0%}") for point in swept if point not in named]
        wanted.sort(key=lambda want: want[0].style == "other")
        dots = [self.at(point) for point, _ in wanted]
        taken = [Box(x, y, 6, 6) for x, y in dots]
        lottery = [point for point in plot.points if point.name in ("weak", "strong")]
        lines = [box for line in (*plot.curves.values(), lottery) for box in self._along(line)]
        # A phone has no room for a crowd's names, and the tables have them all.
        if self.width < _PHONE_PX and sum(point.style == "other" for point in named) > 3:
            wanted = [want for want in wanted if want[0].style != "other"]
        for point, text in wanted:
            neighbours = sum(math.dist(dot, self.at(point)) < _CROWDED_PX for dot in dots) - 1
            # Grey dots look alike, so in a crowd only a line says whose a name is.
            reaches = (26, 42, 60, 80) if neighbours and point.style == "other" else (9, 24, 42)
            free = [
                label
                for reach in (reaches if point in named else (7,))
                for label in self._around(point, text, reach)
                if not any(map(label.box.overlaps, taken))
            ]
            if free:
                best = min(free, key=lambda f: (self._misleads(f), any(map(f.box.overlaps, lines))))
                taken.append(best.box)
                yield best

    def _misleads(self, label: Label) -> bool:
        """Whether it could be taken for the name of another dot of the same colour."""
        own = label.point
        rivals = (self.at(p) for p in self.plot.points if p.style == own.style and p != own)
        return any(math.dist(dot, label.box.nearest(*dot)) < _LINE_PX for dot in rivals)

    def _along(self, points: Sequence[PlotPoint]) -> Iterator[Box]:
        for (x0, y0), (x1, y1) in pairwise(map(self.at, points)):
            pieces = math.ceil(math.dist((x0, y0), (x1, y1)) / 10)
            for n in range(pieces):
                yield Box(x0 + (x1 - x0) * n / pieces, y0 + (y1 - y0) * n / pieces, 0, 0)

    def _around(self, point: PlotPoint, text: str, reach: int) -> Iterator[Label]:
        letter = _BOLD_LETTER_PX if text == point.name and point.style != "other" else _LETTER_PX
        (x, y), width, height = self.at(point), len(text) * letter / 2 + 2, _LINE_PX / 2
        for right, down in _DIRECTIONS:
            gap = reach / math.hypot(right, down)
            box = Box(x + right * (gap + width), y + down * (gap + height), width, height)
            across = self.left + width < box.x < self.width - width
            if across and self.top - 3 < box.y < self.bottom - height:
                yield Label(point, text, box, leader=reach > 12)


def _tick(value: float, step: float, unit: Unit) -> str:
    if unit == "share":
        return f"{value * 100:g}%"
    number = f"{value:,.{max(0, -math.floor(math.log10(step)))}f}" if value else "0"
    return f"${number}" if unit == "usd" else f"{number} s"
