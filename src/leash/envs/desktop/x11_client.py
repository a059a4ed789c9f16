"""The client of the worker process that holds the connection to an X display.

X libraries block, read their credentials from the environment, and may exit when the server goes
away. In a process of their own, none of that affects other episodes.
"""

import asyncio
import json
import sys
import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Any

from leash._util.programs import tail
from leash.actions import Action
from leash.envs.settings import EnvironmentSettings
from leash.envs.stepping import extra_time_s
from leash.errors import BadAction, EnvironmentBroken, needs_extra

MAX_REPLY_BYTES = 400_000_000
CLOSE_TIMEOUT_S = 2
MIN_TIMEOUT_S = 30
"""The least time allowed for a request, since one action may wait twice for a busy program."""


class X11Client:
    """A handle on one `X11Worker` process, which it starts and sends requests to."""

    def __init__(self, process: asyncio.subprocess.Process, log: IO[bytes], timeout_s: float):
        self._process, self._log, self._timeout_s = process, log, timeout_s

    @classmethod
    @asynccontextmanager
    async def open(
        cls, variables: Mapping[str, str], settings: EnvironmentSettings
    ) -> AsyncIterator["X11Client"]:
        with needs_extra("desktop"):
            if not find_spec("Xlib"):
                raise ModuleNotFoundError(name="python-xlib")
        with tempfile.TemporaryFile() as log:
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "leash.envs.desktop.x11_worker"),
                "shared" if settings.display else "private",
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=log,
                # Python finds the user's packages by the real home.
                env={**variables, "HOME": str(Path.home())},
                limit=MAX_REPLY_BYTES,
                start_new_session=True,
            )
            try:
                yield cls(process, log, max(settings.timeout_s, MIN_TIMEOUT_S))
            finally:
                assert process.stdin
                process.stdin.close()
                try:
                    await asyncio.wait_for(process.communicate(), CLOSE_TIMEOUT_S)
                except TimeoutError:
                    with suppress(ProcessLookupError):
                        process.kill()
                    await process.wait()

    async def act(self, action: Action) -> None:
        reply = await self.ask("act", action.model_dump(), extra_time_s(action))
        if "refusal" in reply:
            raise BadAction(reply["refusal"])

    async def ask(self, request: str, argument: Any = None, extra_s: float = 0) -> dict[str, Any]:
        assert self._process.stdin and self._process.stdout
        try:
            async with asyncio.timeout(self._timeout_s + extra_s):
                self._process.stdin.write(json.dumps([request, argument]).encode() + b"\n")
                line = await self._process.stdout.readline()
        except TimeoutError as error:
            raise EnvironmentBroken("The X server stopped answering.") from error
        if not line.endswith(b"\n"):
            cause = tail(self._log).strip().rpartition("\n")[2]
            raise EnvironmentBroken(f"The X display is lost or out of reach: {cause}")
        reply: dict[str, Any] = json.loads(line)
        return reply
