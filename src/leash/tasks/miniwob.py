"""The list of MiniWoB++ tasks, one for each family and seed."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from leash.errors import LeashError, needs_extra, suggestion
from leash.tasks import Task

DEFAULT_FAMILIES = (
    "choose-list",
    "click-button",
    "click-button-sequence",
    "click-checkboxes",
    "click-checkboxes-transfer",
    "click-collapsible",
    "click-dialog",
    "click-dialog-2",
    "click-link",
    "click-option",
    "click-tab",
    "click-tab-2",
    "click-test",
    "click-test-2",
    "click-widget",
    "enter-password",
    "enter-text",
    "enter-text-dynamic",
    "focus-text",
    "focus-text-2",
    "login-user",
    "navigate-tree",
)


def miniwob_tasks(families: Sequence[str], seeds: Sequence[int]) -> list[Task]:
    families = families or DEFAULT_FAMILIES
    known = {page.stem for page in _pages().glob("*.html")}
    if unknown := next((family for family in families if family not in known), None):
        raise LeashError(f"MiniWoB++ has no family {unknown!r}. {suggestion(unknown, known)}")
    return [
        Task(
            id=f"{family}-seed{seed}",
            family=family,
            repeatable=True,
            setup={"suite": "miniwob", "seed": seed},
        )
        for seed in dict.fromkeys(seeds)
        for family in dict.fromkeys(families)
    ]


def page_of(family: str) -> Path:
    return _pages() / f"{family}.html"


def _pages() -> Path:
    # The package is located but not imported, because importing it loads Selenium and Gymnasium.
    with needs_extra("miniwob"):
        package = find_spec("miniwob")
        if not (package and package.origin):
            raise ModuleNotFoundError(name="miniwob")
    return Path(package.origin).parent / "html" / "miniwob"
