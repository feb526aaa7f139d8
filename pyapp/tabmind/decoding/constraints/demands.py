"""What a reply's options ask of its text."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

from tabmind.decoding.constraints.gbnf import gbnf
from tabmind.decoding.constraints.language import ANY_TEXT, NOTHING, Language, chain, either, repeat, without
from tabmind.decoding.constraints.patterns import regex
from tabmind.decoding.constraints.schema import Schema, read_schema
from tabmind.decoding.constraints.values import build_language, json_language
from tabmind.decoding.options import ReplyOptions
from tabmind.errors import TabmindError
from tabmind.protocol.dialects import Dialect, parameters_by_name

MAX_TOOLS = 128
MAX_HELD_CALLS = 16


@dataclass(frozen=True)
class Demands:
    answer: Language | None  # the whole answer, if it isn't free
    call: Language  # any call, from its opening tag

    @property
    def forbids_calls(self) -> bool:
        return self.call is NOTHING


def demands_of(options: ReplyOptions, dialect: Dialect) -> Demands:
    form = _form(options)
    tools, choice = parameters_by_name(options.tools), options.tool_choice
    if len(tools) > MAX_TOOLS:
        raise TabmindError(f"A reply can have at most {MAX_TOOLS} tools.")
    if choice == "none":
        tools = {}
    elif choice in tools and choice not in {"auto", "required"}:
        tools = {choice: tools[choice]}
    elif choice != "auto" and not (choice == "required" and tools):
        raise TabmindError(f"tool_choice is {choice!r}, but the tools are: {', '.join(tools) or 'none'}.")
    # The token that closes a call may bring some space with it.
    call = chain(either(*(_call(dialect, *tool) for tool in tools.items())), regex(r"[ \n]{0,8}"))
    calls = repeat(call, 1, MAX_HELD_CALLS) if options.parallel_calls else call
    if choice not in {"auto", "none"}:
        return Demands(calls if choice == "required" else call, call)
    if form and tools:
        text = without(form, chain(dialect.tag, ANY_TEXT))
        return Demands(either(text, calls), call)
    return Demands(form, call)


def _form(options: ReplyOptions) -> Language | None:
    if sum(given is not None for given in (options.json_schema, options.regex, options.grammar)) > 1:
        raise TabmindError("A reply can be held to just one of a JSON schema, a regex and a grammar.")
    if options.json_schema is not None:
        return json_language(read_schema(options.json_schema))
    if options.regex is not None:
        if regex(options.regex) is NOTHING:
            raise TabmindError(f"No text matches the pattern {options.regex[:80]!r}.")
        return regex(options.regex)
    return None if options.grammar is None else gbnf(options.grammar)


def _call(dialect: Dialect, name: str, parameters: Mapping[str, object]) -> Language:
    try:
        return _call_of_schema(dialect, name, read_schema(parameters))
    except TabmindError as error:
        raise TabmindError(f"The tool {name} can't be used. {error}") from error


@lru_cache(2 * MAX_TOOLS)
def _call_of_schema(dialect: Dialect, name: str, parameters: Schema) -> Language:
    return build_language(lambda values: dialect.valid_calls(values, name, (parameters, _OBJECT)))


_OBJECT = Schema(frozenset({"object"}))
