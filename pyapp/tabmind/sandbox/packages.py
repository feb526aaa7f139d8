"""What happens when code imports a package that is not installed."""

from collections.abc import Callable, Mapping


class PackageFinder:
    """The last finder on `sys.meta_path`, so a module in the workspace comes first."""

    def __init__(self, absent: Mapping[str, str | None], fetch: Callable[[str], None]) -> None:
        self._absent = absent
        self._fetch = fetch

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name not in self._absent:
            return
        if reason := self._absent[name]:
            raise ModuleNotFoundError(reason, name=name)
        self._fetch(name)
