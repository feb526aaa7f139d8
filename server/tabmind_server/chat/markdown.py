"""Markdown that arrives in pieces. Finished parts are drawn once, so a piece costs the same however long the text."""

from collections.abc import Iterator
from dataclasses import dataclass
from io import StringIO

from markdown_it import MarkdownIt
from markdown_it.token import Token
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import CodeBlock, Markdown
from rich.segment import Segment
from rich.syntax import Syntax

from tabmind_server.chat.inert import for_terminal

# A block that is still open is cut at this size. A table's columns, or the colours of code, may shift at the cut.
_OPEN_LINES, _OPEN_CHARACTERS = 16, 2000
# With these rules, rich would leave out what the model wrote.
_PARSER = MarkdownIt().enable(["strikethrough", "table"]).disable(["html_block", "html_inline", "image", "reference"])


class _BareCode(CodeBlock):
    """With no margins, so that it can be cut anywhere and copied as it is."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        if self.text:
            code = Syntax("", self.lexer_name, theme="ansi_dark", word_wrap=True).highlight(self.text.plain)
            code.remove_suffix("\n")
            yield code


class _Markdown(Markdown):
    elements = Markdown.elements | {"fence": _BareCode, "code_block": _BareCode}

    def __init__(self, source: str) -> None:
        super().__init__("", hyperlinks=False)
        self.parsed = _PARSER.parse(source)
        for token in (child for block in self.parsed for child in block.children or ()):
            if token.type == "softbreak":  # models mean their line breaks
                token.type = "hardbreak"


@dataclass(frozen=True)
class Part:
    source: str = ""
    spaced: bool = False  # an empty line sets it off from the part before

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Segment]:
        markdown = _Markdown(self.source)
        lines = console.render_lines(markdown, options.update(height=None), pad=False)
        if lines and not Segment.get_line_length(lines[0]) and markdown.parsed[0].type != "fence":
            del lines[0]  # rich starts a list, a quote or a table with an empty line
        if self.spaced and lines:
            yield Segment.line()
        for line in lines:
            # Parsing decodes entities and URLs, so it can make control characters of plain text.
            yield from (Segment(for_terminal(segment.text), segment.style) for segment in line)
            yield Segment.line()


class MarkdownStream:
    def __init__(self) -> None:
        self.open = Part()

    def feed(self, text: str) -> list[Part]:
        """The parts that `text` finishes. The rest is `open`."""
        finished = []
        for line in StringIO(for_terminal(text)):
            self.open = Part(self.open.source + line, self.open.spaced)
            if line.endswith("\n"):
                finished += self._cut_between_lines()
            while len(self.open.source.rpartition("\n")[2]) > _OPEN_CHARACTERS:
                finished.append(self._cut_within_line())
        return finished

    def _cut_between_lines(self) -> list[Part]:
        lines, tokens = list(StringIO(self.open.source)), _PARSER.parse(self.open.source)
        blocks = _starts(tokens, level=0)
        if len(blocks) > 1:
            return [self._cut(lines[: blocks[-1]], lines[blocks[-1] :], spaced=True)]
        if len(lines) <= _OPEN_LINES and len(self.open.source) <= _OPEN_CHARACTERS:
            return []
        items = _starts(tokens, level=1) if blocks and tokens[0].type.endswith("list_open") else []
        if len(items) > 1:
            return [self._cut(lines[: items[-1]], lines[items[-1] :])]
        head = _head(lines[:-1])
        return [self._cut(lines[:-1], [*head, lines[-1]])] if len(lines) > len(head) + 1 else []

    def _cut_within_line(self) -> Part:
        *lines, last = StringIO(self.open.source)
        end = last.rfind(" ", _OPEN_CHARACTERS // 2, _OPEN_CHARACTERS) + 1 or _OPEN_CHARACTERS
        return self._cut([*lines, last[:end]], [*_head(lines), last[end:]])

    def _cut(self, finished: list[str], rest: list[str], *, spaced: bool = False) -> Part:
        part, self.open = Part("".join(finished), self.open.spaced), Part("".join(rest), spaced)
        return part


def _starts(tokens: list[Token], level: int) -> list[int]:
    return [token.map[0] for token in tokens if token.level == level and token.map]


def _head(lines: list[str]) -> list[str]:
    """If a code block or table goes on past `lines`, the lines that open it."""
    for token in _PARSER.parse("".join([*lines, "        |\n"])):
        if token.type == "fence" and token.map and token.map[1] > len(lines):
            return [f"{token.markup}{token.info}\n"]
        if token.type == "table_open" and token.map and token.map[1] >= len(lines):
            return lines[token.map[0] : token.map[0] + 2]
    return []
