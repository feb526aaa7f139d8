"""`<function name="f"><param name="k">v</param></function>`, as MiniCPM5 writes it.

It only looks like XML: a value is taken as it stands, with its whitespace and with no entities.
"""

import json
import re
from typing import Any

from tabmind.decoding.constraints.intersection import all_of, pruned
from tabmind.decoding.constraints.language import (
    ANY_TEXT,
    NOTHING,
    Language,
    chain,
    containing,
    either,
    literal,
    repeat,
    without,
)
from tabmind.decoding.constraints.patterns import regex
from tabmind.decoding.constraints.schema import TYPES
from tabmind.decoding.constraints.values import Schemas, Values, constants, members, strings
from tabmind.messages import ToolCall
from tabmind.protocol.arguments import typed_argument
from tabmind.protocol.dialects import NAME, Dialect, Escape, Parameters

_CDATA, _SPLICE = "<![CDATA[", "]]><![CDATA["
_SPACE, _GAP = r"[ \t\r\n]*", r"[ \t\r\n]{0,40}"
_HEAD = f'<function name="({NAME})">'
_CDATA_START, _CDATA_END = rf"{_SPACE}<!\[CDATA\[", rf"\]\]>{_SPACE}</param>"
_NEXT = rf'{_SPACE}(?:<param name="|</function>)'
_PARAM = re.compile(rf'<param name="({NAME})">(?:{_CDATA_START}(.*?){_CDATA_END}|(.*?)</param>(?={_NEXT}))', re.DOTALL)


def _read(text: str, tools: Parameters) -> tuple[str, dict[str, Any]]:
    name, arguments = text.split('"', 2)[1], {}
    for param in _PARAM.finditer(text):
        key, wrapped, bare = param.groups()
        value = bare if wrapped is None else wrapped.replace(_SPLICE, "")
        arguments[key] = typed_argument(tools.get(name, {}), key, value, prefer_text=wrapped is not None)
    return name, arguments


def _write(call: ToolCall, escape: Escape) -> str:
    params = "".join(f'<param name="{escape(k)}">{escape(_written(v))}</param>' for k, v in call.arguments.items())
    return f'<function name="{escape(call.name)}">{params}</function>'


def _written(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    if re.search("[<&\n]" if isinstance(value, str) else "</param>", text):
        return _CDATA + text.replace("]]>", f"]]{_SPLICE}>") + "]]>"
    return text


def _value(text: Language, bare_end: str, *, prune: bool = False) -> Language:
    """`text`, bare or in CDATA, and the tag that closes it."""
    bare = without(text, either(chain(regex(_CDATA_START), ANY_TEXT), containing(regex(bare_end))))
    wrapped = without(text, containing(regex(_CDATA_END)))
    if text is not ANY_TEXT:  # the splice is no part of the value, so it would upset a length or a pattern
        wrapped = without(wrapped, containing(_SPLICE))
    if prune:  # where `text` may insist on a closing tag of its own
        bare, wrapped = pruned(bare), pruned(wrapped)
    return chain(either(bare, chain(regex(_GAP), _CDATA, wrapped, "]]>", regex(_GAP))), "</param>")


def _valid_calls(values: Values, name: str, parameters: Schemas) -> Language:
    def param(key: str | Language, schemas: Schemas) -> Language:
        cases = list(values.cases(schemas))
        text = either(*map(strings, cases))
        if text is ANY_TEXT:
            value = _value(text, "</param>")
        else:
            others = either(*(values.of_case(case, TYPES - {"string"}) for case in cases))
            listed = any(map(constants, cases))
            value = either(_value(text, "</param>", prune=True), _value(others, "</param>", prune=listed))
        if isinstance(key, str):
            key = literal(key) if re.fullmatch(NAME, key) else NOTHING
        else:
            key = all_of(key, regex(NAME))
        return chain('<param name="', key, '">', value, regex(_GAP))

    calls = []
    for case in values.cases(parameters):
        if (listed := constants(case)) is not None:
            calls += [literal(_write(ToolCall("", name, arguments), str)) for arguments in listed]
        elif all("object" in schema.types for schema in case):
            params = members(case, param, literal(""), literal(""))
            calls.append(chain(f'<function name="{name}">', regex(_GAP), params, "</function>"))
    return either(*calls)


_ANY_PARAM = chain(regex(f'<param name="{NAME}">'), _value(ANY_TEXT, f"</param>{_NEXT}"), regex(_SPACE))

DIALECT = Dialect(
    tag="<function",
    intent=re.compile('<function name="'),
    opening=regex(f"{_HEAD}{_GAP}<(param|/function>)"),
    named=re.compile(_HEAD),
    syntax=chain(regex(_HEAD + _SPACE), repeat(_ANY_PARAM), "</function>"),
    read=_read,
    write=_write,
    valid_calls=_valid_calls,
)
