class TabmindError(Exception):
    """A failure whose message names the cause and the fix, and is shown to the user as it is."""


class InvalidNumbers(TabmindError):
    def __init__(self) -> None:
        super().__init__("The model produced invalid numbers. Load it again, with another device setting if need be.")


class PromptTooLong(TabmindError):
    def __init__(self, tokens: int, capacity: int) -> None:
        super().__init__(
            f"The prompt has {tokens:,} tokens, and the context holds {capacity:,} with the reply. "
            "Shorten it, or give the model a larger context."
        )
