"""Runs one step's tool calls. Whatever goes wrong becomes a result that the model reads."""

import asyncio
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping, Sequence

from tabmind.agent.events import ToolCallCompleted, ToolCallExecuting, ToolCallFailed, ToolResult
from tabmind.decoding.constraints import validate
from tabmind.errors import TabmindError
from tabmind.messages import Message, ToolCall
from tabmind.tools.tool import Access, Output, Tool

MAX_PARALLEL = 4
MAX_RESULT_CHARACTERS = 8_000
STOPPED = "The user stopped this call before it finished."

Approve = Callable[[ToolCall], Awaitable[bool]]


def result_message(call: ToolCall, text: str) -> Message:
    excess = len(text) - MAX_RESULT_CHARACTERS
    if excess > 0:  # an error comes last, so the end is kept too
        head = MAX_RESULT_CHARACTERS * 3 // 4
        text = f"{text[:head]}\n[{excess:,} characters were cut here]\n{text[head + excess :]}"
    return Message("tool", text, tool_call_id=call.id)


class CallRunner:
    def __init__(self, tools: Mapping[str, Tool], approve: Approve, stop: asyncio.Event) -> None:
        self._tools, self._approve, self._stop = tools, approve, stop
        self._slots = asyncio.Semaphore(MAX_PARALLEL)
        self._news: asyncio.Queue[ToolCallExecuting | None] = asyncio.Queue()  # None: look again
        self._claims: list[tuple[Access, asyncio.Event]] = []

    async def run(self, calls: Sequence[ToolCall]) -> AsyncGenerator[ToolCallExecuting | ToolResult]:
        """Each call gets a result, in the order of the calls."""
        tasks = [asyncio.ensure_future(self._result(call)) for call in calls]
        watcher = asyncio.ensure_future(self._cancel_on_stop(tasks))
        for task in tasks:
            task.add_done_callback(lambda _: self._news.put_nowait(None))
        try:
            for call, task in zip(calls, tasks, strict=True):
                while not task.done() or not self._news.empty():
                    if started := await self._news.get():
                        yield started
                yield ToolCallFailed(result_message(call, STOPPED), 0) if task.cancelled() else task.result()
        finally:
            for pending in (*tasks, watcher):
                pending.cancel()

    async def _cancel_on_stop(self, tasks: Sequence[asyncio.Task[ToolResult]]) -> None:
        await self._stop.wait()
        for task in tasks:
            task.cancel()

    async def _result(self, call: ToolCall) -> ToolResult:
        finished, started = asyncio.Event(), None
        try:
            tool = await self._admit(call, finished)
            async with self._slots:
                if self._stop.is_set():
                    raise TabmindError(STOPPED)
                started = time.perf_counter()
                self._news.put_nowait(ToolCallExecuting(call))
                output = await _within_time(tool, call)
        except TabmindError as error:
            output = Output(f"Error: {error}", failed=True)
        except Exception as error:
            output = Output(f"Error: {type(error).__name__}: {error}", failed=True)
        finally:
            finished.set()
        seconds = time.perf_counter() - started if started else 0
        kind = ToolCallFailed if output.failed else ToolCallCompleted
        return kind(result_message(call, output.text), seconds, output.change, output.images)

    async def _admit(self, call: ToolCall, finished: asyncio.Event) -> Tool:
        tool = self._tools.get(call.name)
        if tool is None:
            raise TabmindError(f"There is no tool named {call.name}. The tools are: {', '.join(self._tools)}.")
        validate(tool.definition["function"]["parameters"], call.arguments)
        # Tasks start in order and nothing has been awaited yet, so the claims so far are those of earlier calls.
        if access := tool.access(call.arguments):
            earlier = [done for claim, done in self._claims if claim.conflicts_with(access)]
            self._claims.append((access, finished))
            for done in earlier:
                await done.wait()
        if tool.needs_approval and not await self._approve(call):
            raise TabmindError("The user refused this call. Do not try it again.")
        return tool


async def _within_time(tool: Tool, call: ToolCall) -> Output:
    try:
        async with asyncio.timeout(tool.seconds) as limit:
            return await tool.run(call.arguments)
    except TimeoutError as error:
        if not limit.expired():
            raise
        raise TabmindError(f"{tool.name} did not finish within {tool.seconds:g} s, and was stopped.") from error
