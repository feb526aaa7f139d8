"""The built-in catalogue, with the user's tabmind.toml laid over it."""

import difflib
import re
import tomllib
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from tabmind.errors import TabmindError
from tabmind_server.home import home
from tabmind_server.models.entries import Config, Entry, InitialMessage

_CATALOGUE = Path(__file__).with_name("catalogue.toml")
_FILE = "tabmind.toml"
# What the catalogue knows of one set of files says nothing of another.
_OUTDATED_BY = {
    "source": ("revision", "sha256", "facts", "credit"),
    "revision": ("sha256", "facts"),
    "sha256": ("facts",),
}
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def is_url(source: str) -> bool:
    return source.startswith(("http://", "https://"))


def resolve_source(source: str, base: Path) -> str:
    """A URL or a hub id as it is, and a folder as an absolute path."""
    if is_url(source):
        return source.rstrip("/")
    folder = base / Path(source).expanduser()
    if folder.is_dir() or not _HUB_ID.fullmatch(source):
        return str(folder.resolve())
    return source


def load_config(path: Path | None = None) -> Config:
    tables = tomllib.loads(_CATALOGUE.read_text(encoding="utf-8"))
    path = path or next((file for file in (Path(_FILE), home() / _FILE) if file.exists()), None)
    if path:
        try:
            _overlay(tables, tomllib.loads(path.read_text(encoding="utf-8-sig")), path.parent)
        except (OSError, ValueError) as error:
            raise TabmindError(f"{path} can't be read: {error}") from error
    try:
        config = Config.model_validate(tables)
    except ValidationError as error:
        raise TabmindError("\n".join(f"{path}: {_explain(detail)}" for detail in error.errors())) from error
    if config.default not in config.models:
        raise TabmindError(f"{path}: default: {config.default!r} is no model. Use one of: {', '.join(config.models)}.")
    return config


def _overlay(tables: dict[str, Any], user: dict[str, Any], base: Path) -> None:
    models = user.pop("models", {})
    if not isinstance(models, dict) or not all(isinstance(table, dict) for table in models.values()):
        raise ValueError('models: give each model a table of its own, as in [models."My-Model"].')
    tables.update(user)
    for name, table in models.items():
        built_in = dict(tables["models"].get(name, {}))
        if isinstance(table.get("source"), str):
            table["source"] = resolve_source(table["source"], base)
        changed = {key for key in _OUTDATED_BY if key in table and table[key] != built_in.get(key)}
        for key in {key for cause in changed for key in _OUTDATED_BY[cause]}:
            built_in.pop(key, None)
        if isinstance(table.get("sampling"), dict):
            table["sampling"] = built_in.get("sampling", {}) | table["sampling"]
        tables["models"][name] = built_in | table


def _explain(detail: ErrorDetails) -> str:
    place = [str(part) for part in detail["loc"] if part != "[key]"]
    key = ".".join(f'"{part}"' if "." in part else part for part in place)
    if detail["type"] == "extra_forbidden":
        table = Config if len(place) == 1 else InitialMessage if "initial_messages" in place else Entry
        known = [name for name in table.model_fields if name != "facts"]
        if close := difflib.get_close_matches(place[-1], known, n=1):
            return f"{key}: unknown key. Did you mean {close[0]}?"
        if table is Entry and isinstance(detail["input"], dict):
            return f'{key}: unknown key. Put a name with a dot in quotes: [models."{".".join(place[1:])}"].'
        return f"{key}: unknown key. Use one of: {', '.join(known)}."
    if detail["type"] == "missing":
        return f"{key}: this key is required." + (" Give a hub id, a URL or a folder." * (place[-1] == "source"))
    if detail["type"] == "string_pattern_mismatch":
        return f"{key}: use " + (
            "64 hexadecimal digits." if "sha256" in place else "letters, digits, '.', '_' and '-'."
        )
    if detail["type"] == "value_error":
        return f"{key}: {detail['ctx']['error']}"
    return f"{key}: {detail['msg']}, not {detail['input']!r}."


def choose(config: Config, wanted: list[str]) -> dict[str, Entry]:
    """The models named by catalogue name, hub id, URL or folder. With none: all, the default first."""
    if not wanted:
        return {config.default: config.models[config.default]} | config.models
    chosen: dict[str, Entry] = {}
    for given in wanted:
        source = resolve_source(given, Path())
        known = [name for name, entry in config.models.items() if given.lower() in {name.lower(), entry.source.lower()}]
        if known and not Path(given).is_dir():
            name, entry = known[0], config.models[known[0]]
        else:
            if Path(source).is_absolute() and not Path(source).is_dir():
                raise TabmindError(
                    f"There is no model or folder {given}. Give a folder, a hub id such as owner/name, "
                    f"or one of: {', '.join(config.models)}."
                )
            name = re.sub(r"[^A-Za-z0-9._-]+", "-", Path(source).name).strip("-._")[:96] or "model"
            entry = Entry(source=source)
        if chosen.setdefault(name, entry) != entry:
            raise TabmindError(f"Two of these models are called {name}. Name them apart in {_FILE}.")
    return chosen
