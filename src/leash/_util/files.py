"""Helpers for writing files atomically, so that a crash or full disk never leaves half a file."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from leash.errors import LeashError

PRIVATE_FOLDER = 0o700
PRIVATE_FILE = 0o600


def make_private_folders(path: Path) -> None:
    """Make `path` and its missing parents for this user alone. Existing ones keep their mode."""
    if not path.parent.exists():
        make_private_folders(path.parent)
    path.mkdir(PRIVATE_FOLDER, exist_ok=True)


def private_opener(path: str, flags: int) -> int:
    """An `opener` for `open`. A file that it creates is for this user alone."""
    return os.open(path, flags, PRIVATE_FILE)


@contextmanager
def atomic_writer(path: Path, *, sync: bool = True, private: bool = False) -> Iterator[BinaryIO]:
    """Open a temporary file that replaces `path` if the block ends without an error.

    Without `sync` the file survives a killed process but perhaps not a power cut. With `private`
    the file, and any folder made for it, is for this user alone.
    """
    temporary = path.parent / f".{uuid.uuid4().hex}.tmp"
    try:
        if private:
            make_private_folders(path.parent)
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with open(temporary, "wb", opener=private_opener if private else None) as file:
                yield file
                if sync:
                    file.flush()
                    os.fsync(file.fileno())
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise LeashError(f"Cannot write {path}: {error.strerror}.") from error


def write_atomically(
    path: Path, content: bytes | str, *, sync: bool = True, private: bool = False
) -> None:
    with atomic_writer(path, sync=sync, private=private) as file:
        file.write(content.encode() if isinstance(content, str) else content)
