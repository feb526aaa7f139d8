"""JSON from a request, and JSON or server-sent events back."""

import asyncio
import json
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from tabmind.openai.errors import ApiError
from tabmind.openai.shapes import Json
from tabmind_server.api.failures import api_error

MAX_BODY_BYTES = 4 * 2**20

_FRESH = {"Cache-Control": "no-store"}
_ADVICE = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}


async def read_body(request: Request) -> bytearray:
    body = bytearray()
    async for part in request.stream():
        body += part
        if max(len(body), int(request.headers.get("Content-Length", 0))) > MAX_BODY_BYTES:
            raise ApiError(f"A request may have {MAX_BODY_BYTES >> 20} MiB.", status=413, code="request_too_large")
    return body


def json_response(content: Json, status: int = 200) -> Response:
    # In ASCII, which alone can carry a lone surrogate.
    return Response(json.dumps(content), status, _FRESH | _ADVICE.get(status, {}), "application/json")


def error_response(error: Exception) -> Response:
    told = api_error(error)
    return json_response(told.body(), told.status)


class Answer(Response):
    """Sends what `outputs` yields, and closes it as soon as the client leaves."""

    def __init__(self, outputs: AsyncGenerator[Json], *, stream: bool = False) -> None:
        self._outputs, self._stream = outputs, stream

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with suppress(asyncio.CancelledError):  # the server is stopping, which is worth no traceback
            async with asyncio.TaskGroup() as group:
                sending = group.create_task(self._send(scope, receive, send))
                leaving = group.create_task(self._wait_for_disconnect(receive))
                sending.add_done_callback(lambda _: leaving.cancel())
                leaving.add_done_callback(lambda _: sending.cancel())

    async def _wait_for_disconnect(self, receive: Receive) -> None:
        while (await receive())["type"] != "http.disconnect":
            pass

    async def _send(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with aclosing(self._outputs) as outputs:
            try:
                # The status waits for the first output, so a streamed request is refused as any other is.
                first = await anext(outputs) if self._stream else [whole async for whole in outputs][0]  # noqa: RUF015
            except Exception as error:
                await error_response(error)(scope, receive, send)
                return
            if self._stream:
                events = StreamingResponse(self._events(first), headers=_FRESH, media_type="text/event-stream")
                await events.stream_response(send)
            else:
                await json_response(first)(scope, receive, send)

    async def _events(self, first: Json) -> AsyncGenerator[str]:
        yield _event(first)
        try:
            async for chunk in self._outputs:
                yield _event(chunk)
        except Exception as error:
            yield _event(api_error(error).body())
        else:
            yield "data: [DONE]\n\n"


def _event(content: Json) -> str:
    return f"data: {json.dumps(content)}\n\n"
