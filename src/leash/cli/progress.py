"""How far a run has got."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from leash.cli.console import notes
from leash.runner import runner

LOG_EVERY_S = 10


@contextmanager
def progress(*, bars: bool = True) -> Iterator[runner.Progress]:
    """A bar for each strategy on a terminal, and a line every so often in a log."""
    if not (bars and notes.is_terminal):
        yield _Lines()
        return
    columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    with Progress("{task.description}", *columns, console=notes) as display:
        row = cache(lambda name, total: display.add_task(name, total=total))
        yield lambda name, over, total: display.update(row(name, total), completed=over)


class _Lines:
    printed_at = 0.0

    def __call__(self, strategy: str, over: int, total: int) -> None:
        if over in (0, total) or time.monotonic() > self.printed_at + LOG_EVERY_S:
            notes.print(f"{strategy}: {over}/{total}")
            self.printed_at = time.monotonic()
