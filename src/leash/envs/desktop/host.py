"""The desktop host, which gives each episode a private display, or else the user's own."""

import asyncio
import base64
import os
import re
import shutil
import socket
import struct
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from leash._util.files import write_atomically
from leash._util.programs import CommandContext, Program
from leash.actions import Action, Finish, Select, Type, Wait
from leash.envs.desktop.x11_client import X11Client
from leash.envs.secrets import Secrets
from leash.envs.settings import EnvironmentSettings
from leash.envs.stepping import run_actions
from leash.errors import BadAction, EnvironmentBroken, LeashError
from leash.observation import Observation, Screenshot, Size
from leash.tasks import Task, checks
from leash.tasks.setup import Setup

POLL_S = 0.02
# A private desktop's programs inherit only these, so that a terminal there cannot show API keys.
_INHERITED = ("PATH", "USER", "LOGNAME", "SHELL", "TZ", "LANG", "LD_LIBRARY_PATH", "XDG_DATA_DIRS")


class DesktopHost:
    """The host of desktop tasks, which starts a display and the task's program for each."""

    def __init__(self, settings: EnvironmentSettings, secrets: Secrets) -> None:
        if not (settings.display or shutil.which("Xvfb")):
            raise LeashError("Desktop tasks need Xvfb. Install it, as with `apt install xvfb`.")
        self._settings = settings
        self._secrets = secrets
        self._shared_display_lock = asyncio.Lock()

    @asynccontextmanager
    async def open(self, task: Task) -> AsyncIterator["DesktopEnvironment"]:
        setup, settings = Setup.of(task), self._settings
        async with AsyncExitStack() as stack:
            root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="leash-")))
            (folder := root / "home").mkdir(mode=0o700)
            inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
            added = checks.task_variables(task, setup)
            if settings.display:
                await stack.enter_async_context(self._shared_display_lock)
                inherited = {k: v for k, v in os.environ.items() if not _is_key(k, settings)}
                added["DISPLAY"] = settings.display
            else:
                server = CommandContext(root, inherited, remove_after=root)
                added |= await stack.enter_async_context(_private_display(server, settings))
                added |= {"HOME": str(folder), "LANG": inherited.get("LANG", "C.UTF-8")}
            # The user's own commands get everything, since the agent never sees them.
            commands = CommandContext(folder, {**os.environ, **added})
            x11 = await stack.enter_async_context(X11Client.open(commands.variables, settings))
            await stack.enter_async_context(checks.prepared(setup, commands))
            windows = (await x11.ask("windows"))["count"]
            restricted = CommandContext(folder, inherited | added, remove_after=root)
            program = await stack.enter_async_context(restricted.running(setup.command))
            await self._await_window(x11, program, windows)
            yield DesktopEnvironment(task, setup, commands, x11, program, settings, self._secrets)

    async def aclose(self) -> None:
        """Nothing is shared between episodes."""

    async def _await_window(self, x11: X11Client, program: Program, before: int) -> None:
        deadline = asyncio.get_running_loop().time() + self._settings.timeout_s
        while (await x11.ask("windows"))["count"] <= before:
            if program.status.done() and program.status.result() != 0:
                raise EnvironmentBroken(f"The task's command failed: {program.last_line()}")
            # On the user's own desktop the program may have been open all along.
            if program.status.done() and self._settings.display:
                return
            if asyncio.get_running_loop().time() > deadline:
                raise EnvironmentBroken(
                    f"The task's command opened no window in {self._settings.timeout_s:g} "
                    f"seconds: {program.last_line()}"
                )
            await asyncio.sleep(POLL_S)


@dataclass
class DesktopEnvironment:
    """One episode with a program on an X11 display."""

    task: Task
    setup: Setup
    commands: CommandContext
    x11: X11Client
    program: Program
    settings: EnvironmentSettings
    secrets: Secrets

    def __post_init__(self) -> None:
        self._screen: Size = self.settings.screen
        self._answer = ""

    async def reset(self) -> Observation:
        seen = await self.step([])
        with self.secrets.scrubbing_errors():
            await checks.require_undone(self.setup, self._outcome(), self.commands)
        return seen

    async def step(self, actions: Sequence[Action]) -> Observation:
        with self.secrets.scrubbing_errors():
            executed, error = await run_actions(actions, self._screen, self._act)
            view = await self.x11.ask("observe")
            if self.program.crashed:
                raise EnvironmentBroken(f"The task's program crashed: {self.program.last_line()}")
        screenshot = Screenshot(base64.b64decode(view["png"]))
        self._screen = screenshot.size
        return Observation(
            instruction=self.secrets.scrub(self.task.instruction),
            screen=self._screen,
            screenshot=screenshot,
            signature=view["signature"],
            error=error and self.secrets.scrub(error),
            executed=executed,
        )

    async def score(self) -> float | None:
        with self.secrets.scrubbing_errors():
            # A failed check would mean nothing with the display lost, or a file not yet saved.
            await self.x11.ask("settle")
            return await checks.score(self.setup, self._outcome(), self.commands)

    def _outcome(self) -> checks.Outcome:
        return checks.Outcome(task=self.task, folder=self.commands.folder, answer=self._answer)

    async def _act(self, action: Action) -> None:
        by_name = getattr(action, "element", None) and getattr(action, "x", None) is None
        if by_name or isinstance(action, Select):
            raise BadAction("A desktop has no named elements. Click a point of the screenshot.")
        match action:
            case Finish():
                self._answer = action.answer
            case Wait():
                await asyncio.sleep(action.seconds)
            case Type():
                text = self.secrets.reveal(action.text)
                if text != action.text and not self.settings.secrets_on_desktop:
                    raise BadAction("Secrets are typed only on the task's own web sites.")
                await self.x11.act(Type(text=text))
            case _:
                await self.x11.act(action)


def _is_key(name: str, settings: EnvironmentSettings) -> bool:
    return name in (*settings.secrets, *settings.key_variables) or name.endswith(("_KEY", "_TOKEN"))


@asynccontextmanager
async def _private_display(
    commands: CommandContext, settings: EnvironmentSettings
) -> AsyncIterator[dict[str, str]]:
    """Start Xvfb, and yield the variables that connect to it.

    No other user can connect, because that takes its cookie.
    """
    authority = commands.folder / "Xauthority"
    cookie = os.urandom(16)
    authority.write_bytes(_authority_entry("", cookie))
    width, height = settings.screen
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", f"{width}x{height}x24"]
    command += ["-auth", str(authority), "-nolisten", "tcp", "-noreset", "-s", "0"]
    async with commands.running(command) as server:
        deadline = asyncio.get_running_loop().time() + max(settings.timeout_s, 10)
        while not (number := re.search(r"^(\d+)\n", server.output(), re.MULTILINE)):
            if server.status.done() or asyncio.get_running_loop().time() > deadline:
                raise EnvironmentBroken(f"Xvfb did not start: {server.last_line()}")
            await asyncio.sleep(POLL_S)
        # The server takes the cookie whatever the number, but clients look it up by number.
        write_atomically(authority, _authority_entry(number[1], cookie), sync=False)
        yield {"DISPLAY": f":{number[1]}", "XAUTHORITY": str(authority)}


def _authority_entry(display: str, cookie: bytes) -> bytes:
    """One Xauthority entry: the address family of local sockets, then four counted strings."""
    fields = (socket.gethostname().encode(), display.encode(), b"MIT-MAGIC-COOKIE-1", cookie)
    return struct.pack(">H", 256) + b"".join(struct.pack(">H", len(f)) + f for f in fields)
