"""Conversion between dataclasses and JSON, under keys that do not follow their field names."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from types import UnionType
from typing import Any, NamedTuple, get_args, get_origin

import numpy as np

from leash.core.inputs import Floats


class StoredKey(NamedTuple):
    """A key of a stored object. A plain string stands for `StoredKey(string, string)`."""

    stored: str
    field: str
    added_later: bool = False
    """Whether older files lack the key. It then loads as None, and None is not written, so that an
    older file keeps its fingerprint."""


class Schema:
    """The stored keys of each dataclass, in the order that they are written."""

    def __init__(self, keys: Mapping[type, Sequence[str | StoredKey]]) -> None:
        self._keys = {
            kind: [StoredKey(key, key) if isinstance(key, str) else key for key in listed]
            for kind, listed in keys.items()
        }
        for kind, listed in self._keys.items():
            if mismatched := {field.name for field in fields(kind)} ^ {key.field for key in listed}:
                raise TypeError(
                    f"{kind.__name__} and its stored keys differ in {sorted(mismatched)}."
                )

    def dump(self, value: Any, arrays: dict[str, Any], name: str = "") -> Any:
        """The value as JSON. Each array is put in `arrays`, and the JSON holds its name."""
        if keys := self._keys.get(type(value)):
            value = {
                key.stored: item
                for key in keys
                if (item := getattr(value, key.field)) is not None or not key.added_later
            }
        if isinstance(value, dict):
            return {key: self.dump(item, arrays, f"{name}/{key}") for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.dump(item, arrays, f"{name}/{index}") for index, item in enumerate(value)]
        if isinstance(value, np.ndarray):
            arrays[name.lstrip("/")] = value
            return name.lstrip("/")
        return sorted(value) if isinstance(value, frozenset) else value

    def loader(self, kind: Any) -> Callable[[Any, Mapping[str, Any]], Any]:
        """The function that undoes `dump`. It raises `KeyError` for a missing key.

        Annotations are read once and not for each value, since a policy holds thousands.
        """
        if keys := self._keys.get(kind):
            parts = {field.name: self.loader(field.type) for field in fields(kind)}
            return lambda stored, arrays: kind(
                **{
                    field: parts[field](stored.get(key) if added_later else stored[key], arrays)
                    for key, field, added_later in keys
                }
            )
        container, inner = get_origin(kind), get_args(kind)
        if container not in (UnionType, dict, list, tuple, frozenset):
            return (lambda name, arrays: arrays[name]) if kind == Floats else lambda n, _: kind(n)
        load = self.loader(inner[1] if container is dict else inner[0])
        if container is UnionType:
            return lambda stored, arrays: None if stored is None else load(stored, arrays)
        if container is dict:
            return lambda stored, arrays: {key: load(item, arrays) for key, item in stored.items()}
        return lambda stored, arrays: container(load(item, arrays) for item in stored)
