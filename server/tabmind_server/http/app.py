"""The routes."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route

from tabmind.errors import TabmindError
from tabmind.loading import known_answers
from tabmind.manifest import PRECISIONS, manifest_name
from tabmind_server.api.routes import create_api
from tabmind_server.api.served import Served
from tabmind_server.http.files import AppFiles
from tabmind_server.http.guard import API, HEALTH, LOOPBACK, Access, Guard
from tabmind_server.http.mirror import Mirror
from tabmind_server.models.embedder import StoredEmbedder
from tabmind_server.models.jobs import Jobs
from tabmind_server.models.offers import listing, offer_of
from tabmind_server.models.prepare import PULL, TASKS, is_done
from tabmind_server.models.store import StoredModel
from tabmind_server.site.wheels import Distribution

_FRESH = {"Cache-Control": "no-store"}
_MANIFESTS = {manifest_name(precision): precision for precision in PRECISIONS}


def create_app(assets: Mapping[str, bytes], models: Sequence[StoredModel], access: Access = LOOPBACK) -> Starlette:
    by_name = {model.name: model for model in (StoredEmbedder(), *models)}
    jobs, mirror = Jobs(), Mirror()
    served = Served(models, jobs)
    wheels = Distribution().wheels()

    def model_of(request: Request) -> StoredModel:
        if request.path_params["name"] not in by_name:
            raise HTTPException(404, "This server was not given that model. Start it with --model, or choose another.")
        return by_name[request.path_params["name"]]

    def list_models(request: Request) -> Response:
        return Response(listing(map(offer_of, models)), headers=_FRESH, media_type="application/json")

    def job(request: Request) -> Response:
        model, task = model_of(request), request.path_params["task"]
        if task not in TASKS:
            raise HTTPException(404)
        if request.method == "POST":
            if not access.is_owner(request) and not is_done(model, task) and not is_done(model, PULL):
                raise HTTPException(
                    403, f"Only this server's owner can fetch a model, with “tabmind pull {model.name}”."
                )
            jobs.start(model, task)
        elif request.method == "DELETE" and access.is_owner(request):
            jobs.cancel(model, task)
        return JSONResponse(jobs.status(model, task), headers=_FRESH)

    async def model_file(request: Request) -> Response:
        model, path = model_of(request), request.path_params["path"]
        if path in _MANIFESTS:
            manifest = model.require_manifest(_MANIFESTS[path])
            return Response(manifest.to_json(), headers=_FRESH, media_type="application/json")
        if path == known_answers.FILE and model.known_answers.exists():
            return FileResponse(model.known_answers, headers=_FRESH, media_type="application/json")
        # Only what a manifest lists is served, so no path leaves the model.
        if file := model.listed_file(path):
            return await mirror.respond(request, model, file)
        raise HTTPException(404)

    def package(request: Request) -> Response:
        if wheel := wheels.get(f"packages/{request.path_params['path']}"):
            return FileResponse(wheel.fetch(), media_type="application/zip")
        raise HTTPException(404)

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        for model in models:
            if model.entry.prepare == "async":
                jobs.start(model, PULL)
        served.load_minimums()
        yield
        jobs.cancel_all()

    routes = [
        Route(HEALTH, _health),
        Mount(API, create_api(served)),
        Route("/models.json", list_models),
        Route("/api/models/{name}/{task}", job, methods=["GET", "POST", "DELETE"]),
        Route("/models/{name}/{path:path}", model_file),
        Route("/packages/{path:path}", package),
        Route("/{path:path}", AppFiles(assets).endpoint),
    ]
    handlers = {TabmindError: _explain}
    return Starlette(
        routes=routes, middleware=[Middleware(Guard, access)], exception_handlers=handlers, lifespan=lifespan
    )


async def _health(request: Request) -> Response:
    return JSONResponse({"status": "ok"}, headers=_FRESH)


def _explain(request: Request, error: Exception) -> Response:
    # Not a 5xx, which the page would retry: the mirror has done that already.
    return PlainTextResponse(str(error), 424)
