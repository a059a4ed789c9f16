"""Reaching a model server, and refusing one whose states are of no use."""

from importlib import import_module

from leash.errors import LeashError, ModelBroken
from leash.models.served.backend import ServedBackend
from leash.models.served.server import Server
from leash.models.settings import WeakSettings


async def connect(settings: WeakSettings) -> ServedBackend:
    engine = import_module(f"leash.models.served.{settings.backend}")
    server = Server(settings)
    try:
        with server.answering():
            backend: ServedBackend = await engine.connect(server, settings)
    except BaseException as error:
        await server.aclose()
        if isinstance(error, ModelBroken):
            # Every episode would break alike, so the run must not start.
            raise LeashError(f"{error} {engine.REMEDY}") from None
        raise
    return backend
