"""The choices of OpenAI's two kinds of completion, whole and as chunks."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from tabmind.events import GenerationEnd, Likelihood, TokenChosen
from tabmind.messages import ToolCall
from tabmind.openai.pieces import Piece

Json = dict[str, Any]

_IMPOSSIBLE = -9999.0  # JSON has no infinity


class Shape(Protocol):
    id_prefix: str
    whole_object: str
    chunk_object: str

    def whole(self, piece: Piece, end: GenerationEnd) -> Json:
        """`piece` is all of the reply."""

    def chunks(self, piece: Piece) -> Iterator[Json]: ...


class ChatShape:
    id_prefix, whole_object, chunk_object = "chatcmpl", "chat.completion", "chat.completion.chunk"

    def __init__(self, *, logprobs: bool) -> None:
        self._logprobs, self._begun = logprobs, False

    def whole(self, piece: Piece, end: GenerationEnd) -> Json:
        calls = [_call(call) for call in end.message.tool_calls]
        message: Json = {"role": "assistant", "content": piece.text or (None if calls else ""), "refusal": None}
        message |= {name: part for name, part in (("reasoning_content", piece.thought), ("tool_calls", calls)) if part}
        return _choice(end, _chat_logprobs(piece.tokens) if self._logprobs else None, message=message)

    def chunks(self, piece: Piece) -> Iterator[Json]:
        if not self._begun:
            self._begun = True
            yield _choice(delta={"role": "assistant", "content": ""})
        if piece.end:
            for index, call in enumerate(piece.end.message.tool_calls):
                yield _choice(delta={"tool_calls": [{"index": index, **_call(call)}]})
            yield _choice(piece.end, delta={})
        elif piece.thought:
            yield _choice(delta={"reasoning_content": piece.thought})
        else:
            yield _choice(None, _chat_logprobs(piece.tokens) if self._logprobs else None, delta={"content": piece.text})


class TextShape:
    id_prefix, whole_object, chunk_object = "cmpl", "text_completion", "text_completion"

    def __init__(self, offset: int, *, logprobs: bool) -> None:
        """`offset` is where the reply starts, in characters from the start of the prompt."""
        self._offset, self._logprobs = offset, logprobs

    def whole(self, piece: Piece, end: GenerationEnd | None) -> Json:
        return _choice(end, self._likelihoods(piece.tokens) if self._logprobs else None, text=piece.text)

    def chunks(self, piece: Piece) -> Iterator[Json]:
        yield self.whole(piece, piece.end)

    def _likelihoods(self, tokens: Sequence[TokenChosen]) -> Json:
        offsets = []
        for chosen in tokens:
            offsets.append(self._offset)
            self._offset += sum(byte >> 6 != 2 for byte in chosen.token.utf8)  # the characters that it starts
        return {
            "tokens": [chosen.token.text for chosen in tokens],
            "token_logprobs": [_logprob(chosen.token) for chosen in tokens],
            "top_logprobs": [{rival.text: _logprob(rival) for rival in (*c.top, c.token)} for c in tokens],
            "text_offset": offsets,
        }


def _choice(end: GenerationEnd | None = None, logprobs: Json | None = None, **own: object) -> Json:
    reason = end and ("length" if end.reason == "cancelled" else end.reason)
    return {"index": 0, **own, "logprobs": logprobs, "finish_reason": reason}


def _call(call: ToolCall) -> Json:
    function = {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)}
    return {"id": call.id, "type": "function", "function": function}


def _chat_logprobs(tokens: Sequence[TokenChosen]) -> Json:
    def told(token: Likelihood) -> Json:
        return {"token": token.text, "logprob": _logprob(token), "bytes": list(token.utf8)}

    content = [told(chosen.token) | {"top_logprobs": list(map(told, chosen.top))} for chosen in tokens]
    return {"content": content, "refusal": None}


def _logprob(token: Likelihood) -> float:
    return max(token.logprob, _IMPOSSIBLE)
