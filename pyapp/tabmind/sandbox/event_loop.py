"""asyncio without JavaScript's timers or a socket."""

import asyncio
import time
import warnings


class _Sleeper:
    def select(self, timeout: float | None) -> list[object]:
        if timeout is None:
            raise RuntimeError("Every task is waiting for something that can't happen.")
        time.sleep(timeout)
        return []


class _TimerLoop(asyncio.BaseEventLoop):
    _selector = _Sleeper()

    def _process_events(self, events: list[object]) -> None:
        """There is no I/O to wait for."""

    def _write_to_self(self) -> None:
        """There is no other thread to wake this one."""


def use_plain_event_loop() -> None:
    asyncio._set_running_loop(None)
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        asyncio.set_event_loop_policy(None)
        vars(asyncio.get_event_loop_policy())["new_event_loop"] = _TimerLoop
    asyncio.set_event_loop(_TimerLoop())
