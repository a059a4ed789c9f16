"""The defaults stored with a run, which it keeps when a later release changes them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from leash._util.settings import Settings
from leash.runs.folder import Run

SettingsT = TypeVar("SettingsT", bound=Settings)

_CHANGED_DEFAULTS = {"constrained"}
"""The keys whose default differs between releases."""


def with_stored_defaults(config: SettingsT, out: Path) -> SettingsT:
    """The config, with the run's stored value for each changed default that it leaves unset."""
    return _with_stored(config, Run(out).config) if (out / "run.json").exists() else config


def _with_stored(section: SettingsT, stored: Mapping[str, Any]) -> SettingsT:
    kept = {}
    for name, value in section:
        old = stored.get(name, value)
        if isinstance(value, Settings) and isinstance(old, dict):
            kept[name] = _with_stored(value, old)
        elif name in _CHANGED_DEFAULTS and name not in section.model_fields_set:
            kept[name] = old
    changed = {name: value for name, value in kept.items() if value != getattr(section, name)}
    return section.model_copy(update=changed) if changed else section
