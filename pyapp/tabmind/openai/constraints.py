"""What a request holds its answer to: a form, and tools. Each is tried here, where an error can name its field."""

from collections.abc import Mapping
from typing import Any

from tabmind.decoding.constraints import check_schema
from tabmind.decoding.constraints.demands import MAX_TOOLS
from tabmind.decoding.constraints.gbnf import gbnf
from tabmind.messages import Tool
from tabmind.openai.errors import ApiError, blaming
from tabmind.openai.fields import Fields
from tabmind.protocol.dialects import parameters_by_name

_MODES = ("auto", "none", "required")


def read_form(request: Fields, grammars: Mapping[str, str]) -> dict[str, Any]:
    """As arguments for `ReplyOptions`."""
    given = {
        "response_format": _schema_of(request.inner("response_format")),
        "json_schema": request.get("json_schema", dict),
        "grammar": request.get("grammar", str) or None,
    }
    match [(name, form) for name, form in given.items() if form is not None]:
        case []:
            return {}
        case [("grammar", source)]:
            if source not in grammars and "::=" not in source:
                request.refuse(
                    "grammar", f"Give GBNF, or one of the model's grammars: {', '.join(grammars) or 'none'}."
                )
            with blaming("grammar"):
                gbnf(source := grammars.get(source, source))
            return {"grammar": source}
        case [(name, schema)]:
            with blaming(name):
                check_schema(schema)
            return {"json_schema": schema}
        case several:
            raise ApiError(f"It can't be used together with {several[0][0]}.", several[1][0])


def _schema_of(form: Fields) -> Any:
    kind = form.choice("type", ["text", "json_object", "json_schema"]) if list(form) else "text"
    schema = None
    if kind == "json_schema" and "schema" not in form:
        schema = form.inner("json_schema").require("schema", dict)
    elif kind != "text":  # llama-server takes a schema here
        schema = form.get("schema", dict, default={"type": "object"})
    form.finish()
    return schema


def read_tools(request: Fields) -> dict[str, Any]:
    """As arguments for `ReplyOptions`."""
    tools = [_tool(fields) for fields in request.each("tools", request.get("tools", list, default=[]), MAX_TOOLS)]
    with blaming("tools"):
        names = parameters_by_name(tools)
    choice = request.get("tool_choice", str, dict, default="auto")
    if isinstance(choice, dict):
        named = Fields(choice, "tool_choice")
        choice = named.inner(named.choice("type", ["function"], "function")).require("name", str)
        if choice not in names or choice in _MODES:
            request.refuse(
                "tool_choice", f"{choice[:80]!r} can't be chosen. The tools are: {', '.join(names) or 'none'}."
            )
    elif choice not in _MODES:
        request.refuse("tool_choice", f"Use one of: {', '.join(_MODES)}, or an object that names a function.")
    elif choice == "required" and not tools:
        request.refuse("tool_choice", "A call is required, but there are no tools.")
    parallel = request.get("parallel_tool_calls", bool, default=True)
    return {"tools": tools, "tool_choice": choice, "parallel_calls": parallel}


def _tool(fields: Fields) -> Tool:
    function = fields.inner(fields.choice("type", ["function"]))
    parts = {
        "name": function.require("name", str),
        "description": function.get("description", str),
        "parameters": function.get("parameters", dict),
    }
    if parts["parameters"]:
        with blaming(function.place("parameters")):
            check_schema(parts["parameters"])
    return {"type": "function", "function": {name: part for name, part in parts.items() if part is not None}}
