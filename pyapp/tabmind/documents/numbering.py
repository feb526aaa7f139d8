"""The numbers of a DOCX file's lists and clauses, which the file stores only as rules."""

import re
from collections import defaultdict
from string import ascii_lowercase

from tabmind.documents.document import Unreadable
from tabmind.documents.office import Attributes

_MAX_RULES = 100_000
_ROMAN_UNITS = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")
_ROMAN_TENS = ("", "x", "xx", "xxx", "xl", "l", "lx", "lxx", "lxxx", "xc")


class Numbering:
    def __init__(self) -> None:
        self._rules: dict[tuple[str, int], dict[str, str]] = defaultdict(dict)  # by scheme and level
        self._schemes: dict[str, str] = {}  # by list
        self._restarts: dict[tuple[str, int], int] = {}  # by list and level
        self._styles: dict[str, dict[str, str]] = defaultdict(dict)
        self._counts: dict[str, dict[int, int]] = defaultdict(dict)  # by scheme, then level
        self._id, self._level = "", 0

    def learn(self, names: list[str], attributes: Attributes) -> None:
        """Hears the elements of the numbering and styles parts."""
        if len(self._rules) + len(self._schemes) + len(self._restarts) + len(self._styles) > _MAX_RULES:
            raise Unreadable(f"is too complex: it has over {_MAX_RULES:,} rules for its lists.")
        value = attributes.get("val", "")
        match names[1:]:
            case ["abstractNum" | "num" | "style"]:
                self._id = attributes.get("abstractNumId") or attributes.get("numId") or attributes.get("styleId", "")
            case ["abstractNum", "lvl"] | ["num", "lvlOverride"]:
                self._level = int(attributes.get("ilvl", 0))
            case ["abstractNum", "lvl", "start" | "numFmt" | "lvlText" as rule]:
                self._rules[self._id, self._level][rule] = value[:100]
            case ["num", "abstractNumId"]:
                self._schemes[self._id] = value
            case ["num", "lvlOverride", "startOverride"]:
                self._restarts[self._id, self._level] = int(value)
            case ["style", "pPr", "numPr", "numId" | "ilvl" as name]:
                self._styles[self._id][name] = value

    def next_label(self, properties: dict[str, str]) -> str:
        """For a paragraph with these `pStyle`, `numId` and `ilvl`."""
        properties = self._styles.get(properties.get("pStyle", ""), {}) | properties
        list_id, level = properties.get("numId", ""), int(properties.get("ilvl", 0))
        scheme = self._schemes.get(list_id, "")
        rule = self._rules.get((scheme, level))
        if not rule or not 0 <= level < 9:
            return ""
        if rule.get("numFmt") == "bullet":
            return "- "
        counts = {above: count for above, count in self._counts[scheme].items() if above <= level}
        following = counts[level] + 1 if level in counts else int(rule.get("start", 1))
        self._counts[scheme] = counts | {level: self._restarts.pop((list_id, level), following)}
        label = re.sub(r"%([1-9])", lambda match: self._spell(scheme, int(match[1]) - 1), rule.get("lvlText", ""))
        return f"{label} " if label else ""

    def _spell(self, scheme: str, level: int) -> str:
        rule = self._rules.get((scheme, level), {})
        number, form = self._counts[scheme].get(level, int(rule.get("start", 1))), rule.get("numFmt", "")
        spelt = str(number)
        if form.endswith("Letter") and 0 < number < 100:
            spelt = ascii_lowercase[(number - 1) % 26] * ((number + 25) // 26)
        elif form.endswith("Roman") and 0 < number < 100:
            spelt = _ROMAN_TENS[number // 10] + _ROMAN_UNITS[number % 10]
        return spelt.upper() if form.startswith("upper") else spelt
