from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from leash._util import key_names
from leash.errors import BadAction

SPELLINGS = {
    "ArrowUp": ["arrowup", "up", "Up", "ARROW_UP", "up arrow", "↑", "KP_Up"],
    "PageUp": ["pageup", "Page_Up", "pgup", "Prior", "page up", "PAGE-UP"],
    "Enter": ["Return", "enter", "KP_Enter", "NumpadEnter", "\n", "Key.enter", "enter key"],
    "Control": ["ctrl", "CTRL", "ctrlleft", "Control_L", "ctrl_r", "right ctrl", "ControlRight"],
    "Meta": ["cmd", "super", "Super_L", "super_r", "win", "winleft", "⌘"],
    "Space": [" ", "space", "Spacebar"],
    "F11": ["f11", "F11"],
    "5": ["5", "num5", "Digit5", "KP_5"],
    "+": ["+", "plus", "add"],
    "-": ["-", "minus"],
    "_": ["_", "underscore"],
    "é": ["é"],
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_every_spelling_of_a_key_has_one_name(name):
    assert {key_names.canonical(spelling) for spelling in SPELLINGS[name]} == {name}


@pytest.mark.parametrize("key", ["notakey", "", "ctrl+", "f25", "\x00"])
def test_an_unknown_key_is_a_bad_action(key):
    with pytest.raises(BadAction, match="no key"):
        key_names.chord([key])


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (["CTRL", "S"], ("Control", "s")),
        (["ctrl+shift+T"], ("Control", "Shift", "t")),
        (["ctrl++"], ("Control", "+")),
        (["ctrl + -"], ("Control", "-")),
        (["ctrl -"], ("Control", "-")),
        (["ctrl--"], ("Control", "-")),
        (["ctrl ."], ("Control", ".")),
        (["ctrl-r"], ("Control", "r")),
        (["ctrl l"], ("Control", "l")),
        (["alt left"], ("Alt", "ArrowLeft")),
        (["ctrl page down"], ("Control", "PageDown")),
        (["ctrl shift left"], ("Control", "Shift", "ArrowLeft")),
        (["A"], ("A",)),
    ],
)
def test_a_chord_may_be_one_string_or_several(written, meant):
    assert key_names.chord(written) == meant


def test_canonical_names_are_their_own_spelling():
    assert all(key_names.canonical(name) == name for name in key_names._SPELLINGS)


@given(st.text(max_size=12))
def test_any_text_is_a_chord_of_canonical_names_or_a_bad_action(text):
    with suppress(BadAction):
        assert all(
            len(name) == 1 or name in key_names._SPELLINGS for name in key_names.chord([text])
        )
