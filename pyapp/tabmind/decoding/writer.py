"""One reply as it is written: which token comes next, and what it adds."""

from collections import deque
from collections.abc import Sequence

from tabmind.backend import Logits
from tabmind.decoding.detokenizer import Detokenizer
from tabmind.decoding.options import ReplyOptions
from tabmind.decoding.sampling import Sampler
from tabmind.decoding.settings import Sampling
from tabmind.decoding.thinking import ThoughtLimit
from tabmind.model import Model
from tabmind.protocol.dialects import load_dialect
from tabmind.protocol.reply import Parsed, ReplyParser
from tabmind.protocol.thought import CLOSE, GAP, OPEN


class Writer:
    def __init__(
        self, model: Model, prompt: Sequence[int], settings: Sampling, options: ReplyOptions, room: int
    ) -> None:
        """`room` is how many tokens the reply can have."""
        self._model = model
        self._sampler, self._detokenizer = Sampler(settings, prompt), Detokenizer(model.vocabulary.decode)
        self._limit = ThoughtLimit(_budget(options, room))
        self._forced: deque[int] = deque()
        self._held_answer = options.has_form or options.tool_choice not in {"auto", "none"}
        self.lead = model.prompts.lead_of(prompt)
        self.ids: list[int] = []
        self.ended = False

        in_thought = bool(self.lead) and CLOSE not in model.vocabulary.decode(self.lead)
        self._unread = 0  # forced tokens that the parser is already past
        if self._held_answer and model.thinks and options.thinking and not self.lead:
            # Otherwise the first token would have to start the answer.
            self._force(OPEN + "\n")
            self._unread, in_thought = len(self._forced), True
        finds_calls = options.tools and not (options.has_form and options.tool_choice == "none")
        self.parser = ReplyParser(
            model.prompts.dialect if finds_calls else None,
            options.tools,
            in_thought=in_thought,
            exact=self._held_answer,
            stop=settings.stop,
        )
        self._guide = None
        if options.tools or self._held_answer:
            from tabmind.decoding.constraints.demands import demands_of  # start-up does without these
            from tabmind.decoding.constraints.guide import Guide

            self._guide = Guide(model, demands_of(options, load_dialect(model.prompts.dialect)), self.parser)

    def choose(self, logits: Logits) -> int:
        thinking = self.parser.in_thought
        if not self._forced and not (thinking and self._limit.spent):
            token = self._sampler(logits, self._guide.choose if self._guide else None)
            if not (thinking and self._held_answer and token in self._model.stop_ids):
                return token
        if not self._forced:
            self._force(f"\n{CLOSE}{GAP}")
        return self._forced.popleft()

    def add(self, token: int) -> list[Parsed]:
        if token in self._model.stop_ids:
            self.ended = True
            return self.parser.feed(self._detokenizer.finish())
        self.ids.append(token)
        if len(self.ids) <= self._unread:
            return []
        if self.parser.in_thought:
            self._limit.count(token)
        events = self.parser.feed(self._detokenizer.feed(token))
        if self._guide:
            self._guide.follow(token)
        self.ended = self.parser.stopped
        return events

    def _force(self, markup: str) -> None:
        self._forced += self._model.vocabulary.encode(markup, continuing=True)


def _budget(options: ReplyOptions, room: int) -> int | None:
    if not options.thinking:
        return 0
    # A quarter of the room is kept for the answer.
    return None if options.thinking_budget is None else min(options.thinking_budget, room * 3 // 4)
