import ast
import shutil
import signal
import string
import subprocess
import threading
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from leash import actions as a
from leash.tasks.osworld.kit.source import Unsupported, commands, literal
from tests.tasks.osworld.machine import MachineServer, connect, desktop_env, xvfb

LOOKALIKES = ["pyautogui.press('<')", 'pyautogui.typewrite("<")', "'", '"', "\\", "\n", "{x}"]
TEXT = st.lists(st.sampled_from(LOOKALIKES) | st.text(max_size=8), max_size=6).map("".join)


@pytest.fixture(scope="module")
def machine(osworld, tmp_path_factory):
    if not shutil.which("Xvfb"):
        pytest.skip("Xvfb is not installed")
    with xvfb() as display, MachineServer(display) as server:
        desktop = connect(server, tmp_path_factory.mktemp("cache"))

        def do(*actions):
            for command in (c for action in actions for c in commands(action.model_dump())):
                desktop.step(command, pause=0)

        server.do = do
        yield server


@given(TEXT)
def test_a_literal_means_exactly_its_text(text):
    assert ast.literal_eval(literal(text)) == text


@given(TEXT)
def test_no_text_is_touched_by_osworlds_own_rewriting(osworld, text):
    desktop_env()
    from desktop_env.desktop_env import _fix_pyautogui_less_than_bug as rewrite

    for command in commands(a.Type(text=text).model_dump()):
        assert rewrite(command) == command
        ast.parse(command)


@pytest.mark.parametrize(
    "action",
    [
        a.Key(keys=("notakey",)),
        a.Click(element="OK"),
        a.Type(text="x", element="City"),
        a.Select(element="Size", option="L"),
        a.Hold(down=True, button="back"),
    ],
)
def test_what_osworld_cannot_do_is_refused_and_not_guessed(action):
    with pytest.raises(Unsupported):
        commands(action.model_dump())


def test_a_stalling_editor_receives_exactly_the_typed_text(machine, tmp_path):
    if not (shutil.which("mousepad") and shutil.which("xdotool")):
        pytest.skip("mousepad and xdotool are not installed")
    many = "".join(map(chr, range(0x4E00, 0x4E00 + 40)))
    text = f"if a<b: café 東京 É😀\n{string.punctuation}\t{many} pyautogui.press('<')"
    (file := tmp_path / "note.txt").touch()
    settings = machine.environment | {"HOME": str(tmp_path), "GSETTINGS_BACKEND": "memory"}
    launch = ["mousepad", "--disable-server", file]
    with subprocess.Popen(launch, env=settings, stderr=subprocess.DEVNULL) as editor:
        try:
            find = ["xdotool", "search", "--sync", "--onlyvisible", "--name", "note.txt"]
            subprocess.run(find, env=settings, check=True, capture_output=True, timeout=300)
            machine.do(a.Click(x=200, y=200))
            editor.send_signal(signal.SIGSTOP)
            threading.Timer(3, editor.send_signal, [signal.SIGCONT]).start()
            machine.do(a.Type(text=text), a.Key(keys=("Control", "s")))
            deadline = time.monotonic() + 120
            while not file.stat().st_size and time.monotonic() < deadline:
                time.sleep(0.05)
        finally:
            editor.terminate()
    assert file.read_text(encoding="utf-8").removesuffix("\n") == text


def test_the_pointer_and_the_wheel_do_as_the_actions_say(machine, monkeypatch):
    monkeypatch.setenv("XAUTHORITY", machine.environment["XAUTHORITY"])
    from Xlib import X
    from Xlib.display import Display

    x = Display(machine.display)
    x.screen().root.change_attributes(event_mask=X.ButtonPressMask | X.ButtonReleaseMask)
    x.sync()
    machine.do(
        a.Scroll(x=10, y=20, down=4),
        a.Scroll(down=-1, right=1),
        a.Click(x=30, y=40, button="right", count=2, modifiers=("Shift",)),
        a.Drag(x=50, y=60, to_x=70, to_y=80),
    )
    x.sync()
    heard = [x.next_event() for _ in range(x.pending_events())]
    x.close()

    presses = [e for e in heard if e.type == X.ButtonPress]
    assert [(e.detail, e.root_x, e.root_y, e.state & X.ShiftMask) for e in presses] == [
        *[(5, 10, 20, 0)] * 4,
        (4, 10, 20, 0),
        (7, 10, 20, 0),
        *[(3, 30, 40, X.ShiftMask)] * 2,
        (1, 50, 60, 0),
    ]
    assert (heard[-1].type, heard[-1].root_x, heard[-1].root_y) == (X.ButtonRelease, 70, 80)
