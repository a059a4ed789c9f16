"""The weak model: a backend together with the dialect that it is spoken to in."""

from dataclasses import dataclass

from leash.protocols import Dialect, WeakBackend


@dataclass(frozen=True)
class WeakModel:
    backend: WeakBackend
    dialect: Dialect

    @property
    def stamp(self) -> dict[str, str]:
        """A policy only holds for states made the way its bank's were."""
        spoken = {"dialect": self.dialect.name, "prompt": self.dialect.fingerprint}
        return {**self.backend.stamp, **spoken}
