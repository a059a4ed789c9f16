"""Errors as clients get them, in the shape that OpenAI's own clients read."""

from collections.abc import Mapping

from fastapi.responses import JSONResponse
from pydantic import BaseModel

from leash.errors import LeashError


class ApiError(LeashError):
    def __init__(
        self, status: int, code: str, message: str, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.status, self.code, self.headers = status, code, headers

    def response(self) -> JSONResponse:
        kind = "server_error" if self.status >= 500 else "invalid_request_error"
        body = ErrorBody(error=Problem(message=str(self), type=kind, code=self.code))
        return JSONResponse(body.model_dump(), self.status, self.headers)


class Problem(BaseModel):
    message: str
    type: str
    code: str


class ErrorBody(BaseModel):
    error: Problem
