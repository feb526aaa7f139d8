import json
import os
import select
import subprocess
import sys
import time

import pytest

from support.servers import COMMAND

NAME = {"type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"], "additionalProperties": False}
ENDLESS = json.dumps({"type": "array", "items": {"const": "again and again"}, "minItems": 400})


@pytest.fixture
def command(tiny, home):
    return [*COMMAND, "chat", "--model", tiny, "--threads", "1", "--temperature", "0"]


def ask(command, *arguments, stdin=b""):
    return subprocess.run([*command, *arguments], input=stdin, capture_output=True, timeout=120)


def test_a_pipe_gets_only_the_answer_to_the_prompt_and_standard_input(command, tiny):
    from tabmind_server.chat.inert import for_pipe
    from tabmind_server.library import load

    done = ask(command, "--max-tokens", "12", "Sum", "up:", stdin="héllo 漢\n".encode())
    expected = load(tiny).generate("Sum up:\n\nhéllo 漢", temperature=0, max_tokens=12).text
    assert (done.returncode, done.stdout.decode()) == (0, for_pipe(expected).removesuffix("\n") + "\n")
    assert b"cut off" in done.stderr


def test_a_schema_from_a_file_holds_the_answer(command, home):
    (home / "schema.json").write_text(json.dumps(NAME))
    done = ask(command, "--schema", "schema.json", "Well?")
    assert done.returncode == 0 and json.loads(done.stdout).keys() == {"ok"}


@pytest.mark.parametrize(
    ("arguments", "stdin", "words"),
    [
        (["--schema", ENDLESS, "--max-tokens", "3", "Hi"], b"", "not complete"),
        (["--schema", "{oops", "Hi"], b"", "--schema"),
        ([], b" \n", "no prompt"),
        ([], b"\xff\xfe", "not UTF-8"),
        ([], b"a" * 2_000_000, "1,000,000 characters"),
    ],
    ids=range(5),
)
def test_a_failure_ends_with_status_1_and_its_cause(command, arguments, stdin, words):
    done = ask(command, *arguments, stdin=stdin)
    assert done.returncode == 1 and words in done.stderr.decode() and b"Traceback" not in done.stderr


def test_a_reader_that_leaves_ends_the_command_quietly(command):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*command, "Hi"], **pipes) as process:
        process.stdout.close()
        assert process.wait(120) == 141 and b"Error" not in process.stderr.read()


def test_help_imports_nothing_heavy():
    done = subprocess.run([sys.executable, "-X", "importtime", *COMMAND[1:], "--help"], capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "argparse" in imported and "chat" in done.stdout
    assert not imported & {"asyncio", "numpy", "pydantic", "rich", "httpx", "onnxruntime"}


class Terminal:
    def __init__(self, command):
        import pty

        self._screen, theirs = pty.openpty()
        # The launcher makes it the controlling terminal, so that Ctrl+C is a signal.
        launcher = [sys.executable, "-c", "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"]
        env = os.environ | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1", "COLUMNS": "100"}
        self.process = subprocess.Popen([*launcher, *command], stdin=theirs, env=env)
        os.close(theirs)
        self._unread = b""

    def wait_for(self, text):
        deadline = time.monotonic() + 120
        while text.encode() not in self._unread:
            assert select.select([self._screen], [], [], max(deadline - time.monotonic(), 0))[0], self._unread
            self._unread += os.read(self._screen, 65536)
        self._unread = self._unread.partition(text.encode())[2]

    def press(self, keys):
        os.write(self._screen, keys.encode())

    def enter(self, keys, expected):
        self.wait_for("\x1b[?2004h")  # the prompt turns bracketed paste on
        self.press(keys + "\r")
        self.wait_for(expected)


@pytest.fixture
def terminal(command):
    if sys.platform == "win32":
        pytest.skip("Windows has no pty")
    opened = Terminal([*command, "--schema", ENDLESS, "--seed", "1"])  # or drafts would end it in a moment
    yield opened
    opened.process.kill()
    opened.process.wait()


def test_a_conversation_outlives_ctrl_c_and_errors_and_leaves_nothing_on_disk(terminal, home):
    terminal.enter("/nope", "is no command")
    terminal.enter("a secret", "again and")
    terminal.press("\x03")
    terminal.wait_for("Stopped.")
    terminal.enter("\x1b[A\x1b[A", "/nope is no command")
    terminal.enter("/clear", "new conversation")
    terminal.enter("/retry", "no message")
    terminal.wait_for("\x1b[?2004h")
    terminal.press("\x04")
    assert terminal.process.wait(60) == 0
    assert not any(b"a secret" in path.read_bytes() for path in home.rglob("*") if path.is_file())


def test_terminating_it_during_a_reply_ends_the_program(terminal):
    terminal.enter("Hi", "again and")
    terminal.process.terminate()
    terminal.wait_for("\x1b[?25h")  # the cursor is back
    assert terminal.process.wait(60) == 143
