from tabmind.errors import TabmindError


class NotAdoptable(TabmindError):
    """The graph can't be shown to give the same logits on the graph contract, so it has to run as published."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"This graph can't use the fast path: {reason}.")
        self.reason = reason
