"""Deciding when a thought has gone on long enough."""

_GRAM = 12
_SHORTEST_LOOP = 96


class ThoughtLimit:
    """Spent after `budget` tokens, or once the same run of tokens has come three times in a row."""

    def __init__(self, budget: int | None) -> None:
        self._budget = budget
        self._tokens: list[int] = []
        self._last_seen: dict[tuple[int, ...], int] = {}
        self._period = self._repeated = 0

    @property
    def spent(self) -> bool:
        looping = self._repeated >= max(2 * self._period, _SHORTEST_LOOP)
        return looping or (self._budget is not None and len(self._tokens) >= self._budget)

    def count(self, token: int) -> None:
        tokens = self._tokens
        tokens.append(token)
        gram = tuple(tokens[-_GRAM:])
        if self._period and tokens[-1 - self._period] == token:
            self._repeated += 1
        else:
            self._period = len(tokens) - self._last_seen.get(gram, len(tokens))
            self._repeated = _GRAM if self._period else 0
        self._last_seen[gram] = len(tokens)
