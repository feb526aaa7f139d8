"""A reply's events, as the pieces that a client is sent."""

from collections.abc import AsyncGenerator, AsyncIterable
from dataclasses import dataclass

from tabmind.events import Event, GenerationEnd, TextDelta, ThinkingDelta, TokenChosen, ToolCallStart


@dataclass(frozen=True)
class Piece:
    text: str = ""
    thought: str = ""
    tokens: tuple[TokenChosen, ...] = ()  # that spell `text`, if logprobs were asked for
    end: GenerationEnd | None = None  # calls come only here, as one that is cut off is no call


async def pieces_of(events: AsyncIterable[Event]) -> AsyncGenerator[Piece]:
    """Tokens wait for their text, so those of a thought, a call or a stop string are never told."""
    waiting: list[TokenChosen] = []
    after_thought = calling = False
    async for event in events:
        match event:
            case TokenChosen(in_thought=True):
                waiting, after_thought = [], True
            case TokenChosen():
                waiting.append(event)
            case ThinkingDelta(text):
                yield Piece(thought=text)
            case ToolCallStart():
                calling = True
            case TextDelta(text):
                while after_thought and waiting and not waiting[0].token.text.strip("\n") and text[0] != "\n":
                    del waiting[0]  # the gap before the answer
                yield Piece(text, tokens=tuple(waiting))
                waiting, after_thought = [], False
            case GenerationEnd(reason):
                if waiting and reason == "length" and not (calling or after_thought):
                    yield Piece(tokens=tuple(waiting))  # cut off inside a character
                yield Piece(end=event)
