"""A model's instances, and the queue for them. All of it runs on the server's event loop."""

import asyncio
import logging
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from functools import partial
from typing import Generic

from tabmind.decoding.cache import shared_length
from tabmind.errors import TabmindError
from tabmind.openai.errors import ApiError
from tabmind.openai.shapes import Json
from tabmind_server.api.failures import api_error
from tabmind_server.api.instance import Instance, Loaded, Order, Work
from tabmind_server.models.entries import Lifecycle

log = logging.getLogger(__name__)


class Pool(Generic[Loaded]):
    def __init__(
        self,
        name: str,
        limits: Lifecycle,
        open_model: Callable[[], Loaded],
        fetch: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        self.name, self._limits, self._open_model, self._fetch = name, limits, open_model, fetch
        self._waiting: deque[Order[Loaded]] = deque()
        self._loading: set[asyncio.Task[None]] = set()
        self._idle: dict[Instance[Loaded], asyncio.TimerHandle] = {}  # the longest idle first
        self._busy = 0

    def status(self) -> dict[str, int]:
        return {
            "loading": len(self._loading),
            "idle": len(self._idle),
            "busy": self._busy,
            "queued": len(self._waiting),
        }

    async def run(self, work: Work[Loaded], trail: Sequence[int] = ()) -> AsyncGenerator[Json]:
        """First come, first served. Closing the generator ends the work, or gives up its place."""
        if self._busy + len(self._waiting) >= self._limits.max_instances + self._limits.max_queue:
            raise ApiError(f"The queue for {self.name} is full. Try again soon.", status=429, code="queue_full")
        order = Order(work, trail)
        self._waiting.append(order)
        self._dispatch()
        self.grow()
        try:
            while (output := await order.outputs.get()) is not None:
                if isinstance(output, BaseException):
                    raise output
                yield output
        finally:
            order.cancelled.set()
            if order in self._waiting:
                self._waiting.remove(order)

    def grow(self) -> None:
        wanted = max(self._limits.min_instances, self._busy + len(self._waiting))
        while self._size < min(wanted, self._limits.max_instances):
            self._loading.add(asyncio.create_task(self._load()))

    @property
    def _size(self) -> int:
        return len(self._loading) + len(self._idle) + self._busy

    async def _load(self) -> None:
        instance: Instance[Loaded] = Instance()
        try:
            try:
                if self._fetch:
                    await self._fetch()
                await instance.load(self._open_model)
            finally:
                self._loading -= {asyncio.current_task()}
        except Exception as error:
            self._fail(error if isinstance(error, TabmindError | OSError) else api_error(error))
        else:
            log.info("%s is loaded.", self.name)
            self._rest(instance)

    def _fail(self, cause: Exception) -> None:
        """The queue waits on if there is another instance. The next request tries again."""
        reason = f"{self.name} can't be loaded: {cause}"
        log.warning("%s", reason)
        while self._waiting and not self._size:
            self._waiting.popleft().outputs.put_nowait(ApiError(reason, status=503, code="model_unavailable"))

    def _dispatch(self) -> None:
        while self._waiting and self._idle:
            order = self._waiting.popleft()
            instance = max(self._idle, key=lambda idle: shared_length(idle.trail, order.trail))
            self._idle.pop(instance).cancel()
            self._busy += 1
            instance.start(order).add_done_callback(partial(self._finish, instance, order))

    def _finish(self, instance: Instance[Loaded], order: Order[Loaded], done: asyncio.Future[None]) -> None:
        # The client hears of the end only now, so its next request finds the instance free.
        order.outputs.put_nowait(done.exception())
        self._busy -= 1
        self._rest(instance)

    def _rest(self, instance: Instance[Loaded]) -> None:
        self._idle[instance] = asyncio.get_running_loop().call_later(self._limits.idle_seconds, self._unload, instance)
        self._dispatch()

    def _unload(self, instance: Instance[Loaded]) -> None:
        if len(self._idle) + self._busy > self._limits.min_instances:
            del self._idle[instance]
            instance.unload()
            log.info("%s is unloaded.", self.name)
