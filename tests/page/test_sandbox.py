"""What Python, bash and the user's tools can do, and their limits."""

import json

import pytest

from support.app import HOLD_SERVICE_WORKER
from support.sandbox import Result, Sandbox

FILES = {"data/numbers.csv": "1\n2\n", "same.txt": "same", "old.txt": "old"}
LARGE = "s=x; for i in $(seq 23); do s=$s$s; done; i=0;"
TOOLS = '''
from os.path import join
print("noise")

async def count(path: str, extra: int = 0) -> dict:
    """Counts lines."""
    print("noise")
    return {"lines": len(open(path).readlines()) + extra}

def _helper(): ...
'''


@pytest.fixture(scope="module")
def sandbox(browser, server):
    with browser.new_context() as context:
        context.add_init_script(HOLD_SERVICE_WORKER)
        page = context.new_page()
        page.goto(server.url)
        yield Sandbox(page)


def test_python_prints_as_a_notebook_does_and_hands_back_only_changed_regular_files(sandbox):
    code = """
import asyncio, os, sys, time
import numpy as np
print("é", file=sys.stderr)
time.sleep(0.01); await asyncio.sleep(0.01)
os.remove("old.txt"); os.symlink("/lib", "link"); os.symlink("/lib/order.json", "file-link")
open("same.txt", "w").write("same")
left_open = open("data/total.txt", "w"); left_open.write(str(np.loadtxt("data/numbers.csv").sum()))
np.fft.fft([1, 2]).real.tolist(), float(np.linalg.det(np.eye(2))), int(np.random.default_rng(0).integers(5, 6))
"""
    assert sandbox.python(code, FILES) == Result(
        "é\n([3.0, -1.0], 1.0, 5)\n", None, {"data/total.txt": "3.0"}, ["old.txt"]
    )


def test_a_traceback_has_the_users_frames_and_a_package_is_found_where_no_one_could_guess(sandbox):
    helper = "import json\ndef parse():\n    print(__import__('num' + 'py').arange(2))\n    json.loads('{')"
    sandbox.python("0")  # so that no spare holds numpy
    result = sandbox.python("print('once')\nimport helper\nhelper.parse()", {"helper.py": helper})
    assert (result.output, result.written) == ("once\n[0 1]\n", {})
    places = [line.strip() for line in result.error.splitlines() if "File" in line]
    assert places == ['File "<code>", line 3, in <module>', 'File "/workspace/helper.py", line 4, in parse']
    assert "JSONDecodeError" in result.error.splitlines()[-1]


def test_a_run_leaves_nothing_for_the_next_and_a_missing_package_names_those_there_are(sandbox):
    spoil = "import builtins, json; secret = 1; open('/tmp/left', 'w').write('x'); builtins.print = json.dumps = None"
    sandbox.python(spoil, FILES)
    result = sandbox.python("import os; print('secret' in dir(), os.listdir('/tmp'), os.listdir())\nimport scipy")
    assert result.output == "False [] []\n"
    assert "No module named 'scipy'" in result.error and "numpy, pandas and matplotlib" in result.error


def test_user_tools_are_described_and_called_at_once(sandbox):
    call = {
        "kind": "call_tool",
        "source": TOOLS,
        "name": "count",
        "arguments": {"path": "data/numbers.csv", "extra": 1},
    }
    described, called = sandbox.together([{"kind": "describe_tools", "source": TOOLS}, call], FILES)
    [tool] = json.loads(described.output)
    assert (tool["function"]["name"], tool["function"]["parameters"]["required"]) == ("count", ["path"])
    assert called == Result('{"lines": 3}', None, {}, [])


def test_bash_works_on_the_workspace(sandbox):
    command = """
awk '{sum += $1} END {printf "%.1f\\n", sum}' data/numbers.csv > data/total.txt
echo é | gzip | gunzip; diff same.txt old.txt | wc -l; jq -n '1 + 1'; printf abc | sha256sum | cut -c-4
rm old.txt; touch same.txt; ln -s /bin link; pwd; echo bad >&2; exit 3
"""
    assert sandbox.bash(command, FILES) == Result(
        "é\n6\n2\nba78\n/workspace\nbad\n", "Exit status 3", {"data/total.txt": "3.0\n"}, ["old.txt"]
    )


def test_an_endless_loop_is_ended_with_its_output_capped(sandbox):
    result = sandbox.python("open('half.txt', 'w').close()\nwhile True: print('x' * 99)", seconds=1)
    assert "time limit of 1 s" in result.error and result.written == {}
    assert len(result.output) == 1_000_000 and result.output.endswith("output was cut.]")
    assert "time limit of 0.2 s" in sandbox.bash("sleep 20", seconds=0.2).error


@pytest.mark.parametrize("stop_after", [0.001, 1])
def test_stop_ends_a_run_at_any_point(sandbox, stop_after):
    assert sandbox.bash("sleep 20", stop_after=stop_after).error == "Stopped."
    assert sandbox.bash("echo next").output == "next\n"


def test_python_is_held_to_its_disk_and_its_heap(sandbox):
    code = """
import itertools, os
def attempt(fill):
    try: fill()
    except OSError as error: print(error.strerror)
def write(descriptor):
    while True: os.write(descriptor, bytes(10**7))
file = os.open("/tmp/file", os.O_WRONLY | os.O_CREAT)
attempt(lambda: os.truncate(file, 2**30))
attempt(lambda: write(file))
attempt(lambda: write(os.pipe()[1]))
attempt(lambda: [os.mkdir(f"/tmp/{name}") for name in itertools.count()])
hoard = []
try:
    while True: hoard.append(bytes(2**24))
finally: print(900 < len(hoard) * 16 < 1024)
"""
    result = sandbox.python(code)
    assert result.output == "No space left on device\n" * 4 + "True\n"
    assert result.error.endswith("MemoryError\nPython's memory is limited to 1024 MB.")


def test_python_cannot_allocate_in_javascript(sandbox):
    code = """
for name in ("js", "pyodide_js"):
    try: __import__(name)
    except ImportError: print("no", name)
from pyodide.ffi import to_js
hoard = []
while True: hoard.append(to_js(bytes(10**7)))
"""
    result = sandbox.python(code)
    assert result.output == "no js\nno pyodide_js\n"
    assert "JavaScript can't be reached" in result.error


@pytest.mark.parametrize(
    ("command", "told"),
    [
        ("s=x; while true; do s=$s$s; done", "string length limit"),
        (LARGE + 'while true; do declare v$((i++))="${s^^}$i"; done', "memory limit of 256 MB"),
        (LARGE + 'while true; do a[i++]="${s^^}$i"; done', "memory limit of 256 MB"),
        ("""awk 'BEGIN {s = "x"; for (; i < 23; i++) s = s s; while (1) a[i++] = toupper(s i)}'""", "memory limit"),
        ("""jq -n '[range(99999) | "x" * 8000000 + tostring | ascii_upcase]'""", "memory limit of 256 MB"),
        (LARGE + "echo $s > /tmp/0; while true; do cat /tmp/0 /tmp/0 /tmp/0 > /tmp/f$((i++)); done", "exceeded"),
    ],
    ids=["one string", "variables", "array", "awk", "jq", "files"],
)
def test_bash_is_held_to_its_memory(sandbox, command, told):
    result = sandbox.bash(command)
    assert result.error and told in result.output + result.error


def test_a_workspace_that_outgrows_its_limits_is_not_handed_back(sandbox):
    result = sandbox.bash("rm old.txt; touch {1..2000}", FILES)
    assert (result.written, result.deleted) == ({}, []) and "at most 2000 files" in result.error
