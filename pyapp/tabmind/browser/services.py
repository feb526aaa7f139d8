"""What the page can ask of Python at any time. A service is a class, made when it is first needed."""

from collections.abc import Callable
from dataclasses import asdict, is_dataclass
from importlib import import_module
from typing import Any

from js import Object
from pyodide.ffi import to_js

from tabmind.browser.bridge import JsError, JsObject, explain
from tabmind.browser.files import PageStorage
from tabmind.errors import TabmindError
from tabmind.workspace.workspace import Workspace


class Services:
    def __init__(self, host: JsObject, tell: Callable[[object], None]) -> None:
        self.host, self.tell = host, tell
        self.workspace = Workspace(PageStorage(host.workspace))
        self._made: dict[str, Any] = {}

    def get(self, name: str) -> Any:
        """For `files`, the class `Files` of `tabmind.browser.files`."""
        if name not in self._made:
            self._made[name] = getattr(import_module(f"tabmind.browser.{name}"), name.title())(self)
        return self._made[name]

    async def ask(self, service: str, method: str, values: JsObject, signal: JsObject) -> JsObject:
        """An error is a part of the answer, as an exception would reach the page as a traceback."""
        try:
            result = await getattr(self.get(service), method)(values, signal)
            answer = {"result": asdict(result) if is_dataclass(result) and not isinstance(result, type) else result}
        except (TabmindError, JsError) as error:
            answer = {"error": explain(error)}
        return to_js(answer, dict_converter=Object.fromEntries, create_pyproxies=False)
