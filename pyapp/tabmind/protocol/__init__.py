"""A streamed reply to its parts."""

from tabmind.protocol.reply import parse_reply

__all__ = ["parse_reply"]
