"""The display of a run's progress."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from leash.cli.console import notes
from leash.runner.runner import ProgressCallback

LOG_EVERY_S = 10


@contextmanager
def progress(*, bars: bool = True) -> Iterator[ProgressCallback]:
    """A bar for each strategy on a terminal, and a line every so often in a log."""
    if not (bars and notes.is_terminal):
        yield _ProgressLines()
        return
    columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    with Progress("{task.description}", *columns, console=notes) as display:
        row = cache(lambda name, total: display.add_task(name, total=total))
        yield lambda name, done, total: display.update(row(name, total), completed=done)


class _ProgressLines:
    printed_at = 0.0

    def __call__(self, strategy: str, done: int, total: int) -> None:
        if done in (0, total) or time.monotonic() > self.printed_at + LOG_EVERY_S:
            notes.print(f"{strategy}: {done}/{total}")
            self.printed_at = time.monotonic()
