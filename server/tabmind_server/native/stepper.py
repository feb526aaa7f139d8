"""An asynchronous run as a plain iterator."""

import asyncio
import sys
import threading
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import suppress
from queue import SimpleQueue
from typing import TypeVar

Item = TypeVar("Item")


class Stepper(Iterator[Item]):
    """The run has its own thread and event loop, as the caller may be inside one. It moves only when it is asked."""

    def __init__(self, start: Callable[[asyncio.Event], AsyncGenerator[Item]]) -> None:
        """`start` is given the event that tells the run to end soon."""
        self.owner = threading.current_thread()
        self.finished = False
        self._stop, self._loop = asyncio.Event(), asyncio.new_event_loop()
        self._items = start(self._stop)
        self._requests: SimpleQueue[bool] = SimpleQueue()
        self._answers: SimpleQueue[Item | BaseException] = SimpleQueue()
        self._thread = threading.Thread(target=self._serve, name="tabmind", daemon=True)
        self._thread.start()

    def __next__(self) -> Item:
        self._requests.put(True)
        answer = StopIteration() if self.finished and self._answers.empty() else self._answers.get()
        if isinstance(answer, BaseException):
            raise answer
        return answer

    def stop(self) -> None:
        with suppress(RuntimeError):  # the loop closes with the run
            self._loop.call_soon_threadsafe(self._stop.set)

    def close(self) -> None:
        """Stop the run, let it go to its end unasked, and wait for that."""
        self.stop()
        self._requests.put(False)
        if threading.current_thread() is not self._thread and not sys.is_finalizing():
            self._thread.join()

    def _serve(self) -> None:
        paced = True
        try:
            with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
                while True:
                    paced = paced and self._requests.get()
                    self._answers.put(runner.run(self._step()))
        except BaseException as error:
            self._answers.put(StopIteration() if isinstance(error, StopAsyncIteration) else error)
        finally:
            self.finished = True

    async def _step(self) -> Item:
        return await anext(self._items)
