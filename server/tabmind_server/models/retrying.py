"""Trying again, for a while. The page follows the same rules, in web/storage/retrying.js."""

import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import TypeVar

from tabmind.errors import TabmindError

WAIT_SECONDS = (0.5, 1, 2, 4, 8, 16)
_LONGEST_WAIT_SECONDS = 300  # the hub counts requests in windows of this length
# Only this much progress earns a new round of tries, so that a trickle can't keep them going.
_PROGRESS_BYTES = 2**20

Result = TypeVar("Result")


class Passing(TabmindError):
    """A failure that may pass, though not before `seconds` have."""

    def __init__(self, cause: object, seconds: float = 0) -> None:
        super().__init__(str(cause))
        self.seconds = seconds


def is_busy(status: int) -> bool:
    return status in {408, 429} or status >= 500


def asked_seconds(status: int, headers: Mapping[str, str]) -> float:
    """The hub sends no Retry-After, but the time left of its window in RateLimit, and that with every answer."""
    window = re.search(r";\s*t=(\d+)", headers.get("RateLimit", "")) if status == 429 else None
    asked = headers.get("Retry-After") or (window[1] if window else "0")
    with suppress(ValueError):
        return int(asked) if asked.isdecimal() else parsedate_to_datetime(asked).timestamp() - time.time()
    return 0


def retrying(attempt: Callable[[], Result], progress: Callable[[], int] = lambda: 0) -> Result:
    mark, failures = progress(), 0
    while True:
        try:
            return attempt()
        except Passing as failure:
            if progress() >= mark + _PROGRESS_BYTES:
                mark, failures = progress(), 0
            if failures == len(WAIT_SECONDS) or failure.seconds > _LONGEST_WAIT_SECONDS:
                raise
            time.sleep(max(WAIT_SECONDS[failures], failure.seconds))
            failures += 1
