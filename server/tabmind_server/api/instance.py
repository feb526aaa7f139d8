"""One loaded copy of a model, on a thread of its own."""

import asyncio
import ctypes
import gc
import platform
import threading
from collections.abc import AsyncGenerator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from tabmind.openai.shapes import Json

Loaded = TypeVar("Loaded")
Work = Callable[[Loaded, Callable[[], bool]], AsyncGenerator[Json]]  # told whether it has been cancelled


@dataclass(eq=False)
class Order(Generic[Loaded]):
    work: Work[Loaded]
    trail: Sequence[int]  # orders whose prompts start alike have trails that start alike
    cancelled: threading.Event = field(default_factory=threading.Event)
    # Unbounded, so that a slow reader holds no instance. None ends it.
    outputs: asyncio.Queue[Json | BaseException | None] = field(default_factory=asyncio.Queue)


class Instance(Generic[Loaded]):
    _loaded: Loaded

    def __init__(self) -> None:
        self.trail: Sequence[int] = ()
        self._thread = ThreadPoolExecutor(1, "instance")

    async def load(self, open_model: Callable[[], Loaded]) -> None:
        self._loaded = await asyncio.wrap_future(self._thread.submit(open_model))

    def start(self, order: Order[Loaded]) -> asyncio.Future[None]:
        loop = asyncio.get_running_loop()
        self.trail = order.trail

        async def work() -> None:
            async with aclosing(order.work(self._loaded, order.cancelled.is_set)) as outputs:
                async for output in outputs:
                    if not order.cancelled.is_set():
                        loop.call_soon_threadsafe(order.outputs.put_nowait, output)

        return loop.run_in_executor(self._thread, asyncio.run, work())

    def unload(self) -> None:
        del self._loaded
        self._thread.submit(_give_back_memory)
        self._thread.shutdown(wait=False)


def _give_back_memory() -> None:
    """An idle process might not collect its cycles for hours, and glibc keeps about half of what is freed."""
    gc.collect()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
