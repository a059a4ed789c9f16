"""The backend that runs a transformers model in this process."""

from leash.models.local.backend import LocalBackend

__all__ = ["LocalBackend"]
