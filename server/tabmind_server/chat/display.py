"""Draws a reply on a terminal as it is written."""

import time
from collections.abc import Iterable

from rich.console import Console, RenderableType
from rich.live import Live
from rich.text import Text

from tabmind.agent.events import Event
from tabmind.events import ContextTrimmed, GenerationEnd, PrefillProgress, TextDelta, ThinkingDelta
from tabmind_server.chat.inert import for_terminal
from tabmind_server.chat.markdown import MarkdownStream

_FRAME_SECONDS = 0.08
_THOUGHT_CHARACTERS = 400
CUT_OFF = "The reply was cut off at the limit of tokens."


def note(text: str) -> Text:
    return Text(for_terminal(text), "dim")


def show_reply(console: Console, events: Iterable[Event], *, as_json: bool = False) -> GenerationEnd:
    """Thinking passes by on one dim line. Only the answer stays."""
    stream, thought, drawn = MarkdownStream(), "", 0.0
    if as_json:
        stream.feed("````json\n")
    with Live(console=console, transient=True, auto_refresh=False, redirect_stderr=False) as live:
        try:
            for event in events:
                passing: RenderableType | None = None
                match event:
                    case ContextTrimmed():
                        console.print(note("The oldest messages no longer fit the context, and are left out."))
                    case PrefillProgress(done, total) if done:
                        passing = note(f"Reading… {done / total:.0%}")
                    case ThinkingDelta(text):
                        thought = (thought + text)[-_THOUGHT_CHARACTERS:]
                        passing = _last_words(thought, console.width)
                    case TextDelta(text):
                        for part in stream.feed(text):
                            live.update(stream.open)
                            console.print(part)
                        passing = stream.open
                    case GenerationEnd():
                        end = event
                if passing is not None:
                    due = time.monotonic() - drawn > _FRAME_SECONDS
                    live.update(passing, refresh=due)
                    drawn = time.monotonic() if due else drawn
        finally:
            live.update("")
            console.print(stream.open)
    return end


def _last_words(thought: str, width: int) -> Text:
    line = note("Thinking… " + " ".join(thought.split())[-max(width - 12, 1) :])
    line.truncate(width, overflow="crop")
    return line
