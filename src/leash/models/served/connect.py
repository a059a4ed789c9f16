"""Connects to a model server, and refuses one whose hidden states are unusable."""

from importlib import import_module

from leash.errors import LeashError, ModelBroken
from leash.models.served.backend import ServedBackend
from leash.models.served.server import ServerClient
from leash.models.settings import WeakSettings


async def connect(settings: WeakSettings) -> ServedBackend:
    engine = import_module(f"leash.models.served.{settings.backend}")
    server = ServerClient(settings)
    try:
        with server.checking_responses():
            backend: ServedBackend = await engine.connect(server, settings)
    except BaseException as error:
        await server.aclose()
        if isinstance(error, ModelBroken):
            # Every episode would fail in the same way, so the run must not start.
            raise LeashError(f"{error} {engine.REMEDY}") from None
        raise
    return backend
