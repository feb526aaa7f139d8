"""Following a language byte by byte, as a token may end inside a character."""

from bisect import bisect_right

import numpy as np

from tabmind.decoding.constraints.language import ANY_CHARACTER, END, NOTHING, Language, Span, chain
from tabmind.decoding.constraints.tokens import Ids, TokenTable

DEAD = 0

# By the number of bytes still to come, the code points that UTF-8 spells with that many.
_SHORTEST = {1: 0x80, 2: 0x800, 3: 0x10000}
_SURROGATES = 0xD800
_LONGEST_FORCED = 128

# The language, then for an unfinished character the bytes it lacks and the code points that it can still be.
_Place = tuple[Language, int, int, int]


class Automaton:
    """States are numbers, made as they are reached."""

    def __init__(self) -> None:
        self._places: list[_Place] = []
        self._states: dict[_Place, int] = {}
        self._steps: dict[int, int] = {}
        self.start(NOTHING)

    def start(self, language: Language) -> int:
        return self._state((language, 0, 0, 0))

    def complete(self, state: int) -> bool:
        language, lacking, _, _ = self._places[state]
        return not lacking and language.complete

    def walk(self, state: int, data: bytes) -> int:
        for byte in data:
            state = self._step(state, byte)
            if state == DEAD:
                break
        return state

    def forced(self, state: int) -> bytes:
        """The ASCII bytes that are the only way on from `state`."""
        data = bytearray()
        while len(data) < _LONGEST_FORCED and not self.complete(state):
            spans = self._next_bytes(state)
            if len(spans) != 1 or spans[0][1] - spans[0][0] != 1:
                break
            data.append(spans[0][0])
            state = self._step(state, data[-1])
        return bytes(data)

    def candidates(self, state: int, table: TokenTable) -> list[Ids]:
        """Groups of tokens, among which are all that fit."""
        groups = []
        for first, end in self._next_bytes(state):
            if end - first > 1:
                groups.append(table.starting(first, end))
            else:  # half of all tokens start with a space, and few of them fit where JSON allows one
                seconds = [(-1, 0), *self._next_bytes(self._step(state, first))]
                groups += [table.continuing(first, *span) for span in seconds]
        return groups

    def fitting(self, state: int, table: TokenTable, ids: Ids) -> Ids:
        """Those of `ids` that lead to a live state. All advance together, a byte a round."""
        numbers = {DEAD: 0, state: 1}  # the few states met here, renumbered to keep the table small
        states = [DEAD, state]
        at, left = table.starts[ids], table.lengths[ids]
        rows = np.full(len(ids), 256, np.int32)
        fitted = [ids[:0]]
        while len(ids):
            keys = rows + table.data.take(at)
            steps = np.zeros(len(states) * 256, np.int32)
            steps[keys] = 1
            for key in np.flatnonzero(steps).tolist():
                target = self._step(states[key >> 8], key & 255)
                if target not in numbers:
                    numbers[target] = len(states)
                    states.append(target)
                steps[key] = numbers[target] << 8
            rows, left = steps.take(keys), left - 1
            alive = rows > 0
            fitted.append(ids.compress(alive & (left == 0)))
            going = np.flatnonzero(alive & (left > 0))
            ids, rows, left, at = ids.take(going), rows.take(going), left.take(going), at.take(going) + 1
        return np.concatenate(fitted)

    def _next_bytes(self, state: int) -> list[Span]:
        language, lacking, _, _ = self._places[state]
        if lacking:
            return [(0x80, 0xC0)]
        spans = [span for span, _ in language.branches()]
        leads = [(0xC2, 0xF5)] if spans and spans[-1][1] > 0x80 else []
        return [(first, min(end, 0x80)) for first, end in spans if first < 0x80] + leads

    def _state(self, place: _Place) -> int:
        state = self._states.setdefault(place, len(self._places))
        if state == len(self._places):
            self._places.append(place)
        return state

    def _step(self, state: int, byte: int) -> int:
        target = self._steps.get(state << 8 | byte)
        if target is None:
            target = self._steps[state << 8 | byte] = self._find_step(*self._places[state], byte)
        return target

    def _find_step(self, language: Language, lacking: int, first: int, end: int, byte: int) -> int:
        if lacking:
            if byte >> 6 != 2:
                return DEAD
            size = 64 ** (lacking - 1)
            block = first - first % (size * 64) + (byte & 63) * size
            return self._narrowed(language, lacking - 1, max(first, block), min(end, block + size))
        if byte < 0x80:
            return self.start(language.after(byte))
        if not 0xC2 <= byte <= 0xF4:
            return DEAD
        lacking = 1 + (byte >= 0xE0) + (byte >= 0xF0)
        block = (byte & (63 >> lacking)) * 64**lacking
        end = _SURROGATES if byte == 0xED else min(block + 64**lacking, END)
        return self._narrowed(language, lacking, max(block, _SHORTEST[lacking]), end)

    def _narrowed(self, language: Language, lacking: int, first: int, end: int) -> int:
        if first >= end:
            return DEAD
        if not lacking:
            return self.start(language.after(first))
        cuts = language.cuts
        rests = {
            language.after(code) for code in (first, *cuts[bisect_right(cuts, first) : bisect_right(cuts, end - 1)])
        }
        if rests == {NOTHING}:
            return DEAD
        if len(rests) == 1 and end - first == 64**lacking:  # which character it will be no longer matters
            return self._state((chain(ANY_CHARACTER, rests.pop()), lacking, 0, end - first))
        return self._state((language, lacking, first, end))
