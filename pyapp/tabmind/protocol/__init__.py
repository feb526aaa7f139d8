"""A streamed reply to its parts."""
