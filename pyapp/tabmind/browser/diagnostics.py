"""The speed test of the diagnostics page."""

import asyncio
from dataclasses import asdict, dataclass

from tabmind.browser.bridge import Cancelled, JsError, explain
from tabmind.browser.models import Models
from tabmind.browser.services import Services
from tabmind.decoding.speed_test import Speed, measure
from tabmind.errors import TabmindError


@dataclass(frozen=True)
class SpeedMeasured(Speed):
    memory_bytes: int | None = None
    error: str | None = None


async def speed_test(services: Services, models: Models, stop: asyncio.Event) -> None:
    try:
        running = await models.running(stop)
        speed = await measure(running.chat.cache, running.offer.shape.vocab_size, stop.is_set)
        services.tell(SpeedMeasured(**asdict(speed), memory_bytes=running.bytes + services.host.pythonBytes()))
    except Cancelled:
        services.tell(SpeedMeasured(error="The test was cancelled."))
    except (TabmindError, JsError) as error:
        services.tell(SpeedMeasured(error=explain(error)))
