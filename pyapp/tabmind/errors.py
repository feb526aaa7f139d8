class TabmindError(Exception):
    """A failure whose message names the cause and the fix, and is shown to the user as it is."""
