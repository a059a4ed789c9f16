"""The dialects: for each family of models, its prompt, its reply parser and its action renderer."""

import re
from dataclasses import replace
from pathlib import Path

from leash.dialects.code_blocks import EVOCUA_S1, NEMOTRON
from leash.dialects.dom import Dom
from leash.dialects.qwen import EVOCUA, QWEN3_5, QWEN3_VL
from leash.dialects.uitars import UI_TARS
from leash.dialects.vision import VisionDialect
from leash.errors import LeashError, suggestion
from leash.protocols import Dialect

_ALL: tuple[Dialect, ...] = (Dom(), QWEN3_VL, QWEN3_5, EVOCUA, EVOCUA_S1, NEMOTRON, UI_TARS)
_DIALECTS = {dialect.name: dialect for dialect in _ALL}

# The patterns are narrow on purpose: UI-TARS 1.0 and Qwen2.5-VL use other coordinates, and Qwen3-8B
# has no vision.
_MODEL_NAMES = {
    "dom": r"smollm",
    "qwen3-vl": r"qwen-?3[-_]?vl",
    "qwen3.5": r"qwen-?3[._][568](?![\db])",
    "evocua": r"evocua[-_:](?:8|32)b",
    "nemotron": r"nemotron[-_]3[-_]nano[-_]omni",
    "ui-tars": r"ui[-_]?tars[-_]1[._]5",
}


def get(name: str) -> Dialect:
    if name not in _DIALECTS:
        raise LeashError(f"There is no dialect {name!r}. {suggestion(name, _DIALECTS)}")
    return _DIALECTS[name]


def choose(name: str | None, model: str, prompt_file: Path | None = None) -> Dialect:
    """The named dialect or, without a name, the one that the model's name implies.

    The text of `prompt_file` takes the place of the dialect's own instructions.
    """
    dialect = get(name or _dialect_name_for(model))
    if prompt_file is None:
        return dialect
    if not isinstance(dialect, VisionDialect):
        raise LeashError(f"The {dialect.name} dialect takes no `prompt_file`. Remove the setting.")
    return replace(dialect, instructions=_read_prompt(prompt_file))


def _dialect_name_for(model: str) -> str:
    model_name = Path(model).name.lower()
    match [name for name, pattern in _MODEL_NAMES.items() if re.search(pattern, model_name)]:
        case [only]:
            return only
    raise LeashError(
        f"The name {model!r} does not say which dialect the model speaks, so set `dialect`. "
        f"{suggestion('', _DIALECTS)}"
    )


def _read_prompt(path: Path) -> str:
    if path.suffix == ".py":
        raise LeashError(
            f"{path} is a program, which leash will not run. Save the prompt itself as text."
        )
    try:
        text = path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise LeashError(f"Cannot read `prompt_file` {path} as UTF-8 text: {error}") from error
    if not text.strip():
        raise LeashError(f"`prompt_file` {path} is empty. Put the model's system prompt in it.")
    return text
