"""Refusals in OpenAI's shape."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tabmind.errors import PromptTooLong, TabmindError

TOO_LONG = "context_length_exceeded"

# A message may quote the request.
_LONGEST = 600
_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


class ApiError(TabmindError):
    def __init__(self, reason: str, param: str | None = None, *, status: int = 400, code: str | None = None) -> None:
        self.param, self.status, self.code = param and param[:_LONGEST], status, code
        super().__init__((f"{param}: {reason}" if param else reason)[:_LONGEST])

    def body(self) -> dict[str, Any]:
        kind = "server_error" if self.status >= 500 else _TYPES.get(self.status, "invalid_request_error")
        return {"error": {"message": str(self), "type": kind, "param": self.param, "code": self.code}}


@contextmanager
def blaming(param: str) -> Iterator[None]:
    """What the core refuses in here is the fault of this field."""
    try:
        yield
    except ApiError:
        raise
    except TabmindError as error:
        code = TOO_LONG if isinstance(error, PromptTooLong) else None
        raise ApiError(str(error), param, code=code) from error
