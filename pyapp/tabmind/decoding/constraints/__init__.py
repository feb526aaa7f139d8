"""Holding a reply to a JSON schema, a regular expression, a grammar or a tool's parameters."""

from tabmind.decoding.constraints.validation import validate
from tabmind.decoding.constraints.values import check_schema

__all__ = ["check_schema", "validate"]
