"""Telling which prompts start alike, with no tokenizer."""

from tabmind.openai.requests import ChatRequest, TextRequest

_BLOCK = 32


def trail_of(request: ChatRequest | TextRequest) -> list[int]:
    if isinstance(request, TextRequest):
        return _blocks(request.prompt) if isinstance(request.prompt, str) else request.prompt
    texts = [f"{message.role}:{message.content}" for message in request.messages]
    if request.options.tools:  # templates put them into the system prompt, or near it
        texts.insert(request.messages[0].role == "system", repr(request.options.tools))
    return [block for text in texts for block in _blocks(text)]


def _blocks(text: str) -> list[int]:
    return [hash(text[at : at + _BLOCK]) for at in range(0, len(text), _BLOCK)]
