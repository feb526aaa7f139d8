"""Finding where a call opens in an answer, passing over code and mere mentions of its tag."""

from tabmind.decoding.constraints.language import NOTHING
from tabmind.protocol.dialects import Dialect

_SENTENCE_ENDS = ".:!?\u3002\uff1a\uff01\uff1f"
_FENCE_LENGTH = 3


class Prose:
    """Its state is all plain values, so a shallow copy can try a token out."""

    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self.held = ""  # what may yet open a call
        self._opening = dialect.opening
        self._last = ""  # the line's last character but for spaces
        self._run = ""  # backticks or tildes, while more may come
        self._run_starts_line = False
        self._fence = self._inline = ""  # the runs that opened the code that we are in

    @property
    def between_sentences(self) -> bool:
        return self._last in _SENTENCE_ENDS

    def feed(self, text: str, start: int = 0) -> tuple[str, str, int]:
        """Read from `start` until a call opens. Gives the prose, the call's opening if any, and where reading ended."""
        prose: list[str] = []
        for at in range(start, len(text)):
            if opening := self._take(text[at], prose):
                return "".join(prose), opening, at + 1
        return "".join(prose), "", len(text)

    def _take(self, character: str, prose: list[str]) -> str:
        if self._run and character != self._run[0]:
            self._end_run()
        if not self.held and (character != "<" or self._fence or self._inline):
            self._pass(character, prose)
            return ""
        held, rest = self.held + character, self._opening.after(ord(character))
        if rest is not NOTHING and not rest.complete:
            self.held, self._opening = held, rest
            return ""
        self.held, self._opening = "", self._dialect.opening
        if rest.complete:
            self._last = ""
            return held
        self._pass(held[0], prose)
        for again in held[1:]:  # too short to hold a whole opening, but it may end in the start of one
            self._take(again, prose)
        return ""

    def _pass(self, character: str, prose: list[str]) -> None:
        prose.append(character)
        if character in "`~":
            if not self._run:
                self._run_starts_line = not self._last
            self._run += character
        if character == "\n":
            # A stray backtick hides calls only to the end of its line.
            self._last = self._inline = ""
        elif character not in " \t\r":
            self._last = character

    def _end_run(self) -> None:
        run, self._run = self._run, ""
        if self._inline:
            if run == self._inline:
                self._fence = self._inline = ""
        elif self._fence:
            if self._run_starts_line and run.startswith(self._fence):
                self._fence = ""
        elif self._run_starts_line and len(run) >= _FENCE_LENGTH:
            self._fence = self._inline = run  # which the same run on this line closes again
        elif run[0] == "`":
            self._inline = run
