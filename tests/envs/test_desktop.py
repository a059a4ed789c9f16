"""Real programs on a private X display."""

import asyncio
import os
import shlex
import subprocess
import sys
from contextlib import aclosing
from pathlib import Path

import pytest

from leash import envs
from leash._util.programs import CommandContext
from leash.actions import Click, Drag, Finish, Hold, Key, Move, Scroll, Select, Type, Wait
from leash.envs.desktop.host import _private_display
from leash.envs.settings import EnvironmentSettings
from leash.errors import EnvironmentBroken, LeashError
from leash.tasks import Task
from leash.transcript import Transcript, Turn
from tests.envs.rig import descendants, named, needs_desktop, survivors

pytestmark = [needs_desktop, pytest.mark.asyncio(loop_scope="module")]


def task(command, **setup):
    return Task(id="t", instruction="Do it.", setup={"command": command, **setup})


def recorder(log):
    """A command whose window writes down every key and button that it gets."""
    return shlex.join([sys.executable, str(Path(__file__).with_name("event_window.py")), str(log)])


async def test_an_editor_saves_exactly_the_text_that_was_typed(host, tmp_path):
    # More characters than the keyboard has keys to lend.
    written = "if a<b: café 東京\n\tÉÑß Привет 🙂 ~|>\"'" + "".join(map(chr, range(0x3041, 0x3080)))
    saving = task("mousepad", check_command=f"cp note.txt {tmp_path}")
    async with host.open(saving) as desktop:
        assert (await desktop.reset()).screenshot.size == (640, 480)
        assert await desktop.score() == 0
        seen = await desktop.step([Key(keys=("capslock",)), Type(text=written)])
        seen = await desktop.step([Key(keys=("capslock",)), Key(keys=("ctrl+s",))])
        seen = await desktop.step([Key(keys=("ctrl+a",)), Type(text="~/note.txt\n"), Finish()])
        assert (seen.executed, await desktop.score()) == (3, 1)
    assert (tmp_path / "note.txt").read_text() == written


@pytest.mark.parametrize(
    "saving",
    [
        "time.sleep(0.9)",
        "worker = threading.Thread(target=spin, args=[2.5]); worker.start(); worker.join()",
        "window.destroy(); screen.sync(); spin(2.5)",
    ],
)
async def test_a_check_waits_for_a_save_that_the_screen_does_not_show(host, saving):
    program = f"""
import threading, time
from Xlib import X, display
def spin(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end: pass
screen = display.Display()
window = screen.screen().root.create_window(0, 0, 9, 9, 0, 0, event_mask=X.KeyPressMask)
window.map()
while screen.next_event().type != X.KeyPress: pass
{saving}
open("saved", "w").close()
time.sleep(600)
"""
    command = shlex.join([sys.executable, "-c", program])
    async with host.open(task(command, check_command="test -e saved")) as desktop:
        await desktop.reset()
        await desktop.step([Key(keys=("ctrl+s",))])
        assert await desktop.score() == 1


async def test_scrolling_is_a_loop_only_once_it_shows_nothing_new(host):
    turn = Turn("weak", (Scroll(x=300, y=300, down=4),))
    async with host.open(task("mousepad rows.txt", prepare="seq 75 > rows.txt")) as desktop:
        transcript, verdicts = Transcript(await desktop.reset()), []
        while len(verdicts) < 9 and not any(verdicts):
            transcript = transcript.after(turn, await desktop.step(turn.actions))
            verdicts.append(transcript.stuck(3))
    assert verdicts[-1] and len(verdicts) > 4


async def test_every_action_arrives_as_x11_spells_it_or_is_refused(host, tmp_path):
    log = tmp_path / "events"
    refused = {
        Key(keys=("notakey",)): "no key 'notakey'",
        Click(x=640, y=0): "off the screen",
        Click(element="Save"): "no named elements",
        Type(element="Name", text="x"): "no named elements",
        Select(element="Size", option="large"): "no named elements",
    }
    async with host.open(task(recorder(log))) as desktop:
        await desktop.reset()
        for action, reason in refused.items():
            assert reason in (await desktop.step([action])).error
        await desktop.step(
            [
                *(Key(keys=(key,)) for key in ("arrowup", "pageup", "Page_Up")),
                Scroll(x=5, y=6, down=2),
                Scroll(down=-1, right=1),
                Click(x=7, y=8, count=2, modifiers=("ctrl",)),
                Click(button="back"),
                Drag(x=1, y=2, to_x=30, to_y=40),
                Hold(down=True, button="right"),
                Move(x=9, y=9),
                Wait(seconds=0),
                Hold(down=False, button="right"),
            ]
        )
    assert log.read_text().split() == [
        *("+Up", "-Up", "+Page_Up", "-Page_Up", "+Page_Up", "-Page_Up"),
        *("+5@5,6", "-5@5,6", "+5@5,6", "-5@5,6", "+4@5,6", "-4@5,6", "+7@5,6", "-7@5,6"),
        *("+Control_L", "+1@7,8", "-1@7,8", "+1@7,8", "-1@7,8", "-Control_L", "+8@7,8", "-8@7,8"),
        *("+1@1,2", "-1@30,40", "+3@30,40", "-3@9,9"),
    ]


async def test_a_private_desktop_is_shut_to_others_and_holds_no_keys(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_PIN", "plum-otter-77")
    monkeypatch.setenv("DISPLAY", ":4242")
    command = f"env > {tmp_path}/env; {recorder(tmp_path / 'events')}"
    settings = EnvironmentSettings(secrets=("SHOP_PIN",))
    async with aclosing(envs.host(settings)) as host, host.open(task(command)) as desktop:
        assert "own web sites" in (await desktop.step([Type(text="{{SHOP_PIN}}")])).error
        given = dict(line.split("=", 1) for line in (tmp_path / "env").read_text().splitlines())
        connect = [sys.executable, "-c", "import Xlib.display as x; x.Display()"]
        for authority, status in ((given["XAUTHORITY"], 0), (os.devnull, 1)):
            stranger = {"DISPLAY": given["DISPLAY"], "XAUTHORITY": authority}
            assert subprocess.run(connect, env=stranger, capture_output=True).returncode == status
    assert "SHOP_PIN" not in given and given["DISPLAY"] != ":4242"
    assert not Path(given["HOME"]).exists()


async def test_a_secret_in_the_error_of_a_checks_module_is_hidden(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_PIN", "plum-otter-77")
    (tmp_path / "checks.py").write_text("import os; raise ValueError(os.environ['SHOP_PIN'])")
    checked = task(recorder(tmp_path / "events"), check_python="checks:saved", folder=str(tmp_path))
    settings = EnvironmentSettings(secrets=("SHOP_PIN",))
    async with aclosing(envs.host(settings)) as host, host.open(checked) as desktop:
        with pytest.raises(LeashError, match=r"ValueError: \{\{SHOP_PIN\}\}$"):
            await desktop.reset()


async def test_a_named_display_is_driven_and_left_running_with_no_key_down(tmp_path, monkeypatch):
    log = tmp_path / "events"
    async with _private_display(CommandContext(tmp_path, os.environ), EnvironmentSettings()) as own:
        monkeypatch.setenv("XAUTHORITY", own["XAUTHORITY"])
        async with CommandContext(tmp_path, os.environ | own).running(recorder(log)):
            host = envs.host(EnvironmentSettings(display=own["DISPLAY"]))
            ready = f"until [ -e {log} ]; do sleep 0.05; done"
            for action in (Hold(down=True, keys=("shift",)), Key(keys=("tab",))):
                async with host.open(task("true", prepare=ready)) as desktop:
                    await desktop.step([Move(x=5, y=5), action])
            async with asyncio.timeout(60):
                while "-Tab" not in log.read_text():
                    await asyncio.sleep(0.05)
    assert log.read_text().split() == ["+Shift_L", "-Shift_L", "+Tab", "-Tab"]


async def test_a_lost_x_server_or_program_breaks_one_episode_and_leaves_nothing_behind(
    host, tmp_path
):
    before = descendants()
    stubborn = task(f"setsid sh -c 'sleep 600 &'; {recorder(tmp_path / 'events')}")
    with pytest.raises(EnvironmentBroken, match="X display is lost"):
        async with host.open(stubborn) as desktop:
            started = descendants() - before
            by_name = named(started)
            by_name["Xvfb"].terminate()
            await survivors([by_name["Xvfb"]])
            await desktop.step([Click(x=1, y=1)])
    assert "sleep" in by_name and await survivors(started, within_s=0) == []
    async with host.open(task("mousepad")) as desktop:
        assert (await desktop.reset()).screenshot
        editor = named(descendants() - before)["mousepad"]
        editor.kill()
        await survivors([editor])
        with pytest.raises(EnvironmentBroken, match="program crashed"):
            await desktop.step([Wait(seconds=0.5)])


async def test_a_command_that_fails_breaks_the_episode_in_its_own_words(host):
    with pytest.raises(EnvironmentBroken, match="no-such-editor: not found"):
        async with host.open(task("no-such-editor")):
            pass


async def test_a_task_that_passes_before_any_action_is_an_error_unless_declared(host):
    done = {"prepare": "touch saved", "check_command": "test -e saved"}
    with pytest.raises(EnvironmentBroken, match="before any action"):
        async with host.open(task("mousepad", **done)) as desktop:
            await desktop.reset()
    async with host.open(task("mousepad", needs_no_change=True, **done)) as desktop:
        await desktop.reset()
        assert await desktop.score() == 1
