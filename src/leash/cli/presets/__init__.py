"""Commented configs to start from."""

from importlib.resources import files
from pathlib import Path

from leash._util.files import write_atomically
from leash.errors import LeashError, suggestion

NAMES = ("laptop", "web", "paper")


def write(name: str, path: Path) -> None:
    if name.lower() not in NAMES:
        raise LeashError(f"There is no preset {name!r}. {suggestion(name, NAMES)}")
    if path.exists() or path.is_symlink():
        raise LeashError(f"{path} exists and was left alone. Remove it, or give another --config.")
    write_atomically(path, (files(__name__) / f"{name.lower()}.toml").read_bytes())
