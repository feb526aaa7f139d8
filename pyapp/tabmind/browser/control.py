"""How a load in progress tells of itself, and hears of Pause and Cancel."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from tabmind.browser.bridge import Cancelled
from tabmind.browser.notices import Loading


@dataclass
class Control:
    model: str
    tell: Callable[[object], None]
    stop: asyncio.Event
    is_awaited: Callable[[], bool]  # by a message that has been sent
    pause: asyncio.Event = field(default_factory=asyncio.Event)
    resume: asyncio.Event = field(default_factory=asyncio.Event)

    def report(self, *progress: Any, **named: Any) -> None:
        self.tell(Loading(self.model, *progress, **named))

    def proceed(self, step: str) -> None:
        if self.stop.is_set():
            raise Cancelled
        self.report(step)

    async def until(self, event: asyncio.Event, work: "asyncio.Future[Any] | None" = None) -> None:
        """Wait for `event`, or for the end of `work`."""
        waits = [asyncio.ensure_future(each.wait()) for each in (event, self.stop)]
        await asyncio.wait([*waits, *([work] if work else [])], return_when=asyncio.FIRST_COMPLETED)
        for wait in waits:
            wait.cancel()

    async def sit_out_pause(self) -> None:
        self.resume.clear()
        await self.until(self.resume)
        self.pause.clear()
