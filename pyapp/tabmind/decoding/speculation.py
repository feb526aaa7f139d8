"""Deciding when to check a guess in one wide pass: only while the measured gain beats the measured cost."""

from collections import defaultdict, deque
from collections.abc import Hashable, Sequence
from statistics import median_low

from tabmind.decoding.drafters import Drafter, Guess

_WIDTHS = (2, 4, 16, 32)
_MARGIN = 1.15
_MEMORY = 0.97  # how much of a kind's record one more try leaves
_FIRST_CHANCE = 0.3
_HOPELESS = 0.05


class Ledger:
    """What a wide pass costs on this device, and how often each kind of guess has come true of late."""

    def __init__(self, max_rows: int) -> None:
        # In single steps. The first figure is a hope, which two measured ones outvote: one may be compiling shaders.
        self._costs = {width: deque([1 + width / 8], 3) for width in _WIDTHS if width <= max_rows}
        self.costs = {width: costs[0] for width, costs in self._costs.items()}
        self._steps: deque[float] = deque(maxlen=3)
        self._records: defaultdict[Hashable, tuple[float, float]] = defaultdict(lambda: (0.0, 0.0))

    def note_pass(self, width: int, seconds: float) -> None:
        if width == 1:
            self._steps.append(seconds)
        elif self._steps:
            self._costs[width].append(seconds / max(min(self._steps), 1e-6))
            self.costs[width] = median_low(self._costs[width])

    def note_guess(self, kind: Hashable, came_true: bool) -> None:
        hits, tries = self._records[kind]
        self._records[kind] = hits * _MEMORY + came_true, tries * _MEMORY + 1

    def chance(self, kind: Hashable) -> float:
        hits, tries = self._records[kind]
        return (hits + _FIRST_CHANCE) / (tries + 1)


class Speculator:
    """For one reply. Guesses are scored against the reply whether or not they are checked, which costs no pass."""

    def __init__(self, ledger: Ledger, drafters: Sequence[Drafter]) -> None:
        self.ledger = ledger
        self._drafters = drafters if ledger.costs else ()
        self._limit = max(ledger.costs, default=1) - 1
        self._guesses: list[Guess] = []

    def follow(self, token: int) -> None:
        for guess in self._guesses:
            self.ledger.note_guess(guess.kinds[0], guess.tokens[0] == token)
        self._guesses = list(filter(None, (drafter.guess(token, self._limit) for drafter in self._drafters)))

    def draft(self, room: int) -> list[int]:
        """The tokens to run behind the last one, which may be none. `room` more tokens can be used."""
        best, draft = _MARGIN, list[int]()
        for guess in self._guesses:
            gains = self._gains(guess)
            for width, cost in self.ledger.costs.items():
                if width <= room and (pace := gains[min(width, len(gains)) - 1] / cost) > best:
                    best, draft = pace, [*guess.tokens, *[guess.tokens[-1]] * width][: width - 1]
        return draft

    def _gains(self, guess: Guess) -> list[float]:
        """How many tokens a pass is expected to give, by the number of guessed ones that it checks."""
        gains, chance = [1.0], 1.0
        for kind in guess.kinds:
            chance *= self.ledger.chance(kind)
            gains.append(gains[-1] + chance)
            if chance < _HOPELESS:
                break
        return gains
