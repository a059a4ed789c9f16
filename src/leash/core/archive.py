"""The file format of banks and policies: an NPZ of named arrays, one of them a JSON header.

Readers ignore names they do not know, so additions need no new version. The version rises only
when an older reader would get a wrong result.
"""

import hashlib
import io
import json
import tokenize
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from leash._util.files import atomic_writer
from leash.errors import LeashError

VERSION = 2
"""Version 2 added stalls, which a reader of 1 would leave out of a budget, and stamp variants."""
FilePath: TypeAlias = str | PathLike[str]
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    tokenize.TokenError,
    SyntaxError,
    EOFError,
    LookupError,
    RuntimeError,
    TypeError,
    ValueError,
)
"""What reading a damaged file can raise, from the ZIP container down to a missing key."""


def write(path: FilePath, kind: str, header: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
    """Write a "bank" or a "policy" atomically."""
    entries = {"header": _encode_header(kind, VERSION, header), **arrays}
    with atomic_writer(Path(path).expanduser()) as file:
        np.savez(file, **entries)


def digest(kind: str, header: Mapping[str, Any], arrays: Mapping[str, Any]) -> str:
    """A hash of a file's content. It always names version 1, so a new version changes no hash."""
    entries, content = {"header": _encode_header(kind, 1, header), **arrays}, io.BytesIO()
    for name in sorted(entries):
        np.save(content, entries[name])
    return hashlib.sha256(content.getvalue()).hexdigest()[:16]


def _encode_header(kind: str, version: int, header: Mapping[str, Any]) -> np.ndarray:
    text = json.dumps({"format": f"leash {kind}", "version": version, **header}, allow_nan=False)
    return np.frombuffer(text.encode(), np.uint8)


@contextmanager
def read(path: FilePath, kind: str) -> Iterator[tuple[dict[str, Any], Mapping[str, Any]]]:
    """Yield the header and the arrays. A key missing in the `with` block is reported as damage."""
    try:
        with Path(path).expanduser().open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            header = json.loads(arrays["header"].tobytes())
            if header["format"] != f"leash {kind}":
                raise LeashError(f"{path} is a {header['format']}, where a {kind} is needed.")
            if header["version"] > VERSION:
                raise LeashError(
                    f"{path} comes from a newer leash (format version {header['version']}; "
                    f"this one reads {VERSION}). Upgrade leash-cua."
                )
            yield header, arrays
    except OSError as error:
        raise LeashError(f"Cannot read the {kind} {path}: {error.strerror}.") from error
    except _DAMAGE as error:
        raise LeashError(
            f"{path} is cut short, damaged or not a leash {kind}. Copy or make it again."
        ) from error
