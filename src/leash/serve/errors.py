"""The errors that clients get, in the JSON shape that OpenAI's client libraries read."""

from collections.abc import Mapping

from fastapi.responses import JSONResponse
from pydantic import BaseModel

from leash.errors import LeashError


class ApiError(LeashError):
    """An error to send to the client, with its HTTP status and a machine-readable code."""

    def __init__(
        self, status: int, code: str, message: str, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.status, self.code, self.headers = status, code, headers

    def response(self) -> JSONResponse:
        kind = "server_error" if self.status >= 500 else "invalid_request_error"
        body = ErrorBody(error=ErrorDetail(message=str(self), type=kind, code=self.code))
        return JSONResponse(body.model_dump(), self.status, self.headers)


class ErrorDetail(BaseModel):
    """What went wrong: `message` is for people, and `code` is for programs."""

    message: str
    type: str
    code: str


class ErrorBody(BaseModel):
    """The body of every error response."""

    error: ErrorDetail
