"""Which settings may change between the sittings of one run: those that alter no episode."""

from collections.abc import Iterable, Iterator
from typing import Any

from leash.runs.episode_log import EpisodeLog

_FREE_SECTIONS = {
    "budget",
    "budget_usd",
    "caps",
    "prices",
    "policy",
    "tasks",
    "reference",
    "cluster",
    "serve",
}
"""The policy, the tasks and the prompts are compared by content, when they are played."""
_FREE_KEYS = {
    "api_key_env",
    "base_url",
    "cache_mb",
    "chromium",
    "cuda_graphs",
    "device",
    "display",
    "login",
    "prompt_file",
    "retries",
    "sandbox",
    "states_dir",
    "threads",
    "timeout_s",
}
_ROLES = {"weak": {"weak", "shadow"}, "strong": {"strong", "discarded", "manager"}}


def conflicts(old: dict[str, Any], new: dict[str, Any], records: Iterable[EpisodeLog]) -> list[str]:
    """The changes that would mix unlike episodes. A mistyped model, never used, may be mended."""
    changes = {
        section: found
        for section in old.keys() - _FREE_SECTIONS
        if new.get(section) is not None
        and (found := list(differences(old[section], new[section], section)))
    }
    for record in records if changes else ():
        roles = {bill.role for bill in record.bills}
        used = [name for name in sorted(changes) if name not in _ROLES or _ROLES[name] & roles]
        if record.ended and used:
            return [change for name in used for change in changes[name]]
    return []


def differences(old: Any, new: Any, key: str = "") -> Iterator[str]:
    # A key that only the new side has was added by a later release, and is no change.
    if isinstance(old, dict) and isinstance(new, dict):
        for name in sorted(old.keys() - _FREE_KEYS):
            yield from differences(old[name], new.get(name), f"{key}.{name}".lstrip("."))
    elif old != new:
        yield f"{key} was {old!r:.60} and is now {new!r:.60}"
