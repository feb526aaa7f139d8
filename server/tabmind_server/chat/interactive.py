"""The conversation at a terminal. Nothing typed is written to disk."""

import re
import signal
import sys
from contextlib import closing
from typing import Any

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.key_binding import KeyBindings
from rich.console import Console
from rich.text import Text

from tabmind.errors import TabmindError
from tabmind_server.chat.display import CUT_OFF, note, show_reply
from tabmind_server.chat.inert import for_terminal
from tabmind_server.library import Assistant

_COMMANDS = {
    "/clear": "start a new conversation",
    "/retry": "answer the last message again",
    "/think": "turn thinking off or on",
    "/help": "show this list",
    "/exit": "leave, as Ctrl+D does",
}
_KEYS = "Alt+Enter starts a new line. Ctrl+C stops a reply. Up and Ctrl+R recall what you typed."
_COMMAND = re.compile(r"/[a-z]+")  # a path such as /etc/hosts is a message


class Conversation:
    def __init__(self, assistant: Assistant, options: dict[str, Any]) -> None:
        self._assistant, self._options = assistant, options
        self._console = Console()
        self._last: tuple[str, int] | None = None  # a message, and the length of the history before it

    def run(self) -> None:
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # unlike Ctrl+C, it ends the program
        keys = KeyBindings()
        keys.add("escape", "enter")(lambda event: event.current_buffer.newline(copy_margin=False))
        completer = WordCompleter(list(_COMMANDS), meta_dict=_COMMANDS, sentence=True)
        lines: PromptSession[str] = PromptSession(
            "> ", key_bindings=keys, completer=completer, complete_while_typing=False, reserve_space_for_menu=0
        )
        self._tell(f"{self._assistant.name} is ready. /help lists the commands, and Ctrl+D leaves.")
        while True:
            try:
                if (line := lines.prompt()).strip() == "/exit":
                    return
                if _COMMAND.fullmatch(line.strip()):
                    self._obey(line.strip())
                elif line.strip():
                    self._answer(line)
            except EOFError:
                return
            except KeyboardInterrupt:
                self._tell("Stopped. Ctrl+D leaves.")
            except TabmindError as error:
                self._console.print(Text(for_terminal(str(error)) + "\n", "red"))

    def _answer(self, message: str) -> None:
        self._last = message, len(self._assistant.history)
        with closing(self._assistant.stream(message, **self._options)) as events:
            end = show_reply(self._console, events, as_json=self._options["json_schema"] is not None)
        if end.reason == "length":
            self._console.print(note(CUT_OFF))
        speed = f", {end.stats.tokens_per_second:.0f} a second" if end.stats.tokens_per_second else ""
        self._tell(f"{end.stats.output_tokens:,} tokens{speed}")

    def _obey(self, command: str) -> None:
        match command:
            case "/clear":
                self._assistant.clear()
                self._last = None
                self._tell("This is a new conversation.")
            case "/retry":
                if self._last is None:
                    raise TabmindError("There is no message to answer again.")
                message, before = self._last
                del self._assistant.history[before:]
                self._answer(message)
            case "/think":
                self._options["thinking"] = not self._options["thinking"]
                self._tell(f"Thinking is {'on' if self._options['thinking'] else 'off'}.")
            case "/help":
                self._tell("".join(f"{name:8}{summary}\n" for name, summary in _COMMANDS.items()) + _KEYS)
            case _:
                raise TabmindError(f"{command} is no command. Use one of: {', '.join(_COMMANDS)}.")

    def _tell(self, text: str) -> None:
        self._console.print(note(text + "\n"))
