"""Starts the HTTP server from a config, and closes its models and logs when it stops."""

import os
import re
import secrets
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from pathlib import Path

import uvicorn
from fastapi import FastAPI

from leash.config import Config
from leash.errors import LeashError
from leash.runner.model_loader import ModelLoader
from leash.runner.runner import fingerprint
from leash.runs import Run
from leash.runs.defaults import as_started
from leash.serve import deployment
from leash.serve.app import create_app
from leash.serve.endpoints import Endpoints
from leash.serve.session_manager import GRACE_S, SessionManager


async def serve(
    config: Config, strategy: str, out: Path, host: str, port: int, tell: Callable[[str], None]
) -> None:
    """Serve until interrupted."""
    given = os.environ.get("LEASH_TOKEN", "").strip()
    if not re.fullmatch(r"[!-~]*", given):
        raise LeashError("LEASH_TOKEN has a space or a character that no header can carry.")
    token = given or secrets.token_urlsafe(32)
    with listen(host, port) as listener:
        async with open_sessions(config, strategy, out) as sessions:
            address = f"[{host}]" if ":" in host else host
            tell(f"Serving {strategy} at http://{address}:{listener.getsockname()[1]}/v1")
            tell(f"Token: {'the one in LEASH_TOKEN' if given else token}")
            tell(f"Log: {out}")
            for name, endpoint in (
                ("episode API", sessions.endpoints.episodes),
                ("gateway", sessions.endpoints.gateway),
            ):
                if endpoint.disabled_reason:
                    tell(f"The {name} is disabled. {endpoint.disabled_reason}")
            await http_server(create_app(sessions, token)).serve([listener])


@asynccontextmanager
async def open_sessions(config: Config, strategy: str, out: Path) -> AsyncIterator[SessionManager]:
    config = as_started(config, out)
    spec = deployment.choose(strategy, config, out)
    loadable, no_dialect_reason = deployment.muted(config, weak=spec.weak, strong=spec.strong)
    models = ModelLoader(loadable)
    async with AsyncExitStack() as resources:
        resources.push_async_callback(models.aclose)
        # Loaded first, so that a config that cannot work leaves no run behind to conflict with.
        agents = await models.agents(replace(spec, policy=None))
        endpoints = Endpoints.of(agents, config.episode, no_dialect_reason)
        if spec.policy:
            endpoints = endpoints.restricted_to(spec.policy)
        run = Run.create(out, config.model_dump(mode="json"))
        resources.callback(run.close)
        setup = {
            "policy": spec.policy and fingerprint(spec.policy),
            "rate": spec.rate,
            "collects": spec.collects,
        }
        run.check_setup_unchanged(spec.name, setup | models.stamp(agents))
        yield SessionManager(
            run, spec, endpoints, config.ledger(run.records(), serving=True), config.serve
        )


def http_server(app: FastAPI) -> uvicorn.Server:
    settings = uvicorn.Config(
        app,
        ws="none",
        log_level="warning",
        server_header=False,
        proxy_headers=False,
        # Clients drop idle connections sooner, so they never write to one that is closing.
        timeout_keep_alive=120,
        timeout_graceful_shutdown=GRACE_S,
    )
    return uvicorn.Server(settings)


def listen(host: str, port: int) -> socket.socket:
    """Open the listening socket. Do so before the models load, to report a busy port at once."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise LeashError(
            f"Cannot listen on {host} port {port}: {error.strerror}. Give another --port or --host."
        ) from error
    # asyncio sets this only on its own sockets, and without it each reply waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
