"""Runs source as a notebook runs a cell."""

import ast
import asyncio
import inspect
import linecache
import sys
from types import ModuleType

FILENAME = "<code>"


def run_cell(source: str) -> None:
    value = execute(source, ModuleType("__main__"))
    if value is not None and not source.rstrip().endswith(";"):
        print(repr(value))


def execute(source: str, module: ModuleType) -> object:
    """Gives the value of a closing expression. `await` may stand at the top level."""
    sys.modules[module.__name__] = module
    linecache.cache[FILENAME] = (len(source), None, source.splitlines(keepends=True), FILENAME)
    tree = ast.parse(source, FILENAME)
    last = tree.body[-1] if tree.body else None
    if isinstance(last, ast.Expr):
        tree.body[-1] = ast.copy_location(ast.Assign([ast.Name("__value__", ast.Store())], last.value), last)
    code = compile(ast.fix_missing_locations(tree), FILENAME, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    pending = eval(code, vars(module))
    if code.co_flags & inspect.CO_COROUTINE:
        asyncio.run(pending)
    return vars(module).pop("__value__", None)
