"""Child processes that are ended with their episode, even if leash itself is killed."""

import asyncio
import os
import signal
import sys
import tempfile
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from leash.errors import EnvironmentBroken

TAIL_BYTES = 64_000

_SUPERVISOR = Path(__file__).with_name("supervisor.py")


class Program:
    """A running command, with its exit status and its output."""

    def __init__(self, supervisor: asyncio.subprocess.Process, log: IO[bytes]) -> None:
        self._supervisor, self._log = supervisor, log
        self.status = asyncio.ensure_future(self._status())
        """A future for the command's exit status. Processes that it started may still run."""

    @property
    def crashed(self) -> bool:
        """Whether a fault or a lack of memory ended it. A shell adds 128 to the signal's number."""
        faults = (signal.SIGABRT, signal.SIGBUS, signal.SIGKILL, signal.SIGSEGV)
        return self.status.done() and any(self.status.result() in (-n, 128 + n) for n in faults)

    def output(self) -> str:
        """The end of what it has printed."""
        return tail(self._log)

    def last_line(self) -> str:
        """The last line that it printed, for an error message."""
        return self.output().strip().rpartition("\n")[2] or "it printed nothing"

    async def _status(self) -> int | None:
        assert self._supervisor.stdout
        line = await self._supervisor.stdout.readline()
        return int(line) if line else None


def tail(log: IO[bytes]) -> str:
    """The end of a log, at most `TAIL_BYTES` long."""
    start = max(os.fstat(log.fileno()).st_size - TAIL_BYTES, 0)
    text = os.pread(log.fileno(), TAIL_BYTES, start).decode(errors="replace")
    # The partial first line is dropped, since part of an API key would no longer be recognised and
    # hidden.
    return "[cut] " + text.partition("\n")[2] if start else text


@dataclass(frozen=True)
class CommandContext:
    """The working folder and environment variables with which a task's commands run."""

    folder: Path
    variables: Mapping[str, str] = field(repr=False)
    remove_after: Path | None = None
    """A folder to remove after the program, which also happens when leash is killed."""

    @asynccontextmanager
    async def running(self, command: str | Sequence[str]) -> AsyncIterator[Program]:
        """Run a command until the block ends.

        A string is run by the shell, so it must come from the user and never from a model.
        """
        words = ["/bin/sh", "-c", command] if isinstance(command, str) else command
        with tempfile.TemporaryFile() as log:
            try:
                supervisor = await asyncio.create_subprocess_exec(
                    *(sys.executable, "-P", _SUPERVISOR, self.remove_after or "", *words),
                    stdin=asyncio.subprocess.PIPE,
                    stdout=asyncio.subprocess.PIPE,
                    stderr=log,
                    cwd=self.folder,
                    env=self.variables,
                    # Ctrl-C is left to leash: a program that quit first would look like a crash.
                    start_new_session=True,
                )
            except OSError as error:
                raise EnvironmentBroken(
                    f"Cannot run a command in {self.folder}: {error}"
                ) from error
            program = Program(supervisor, log)
            try:
                yield program
            finally:
                assert supervisor.stdin
                supervisor.stdin.close()
                program.status.cancel()
                await supervisor.wait()
