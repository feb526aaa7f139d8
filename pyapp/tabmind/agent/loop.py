"""Step, call tools, and step again, until the model answers. It emits events and knows no interface."""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace

from tabmind.agent.calls import Approve, CallRunner, result_message
from tabmind.agent.events import Event, RunEnd, RunReason, RunStats, ToolResult
from tabmind.chat import Chat, ReplyOptions, Restore
from tabmind.decoding.settings import Sampling
from tabmind.events import GenerationEnd, Stats
from tabmind.messages import Message, ToolCall
from tabmind.tools.tool import Tool

STEP_LIMIT = 10
_INTERRUPTED = "This call was interrupted, and its result is unknown."


async def _refuse(call: ToolCall) -> bool:
    return False


@dataclass(frozen=True)
class Agent:
    chat: Chat
    tools: Sequence[Tool] = ()
    approve: Approve = _refuse
    step_limit: int = STEP_LIMIT
    memory_bytes: Callable[[], int | None] = lambda: None
    restore: Restore | None = None

    async def run(
        self, messages: Sequence[Message], settings: Sampling, options: ReplyOptions, stop: asyncio.Event
    ) -> AsyncGenerator[Event]:
        """To go on past the step limit, run it again on the history with the new messages added."""
        started, tool_seconds = time.perf_counter(), 0.0
        history, steps = _with_every_result(messages), list[Stats]()
        options = replace(options, tools=[tool.definition for tool in self.tools])
        reason: RunReason = "step_limit"
        for _ in range(self.step_limit):
            restore = None if steps else self.restore
            reply = self.chat.reply(history, settings, options, cancelled=stop.is_set, restore=restore)
            async with aclosing(reply) as events:
                async for event in events:
                    yield event
            assert isinstance(event, GenerationEnd)
            history[len(history) - options.continues :] = [event.message]
            steps.append(event.stats)
            if event.reason != "tool_calls":
                reason = event.reason
                break
            runner = CallRunner({tool.name: tool for tool in self.tools}, self.approve, stop)
            tools_started = time.perf_counter()
            async with aclosing(runner.run(event.message.tool_calls)) as news:
                async for item in news:
                    if isinstance(item, ToolResult):
                        history.append(item.message)
                    yield item
            tool_seconds += time.perf_counter() - tools_started
            if stop.is_set():
                reason = "cancelled"
                break
            # A call that is demanded at every step would leave no step for the answer.
            options = replace(options, tool_choice="auto", continues=False)
        yield RunEnd(reason, _total(steps, tool_seconds, time.perf_counter() - started, self.memory_bytes()))


def _with_every_result(messages: Sequence[Message]) -> list[Message]:
    """A tab that was closed during a call leaves the call with no result, which models were never trained on."""
    answered = {message.tool_call_id for message in messages}
    history, missing = [], list[Message]()
    for message in messages:
        if message.role != "tool":
            history += missing
            missing = [result_message(call, _INTERRUPTED) for call in message.tool_calls if call.id not in answered]
        history.append(message)
    return history + missing


def _total(steps: Sequence[Stats], tool_seconds: float, total_seconds: float, memory_bytes: int | None) -> RunStats:
    timed = [(step.output_tokens - 1, step.tokens_per_second) for step in steps if step.tokens_per_second]
    decode_seconds = sum(tokens / speed for tokens, speed in timed)
    return RunStats(
        steps=len(steps),
        input_tokens=sum(step.input_tokens for step in steps),
        cached_tokens=sum(step.cached_tokens for step in steps),
        output_tokens=sum(step.output_tokens for step in steps),
        context_tokens=steps[-1].input_tokens + steps[-1].output_tokens,
        tokens_per_second=sum(tokens for tokens, _ in timed) / decode_seconds if timed else None,
        first_token_seconds=steps[0].first_token_seconds,
        tool_seconds=tool_seconds,
        total_seconds=total_seconds,
        memory_bytes=memory_bytes,
    )
