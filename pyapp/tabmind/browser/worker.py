"""Carries out the page's commands. Those that use the model take turns, and the rest wait for none of them."""

import asyncio
import json
import traceback
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from tabmind.browser.bridge import Cancelled, JsObject, as_json, explain
from tabmind.browser.diagnostics import speed_test
from tabmind.browser.models import Models
from tabmind.browser.notices import ChoreFailed, ReplyFailed, Unloaded
from tabmind.browser.replies import Replies
from tabmind.browser.services import Services
from tabmind.errors import TabmindError

_REPLIES = {"reply", "complete"}
_LOADS = {"start", "load", "unload", "park"}


class Worker:
    def __init__(self, host: JsObject) -> None:
        self._host = host
        self._services = services = Services(host, self._tell)
        self.ask = services.ask
        self._models = Models(host, self._tell, lambda: not _REPLIES.isdisjoint(self._unfinished.values()))
        self._replies = Replies(services, self._models)
        self._turn = asyncio.Lock()
        self._chores = asyncio.Lock()
        self._unfinished: dict[asyncio.Event, str] = {}

    async def handle(self, text: str) -> None:
        fields = json.loads(text)
        name = fields.pop("type")
        for earlier, its_name in self._unfinished.items():
            if its_name == "prepare":  # it only uses idle time
                earlier.set()
        if name in {"stop", "cancel"}:
            self._interrupt(only_replies=name == "stop")
        elif name == "pause":
            self._models.pause()
        elif name == "resume":
            self._models.resume()
        elif name in {"list", "delete"}:
            async with self._chores:
                if name == "delete" and self._models.uses(fields["model"]):
                    await self._take_turn("unload", {})
                await self._carry_out(name, fields, asyncio.Event())
        else:
            await self._take_turn(name, fields)

    async def _take_turn(self, name: str, fields: dict[str, Any]) -> None:
        if name in {"load", "unload"}:  # what is under way is for the model before, and may be a paused download
            self._interrupt(only_replies=False)
        stop = asyncio.Event()
        self._unfinished[stop] = name
        try:
            async with self._turn:
                if stop in self._unfinished:
                    await self._carry_out(name, fields, stop)
        finally:
            self._unfinished.pop(stop, None)

    def _interrupt(self, *, only_replies: bool) -> None:
        for place, (stop, name) in enumerate(list(self._unfinished.items())):
            if name in _REPLIES or not only_replies:
                stop.set()
                if place == 0:  # the one in progress
                    self._host.abortWaiting()
                elif name in _REPLIES:  # it may be waiting behind a long download
                    del self._unfinished[stop]
                    self._tell(ReplyFailed(""))

    async def _carry_out(self, name: str, fields: dict[str, Any], stop: asyncio.Event) -> None:
        models = self._models
        commands: dict[str, Callable[..., Awaitable[object]]] = {
            "start": partial(models.start, stop),
            "list": models.list_choices,
            "load": partial(models.load, stop),
            "unload": models.unload,
            "park": models.park,
            "delete": models.delete,
            "reply": partial(self._replies.reply, stop),
            "complete": lambda **fields: self._services.get("completions").complete(models, stop, **fields),
            "prepare": partial(self._replies.prepare, stop),
            "speed_test": partial(speed_test, self._services, models, stop),
        }
        try:
            await commands[name](**fields)
        except Cancelled:
            self._tell(ReplyFailed(""))
        except Exception as error:
            if not isinstance(error, TabmindError):
                traceback.print_exc()
            notice = ReplyFailed if name in _REPLIES else Unloaded if name in _LOADS else ChoreFailed
            self._tell(notice(explain(error)))

    def _tell(self, event: object) -> None:
        self._host.tell(as_json(event))
