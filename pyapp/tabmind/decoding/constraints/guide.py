"""Keeping one reply within its constraints, a token at a time.

The drawn token is tested first, and nearly always fits. Only when it doesn't is the vocabulary searched.
"""

from functools import lru_cache
from typing import NoReturn
from weakref import WeakKeyDictionary

import numpy as np

from tabmind.backend import Logits
from tabmind.decoding.constraints.automaton import DEAD, Automaton
from tabmind.decoding.constraints.demands import Demands
from tabmind.decoding.constraints.language import chain
from tabmind.decoding.constraints.tokens import Ids, TokenTable
from tabmind.decoding.sampling import Draw
from tabmind.errors import TabmindError
from tabmind.model import Model
from tabmind.protocol.reply import ReplyParser
from tabmind.protocol.thought import CLOSE, GAP

_FREE = -1  # in place of a state, in prose and in the thought
# Where more tokens than this may fit, striking out the likeliest misfits is quicker than finding all that do.
_MANY = 4000
_SHORTLISTS = (32, 256, 2048)
_KEPT_MASKS = 64

_tables: WeakKeyDictionary[Model, TokenTable] = WeakKeyDictionary()


def token_table(model: Model) -> TokenTable:
    if model not in _tables:
        _tables[model] = TokenTable(model.vocabulary, model.stop_ids)
    return _tables[model]


class Guide:
    """`choose` a token, give its text to the parser, then `follow` it."""

    def __init__(self, model: Model, demands: Demands, parser: ReplyParser) -> None:
        self._model, self._demands, self._parser = model, demands, parser
        self._automaton = Automaton()
        self._allowed = lru_cache(_KEPT_MASKS)(self._find_allowed)
        self._state, self._calls = _FREE, 0
        self._thought_end: str | None = None  # the last of the thought, while a held answer waits for it to close
        if demands.answer and parser.in_thought:
            self._thought_end = ""
        elif demands.answer:
            self._state = self._automaton.start(demands.answer)
        self._tested = (-1, DEAD)

    def choose(self, logits: Logits, draw: Draw) -> int:
        token = draw(logits)
        if self._fits(token):
            return token
        return self._redraw_freely(logits, token, draw) if self._state == _FREE else self._redraw(logits, draw)

    def follow(self, token: int) -> None:
        (tested, state), self._tested = self._tested, (-1, DEAD)
        if tested != token:  # it was put in, to open or close the thought
            state = self._after(token)
        if self._thought_end is not None:
            ending = (self._thought_end + self._model.vocabulary.decode([token]))[-len(CLOSE) :]
            self._thought_end = ending if state == _FREE else None
        closed_call = len(self._parser.calls) > self._calls
        self._state = _FREE if closed_call and not self._demands.answer else state
        self._calls += closed_call

    def forced_text(self) -> str:
        """What must come next, whatever the model draws."""
        return "" if self._state == _FREE else self._automaton.forced(self._state).decode()

    def _fits(self, token: int) -> bool:
        self._tested = token, self._after(token)
        return self._tested[1] != DEAD

    def _after(self, token: int) -> int:
        automaton, demands, state = self._automaton, self._demands, self._state
        if token in self._model.stop_ids:
            return state if state == _FREE or automaton.complete(state) else DEAD
        if state != _FREE:
            data = token_table(self._model).bytes_of(token)
            return automaton.walk(state, data) if data else DEAD
        text = self._model.vocabulary.decode([token])
        if demands.answer and self._thought_end is not None:
            _, closed, answer = (self._thought_end + text).partition(CLOSE)
            return automaton.walk(automaton.start(chain(GAP, demands.answer)), answer.encode()) if closed else _FREE
        call = self._parser.call_started_by(text, eager=demands.forbids_calls)
        return automaton.walk(automaton.start(demands.call), call.encode()) if call else _FREE

    def _redraw_freely(self, logits: Logits, token: int, draw: Draw) -> int:
        """In prose, only the few tokens that would start a wrong call don't fit."""
        logits = logits.copy()
        while not self._fits(token):
            logits[token] = -np.inf
            token = draw(logits)
        return token

    def _redraw(self, logits: Logits, draw: Draw) -> int:
        table = token_table(self._model)
        if sum(map(len, self._automaton.candidates(self._state, table))) > _MANY:
            struck = logits.copy()
            for count in _SHORTLISTS:
                likeliest = np.argpartition(logits, -count)[-count:].tolist()
                misfits = [token for token in likeliest if not self._fits(token)]
                struck[misfits] = -np.inf
                if len(misfits) < count and self._fits(token := draw(struck)):
                    return token
        ids = self._allowed(self._state, len(logits))
        token = int(ids[draw(logits.take(ids))]) if len(ids) else _stuck()
        self._fits(token)
        return token

    def _find_allowed(self, state: int, size: int) -> Ids:
        automaton, table = self._automaton, token_table(self._model)
        ends = np.array(sorted(self._model.stop_ids) if automaton.complete(state) else [], np.int32)
        candidates = np.concatenate([ends[:0], *automaton.candidates(state, table)])
        ids = np.concatenate([ends, automaton.fitting(state, table, candidates)])
        return ids.compress(ids < size)


def _stuck() -> NoReturn:
    raise TabmindError("No token of this model can continue the reply within its constraint. Loosen the constraint.")
