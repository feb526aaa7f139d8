"""What is under /v1."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from tabmind.documents.embedding import Embedder
from tabmind.openai.embeddings import embeddings, read_embedding_request
from tabmind.openai.errors import ApiError
from tabmind.openai.fields import Fields, parse_request
from tabmind.openai.requests import ChatRequest, TextRequest, read_chat_request, read_text_request
from tabmind.openai.shapes import Json
from tabmind_server.api.served import Served
from tabmind_server.api.trails import trail_of
from tabmind_server.api.turns import turn
from tabmind_server.api.wire import Answer, error_response, json_response, read_body

_Read = TypeVar("_Read")
_Reader = Callable[[object, Mapping[str, str]], ChatRequest | TextRequest]


def create_api(served: Served) -> Starlette:
    # Off the event loop, and off the threads that serve files: a large schema takes a while.
    reading = ThreadPoolExecutor(1, "reading")

    async def read(request: Request, reader: Callable[[object, str], _Read]) -> _Read:
        def work(raw: bytearray) -> _Read:
            body = parse_request(raw)
            with turn:
                return reader(body, Fields(body).get("model", str, default=""))

        return await asyncio.wrap_future(reading.submit(work, await read_body(request)))

    def completion(path: str, reader: _Reader) -> Route:
        def answer(body: object, name: str) -> Answer:
            model = served.chat_model(name)
            asked = reader(body, model.entry.grammars)
            outputs = served.pools[model.name].run(lambda speaker, stop: speaker.answer(asked, stop), trail_of(asked))
            return Answer(outputs, stream=asked.stream)

        return post(path, answer)

    def embed(body: object, name: str) -> Answer:
        served.check_embedder(name)
        asked = read_embedding_request(body)

        async def work(embedder: Embedder, cancelled: Callable[[], bool]) -> AsyncGenerator[Json]:
            yield await embeddings(embedder, asked, cancelled)

        return Answer(served.embedding.run(work))

    def post(path: str, answer: Callable[[object, str], Answer]) -> Route:
        async def endpoint(request: Request) -> Response:
            try:
                return await read(request, answer)
            except ClientDisconnect:
                return Response(status_code=400)
            except Exception as error:
                return error_response(error)

        return Route(path, endpoint, methods=["POST"])

    async def list_models(request: Request) -> Response:
        return json_response({"object": "list", "data": served.cards()})

    async def one_model(request: Request) -> Response:
        return json_response(served.card(request.path_params["name"]))

    routes = [
        completion("/chat/completions", read_chat_request),
        completion("/completions", read_text_request),
        post("/embeddings", embed),
        Route("/models", list_models),
        Route("/models/{name:path}", one_model),
    ]
    return Starlette(routes=routes, exception_handlers={ApiError: _refuse, HTTPException: _refuse})


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        error = ApiError(f"There is no {request.method} {request.url.path}.", status=error.status_code)
    return error_response(error)
