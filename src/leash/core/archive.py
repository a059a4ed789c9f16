"""The container of banks and policies: an NPZ of named arrays, with a JSON header among them.

Readers ignore names they do not know, so additions need no new version. The version rises only
when an older reader would get a wrong result.
"""

import json
import tokenize
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from os import PathLike
from pathlib import Path
from types import UnionType
from typing import Any, TypeAlias, get_args, get_origin

import numpy as np

from leash.core.inputs import Floats
from leash.errors import LeashError
from leash.files import atomic_writer

VERSION = 1
OMIT_IF_NONE = {"omit_if_none": True}
"""Metadata for a field that files may lack. Saving such a file again then gives the same bytes,
by which a run knows its policy."""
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


def write(path: FilePath, kind: str, header: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
    text = json.dumps({"format": f"leash {kind}", "version": VERSION, **header}, allow_nan=False)
    with atomic_writer(Path(path).expanduser()) as file:
        np.savez(file, header=np.frombuffer(text.encode(), np.uint8), **arrays)


@contextmanager
def read(path: FilePath, kind: str) -> Iterator[tuple[dict[str, Any], Mapping[str, Any]]]:
    """Yield header and arrays. Whatever the block finds missing is reported as damage."""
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


def flatten(value: Any, arrays: dict[str, Any], name: str = "") -> Any:
    """Nested dataclasses as JSON. Each array moves into `arrays` and leaves its name behind."""
    if is_dataclass(value):
        value = {
            field.name: item
            for field in fields(value)
            if (item := getattr(value, field.name)) is not None or field.metadata != OMIT_IF_NONE
        }
    if isinstance(value, dict):
        return {key: flatten(item, arrays, f"{name}/{key}") for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [flatten(item, arrays, f"{name}/{index}") for index, item in enumerate(value)]
    if isinstance(value, np.ndarray):
        arrays[name.lstrip("/")] = value
        return name.lstrip("/")
    return sorted(value) if isinstance(value, frozenset) else value


def builder(kind: Any) -> Callable[[Any, Mapping[str, Any]], Any]:
    """What undoes `flatten`, led by the annotations of `kind`. A field not stored has its default.

    Annotations are read once and not for each value, since a policy holds thousands.
    """
    if isinstance(kind, type) and is_dataclass(kind):
        parts = {field.name: builder(field.type) for field in fields(kind)}
        return lambda stored, arrays: kind(
            **{name: part(stored[name], arrays) for name, part in parts.items() if name in stored}
        )
    container, inner = get_origin(kind), get_args(kind)
    if container not in (UnionType, dict, list, tuple, frozenset):
        return (lambda name, arrays: arrays[name]) if kind == Floats else lambda n, _: kind(n)
    build = builder(inner[1] if container is dict else inner[0])
    if container is UnionType:
        return lambda stored, arrays: None if stored is None else build(stored, arrays)
    if container is dict:
        return lambda stored, arrays: {key: build(item, arrays) for key, item in stored.items()}
    return lambda stored, arrays: container(build(item, arrays) for item in stored)
