"""One reply as it is written: which token comes next, and what it adds."""

from collections import deque
from collections.abc import Mapping, Sequence
from functools import partial

from tabmind.backend import Logits
from tabmind.decoding.detokenizer import Detokenizer
from tabmind.decoding.drafters import ContextDrafter, Drafter, ForcedDrafter
from tabmind.decoding.options import ReplyOptions
from tabmind.decoding.sampling import Sampler
from tabmind.decoding.settings import Sampling
from tabmind.decoding.thinking import ThoughtLimit
from tabmind.errors import TabmindError
from tabmind.events import Event
from tabmind.messages import Message
from tabmind.model import Model
from tabmind.protocol.dialects import load_dialect, parameters_by_name
from tabmind.protocol.reply import Parsed, ReplyParser
from tabmind.protocol.thought import CLOSE, GAP, OPEN


class Writer:
    def __init__(
        self,
        model: Model,
        prompt: Sequence[int],
        settings: Sampling,
        options: ReplyOptions,
        room: int,
        *,
        raw: bool = False,
    ) -> None:
        """`room` is how many tokens the reply can have. A `raw` prompt came from no template, and has no thought."""
        self._model, self._options, self._is_seeded = model, options, settings.seed is not None
        self._sampler, self._detokenizer = Sampler(settings, prompt), Detokenizer(model.vocabulary.decode)
        self._limit = ThoughtLimit(_budget(options, room))
        self._forced: deque[int] = deque()
        self._held_answer = options.has_form or options.tool_choice not in {"auto", "none"}
        self.lead = [] if raw else model.prompts.lead_of(prompt)
        self.ids: list[int] = []
        self.ended = False

        in_thought = bool(self.lead) and CLOSE not in model.vocabulary.decode(self.lead)
        self._unread = 0  # forced tokens that the parser is already past
        if self._held_answer and model.thinks and options.thinking and not self.lead and not raw:
            # Otherwise the first token would have to start the answer.
            self._force(OPEN + "\n")
            self._unread, in_thought = len(self._forced), True
        finds_calls = options.tools and not (options.has_form and options.tool_choice == "none")
        self.parser = ReplyParser(
            model.prompts.dialect if finds_calls else None,
            options.tools,
            in_thought=in_thought,
            exact=self._held_answer,
            may_think=not raw,
            stop=settings.stop,
        )
        self._guide = None
        if options.tools or self._held_answer:
            from tabmind.decoding.constraints.demands import demands_of  # start-up does without these
            from tabmind.decoding.constraints.guide import Guide

            self._guide = Guide(model, demands_of(options, load_dialect(model.prompts.dialect)), self.parser)

    def take_up(self, reply: Message) -> list[int]:
        """Read `reply` as if it had just been written, and give its tokens."""
        escape = self._model.vocabulary.escape
        opening = self._model.vocabulary.decode(list(self._forced))
        self._forced.clear()
        thought = ""
        if self.parser.in_thought or (reply.reasoning and not self.lead):
            opening = opening if self.parser.in_thought else OPEN + "\n"
            thought = opening + escape(reply.reasoning) + f"\n{CLOSE}{GAP}" * bool(reply.content)
        for token in self._model.vocabulary.encode(thought + escape(reply.content), continuing=True):
            self._read(token)
        return list(self.ids)

    def drafters(self, prompt: Sequence[int]) -> list[Drafter]:
        # A wide pass rounds differently, and timing decides when one is made. A seed asks for the same reply each time.
        if self._is_seeded:
            return []
        vocabulary, dialect = self._model.vocabulary, self._model.prompts.dialect
        drafters: list[Drafter] = [ContextDrafter(prompt)]
        if self._guide:
            drafters.append(ForcedDrafter(self._guide.forced_text, partial(vocabulary.encode, continuing=True)))
        if self._options.tools and self._options.tool_choice != "none":
            from tabmind.decoding.call_drafter import CallDrafter  # start-up does without it

            drafters.append(CallDrafter(load_dialect(dialect), parameters_by_name(self._options.tools), vocabulary))
        return drafters

    def choose(self, logits: Logits) -> int:
        self._logits, thinking = logits, self.parser.in_thought
        if not self._forced and not (thinking and self._limit.spent):
            token = self._sampler(
                _biased(logits, self._options.logit_bias), self._guide.choose if self._guide else None
            )
            if not (thinking and self._held_answer and token in self._model.stop_ids):
                return token
        if not self._forced:
            self._force(f"\n{CLOSE}{GAP}")
        return self._forced.popleft()

    def add(self, token: int) -> Sequence[Event]:
        rivals = self._options.top_logprobs
        if rivals is None or token in self._model.stop_ids:
            return self._read(token)
        from tabmind.decoding.likelihoods import token_chosen  # start-up does without it

        chosen = token_chosen(self._model, self._logits, token, rivals, in_thought=self.parser.in_thought)
        return [chosen, *self._read(token)]

    def _read(self, token: int) -> list[Parsed]:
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
        self.ended = self.parser.stopped or (bool(self.parser.calls) and not self._options.parallel_calls)
        return events

    def _force(self, markup: str) -> None:
        self._forced += self._model.vocabulary.encode(markup, continuing=True)


def _biased(logits: Logits, bias: Mapping[int, float]) -> Logits:
    if not bias:
        return logits
    if not 0 <= min(bias) <= max(bias) < len(logits):
        raise TabmindError(f"logit_bias names a token that this model lacks. Its ids are 0 to {len(logits) - 1}.")
    biased = logits.copy()
    biased[list(bias)] += list(bias.values())
    return biased


def _budget(options: ReplyOptions, room: int) -> int | None:
    if not options.thinking:
        return 0
    # A quarter of the room is kept for the answer.
    return None if options.thinking_budget is None else min(options.thinking_budget, room * 3 // 4)
