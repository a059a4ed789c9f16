"""The web app: both doors, behind one guard."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException

from leash.errors import LeashError
from leash.serve import docs, episode_api
from leash.serve.auth import AuthMiddleware
from leash.serve.errors import ApiError, ErrorBody
from leash.serve.gateway import routes
from leash.serve.session_manager import SessionManager

_HTTP_CODES = {405: "wrong_method", 413: "too_large"}
_NO_ROUTE = (
    "There is no such route. The base URL ends in /v1, and of OpenAI's APIs leash serves only "
    "Chat Completions. /docs lists the routes."
)


def create_app(sessions: SessionManager, token: str) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        await sessions.aclose()

    error = {"model": ErrorBody, "description": "The message names the cause and the remedy."}
    app = FastAPI(
        title="leash",
        version=version("leash-cua"),
        description="Every route but /health needs the header Authorization: Bearer TOKEN.",
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        responses={"4XX": error, "5XX": error},
        lifespan=lifespan,
    )
    app.add_middleware(AuthMiddleware, token=token, max_body_mb=sessions.settings.max_body_mb)
    app.include_router(episode_api.router(sessions))
    app.include_router(routes.router(sessions))

    @app.get("/health", openapi_extra={"security": []})
    async def health() -> dict[str, str]:
        """Answers once the models are loaded."""
        return {"status": "ok"}

    @app.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
    async def metrics() -> Response:
        """Counts in Prometheus's format."""
        return Response(generate_latest(sessions.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    async def refuse(request: Request, error: Exception) -> Response:
        refusal = _refusal(error)
        sessions.metrics.refused.labels(refusal.code).inc()
        return refusal.response()

    for kind in (LeashError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, refuse)
    docs.add_to(app)
    return app


def _refusal(error: Exception) -> ApiError:
    match error:
        case ApiError():
            return error
        case HTTPException(status_code=404):
            return ApiError(404, "not_found", _NO_ROUTE)
        case HTTPException():
            code = _HTTP_CODES.get(error.status_code, "bad_request")
            return ApiError(error.status_code, code, error.detail, error.headers)
        case RequestValidationError(body=bytes()):
            return ApiError(400, "bad_request", "Send JSON, with `Content-Type: application/json`.")
        case RequestValidationError():
            # FastAPI's own answer repeats the input, which may be a screenshot or a secret.
            problems = [
                f"{'.'.join(map(str, problem['loc'])):.200}: {problem['msg']:.200}."
                for problem in error.errors()[:5]
            ]
            return ApiError(400, "bad_request", " ".join(problems))
    return ApiError(500, "failed", str(error))
