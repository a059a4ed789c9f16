"""Text from outside, made fit for a log, a request or a terminal."""

import json
import re
from typing import Any

from pydantic_core import from_json

_HALF = re.compile("[\ud800-\udfff]")
# Every escape is matched, so that an escaped backslash cannot pass for the start of one.
_ESCAPE = re.compile(r"\\(?:ud[89ab]\w\w\\ud[c-f]\w\w|(?P<half>ud[89a-f]\w\w)|.)", re.IGNORECASE)
_REPLACEMENT = "\N{REPLACEMENT CHARACTER}"

quote = json.JSONEncoder(ensure_ascii=False).encode


def replace_surrogates(text: str) -> str:
    """With U+FFFD for each half of a surrogate pair, which JSON can spell but UTF-8 cannot."""
    return _HALF.sub(_REPLACEMENT, text)


def paired(text: str) -> str:
    """Python leaves the two escapes of one emoji apart, where JSON joins them."""
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")


def printable(text: str) -> str:
    """One line, with a space for anything that could steer a terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def read_json(content: bytes) -> Any:
    """A server's answer, mended: one that holds part of a character is still an answer."""
    try:
        return from_json(content)
    except ValueError:
        text = content.decode(errors="replace")
        return from_json(_ESCAPE.sub(lambda e: _REPLACEMENT if e["half"] else e[0], text))
