"""A conversation and its tools to token ids."""

import json
import re
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import pairwise
from typing import Any

from tabmind.messages import Message, Tool, ToolCall
from tabmind.prompt.spellings import Spelling, Spellings, lasting_key
from tabmind.prompt.template import ChatTemplate
from tabmind.prompt.vocabulary import Vocabulary, unguessable
from tabmind.protocol.dialects import dialect_of, load_dialect
from tabmind.protocol.thought import CLOSE, OPEN

_TOOL_GUIDE = (
    "You have these tools:\n<tools>\n{tools}\n</tools>\n\nTo use one, write this on lines of its own:\n{example}"
)
_EMPTY_THOUGHT = re.compile(rf"{OPEN}\s*(?:{CLOSE}\s*)?\Z")
_LEAD_TOKENS = 12

Entry = dict[str, Any]


class PromptEncoder:
    def __init__(self, source: str, special_tokens: Mapping[str, str], vocabulary: Vocabulary) -> None:
        self._template, self._vocabulary = ChatTemplate(source, special_tokens), vocabulary
        self._knows_results = dialect_of(source) is not None
        self.dialect = dialect_of(source) or "hermes"
        self._tools_variable = next((name for name in ("xml_tools", "tools") if _reads(source, name)), None)
        self._spellings = Spellings()
        self._slot = unguessable()  # marks the place of a reply whose own tokens are known
        self._keeps_thought = cache(self._try_thought)

    def encode(self, messages: Sequence[Message], *, thinking: bool, tools: Sequence[Tool]) -> list[int]:
        task = max((index for index, message in enumerate(messages) if message.role == "user"), default=0)
        entries: list[Entry] = []
        spelled: list[list[int]] = []
        for index, message in enumerate(messages):
            spelling = self._spellings.find(messages[index - 1], message) if message.role == "assistant" else None
            # Within a task all stays as it was written. Before it, the template says whether thoughts are kept.
            if spelling and (
                index > task or not spelling.has_thought or self._keeps_thought(bool(message.reasoning), thinking)
            ):
                entries.append({"role": "assistant", "content": f"{self._slot}{len(spelled)}{self._slot}"})
                spelled.append(spelling.ids)
            else:
                self._add(entries, message)
        variables = self._offer(tools, entries) if tools else {}
        texts = self._template.render(entries, enable_thinking=thinking, **variables).split(self._slot)
        ids: list[int] = []
        for text, number in zip(texts[::2], texts[1::2], strict=False):
            ids += self._vocabulary.encode(_EMPTY_THOUGHT.sub("", text), continuing=bool(ids)) + spelled[int(number)]
        return ids + self._vocabulary.encode(texts[-1], continuing=bool(ids))

    def lead_of(self, prompt: Sequence[int]) -> list[int]:
        """The last tokens of `prompt`, if with them the template opens or skips the thought."""
        tail = list(prompt[-_LEAD_TOKENS:])
        if not _EMPTY_THOUGHT.search(self._vocabulary.decode(tail)):
            return []
        while OPEN in self._vocabulary.decode(tail[1:]):
            del tail[0]
        return tail

    def remember(self, previous: Message, reply: Message, ids: list[int]) -> None:
        """Have `reply` encoded as `ids`, which start with its prompt's lead, wherever it follows `previous`."""
        has_thought = self._vocabulary.decode(ids[:_LEAD_TOKENS]).lstrip().startswith(OPEN)
        self._spellings.keep(previous, reply, Spelling(ids, has_thought, reply.tool_calls))

    def spelled(self, messages: Sequence[Message]) -> dict[str, list[int]]:
        """The remembered tokens of these replies, in a form that `learn` takes in another process."""
        found = ((pair, self._spellings.find(*pair)) for pair in pairwise(messages))
        return {lasting_key(*pair): spelling.ids for pair, spelling in found if spelling}

    def learn(self, messages: Sequence[Message], spelled: Mapping[str, list[int]]) -> None:
        for pair in pairwise(messages):
            if (
                pair[1].role == "assistant"
                and not self._spellings.find(*pair)
                and (ids := spelled.get(lasting_key(*pair)))
            ):
                self.remember(*pair, ids)

    def _add(self, entries: list[Entry], message: Message) -> None:
        escape = self._vocabulary.escape
        entry: Entry = {"role": message.role, "content": escape(message.content)}
        if message.reasoning:
            entry["reasoning_content"] = escape(message.reasoning)
        if message.tool_calls:
            # Not left to the template: some drop calls, and some write values that can't be read back.
            calls = [load_dialect(self.dialect).write(call, escape) for call in message.tool_calls]
            entry["content"] = "\n".join(filter(None, [entry["content"], *calls]))
        if message.role == "tool" and not self._knows_results:
            earlier = entries.pop()["content"] + "\n" if entries and entries[-1]["role"] == "user" else ""
            entry = {"role": "user", "content": f"{earlier}<tool_response>\n{entry['content']}\n</tool_response>"}
        entries.append(entry)

    def _offer(self, tools: Sequence[Tool], entries: list[Entry]) -> dict[str, object]:
        """The variables that give the template its tools. If it takes none, the system message gets them."""
        escape = self._vocabulary.escape
        if self._tools_variable == "tools":
            return {"tools": self._escaped(tools)}
        listed = [escape(json.dumps(tool, ensure_ascii=False)) for tool in tools]
        if self._tools_variable:
            return {self._tools_variable: listed}
        example = load_dialect(self.dialect).write(ToolCall("", "tool_name", {"parameter": "value"}), escape)
        system = entries.pop(0)["content"] + "\n\n" if entries and entries[0]["role"] == "system" else ""
        guide = _TOOL_GUIDE.format(tools="\n".join(listed), example=example)
        entries.insert(0, {"role": "system", "content": system + guide})
        return {}

    def _escaped(self, value: Any) -> Any:
        if isinstance(value, Mapping):
            return {self._escaped(key): self._escaped(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._escaped(item) for item in value]
        return self._vocabulary.escape(value) if isinstance(value, str) else value

    def _try_thought(self, with_words: bool, thinking: bool) -> bool:
        """Whether the template keeps such a thought in a turn that is over."""
        question = {"role": "user", "content": self._slot}
        reply = {"role": "assistant", "content": "."} | ({"reasoning_content": "\ufdd0"} if with_words else {})
        turn = self._template.render([question, reply, question], enable_thinking=thinking).split(self._slot)[-2]
        return ("\ufdd0" if with_words else OPEN) in turn


def _reads(source: str, variable: str) -> bool:
    return bool(re.search(rf"\{{[%{{][^\"'}}]*\b{variable}\b", source))
