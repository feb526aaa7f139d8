import io
import zipfile
from typing import Annotated, Literal, TypedDict

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.reference import run
from support.storage import workspace_with
from tabmind.errors import TabmindError
from tabmind.tools.code import CodeTools, Ran
from tabmind.tools.files import FileTools
from tabmind.tools.function import describe
from tabmind.workspace import workspace as limits
from tabmind.workspace.changes import describe_change
from tabmind.workspace.paths import clean_path


class Point(TypedDict):
    x: float


def test_a_typed_function_with_a_docstring_is_a_tool():
    def plot(points: list[Point], style: Literal["dot", "line"] = "dot", title: Annotated[str | None, "On top"] = None):
        """Draw points.

        Args:
            points: In order.
        """

    function = describe(plot)["function"]
    assert (function["name"], function["description"]) == ("plot", "Draw points.")
    assert function["parameters"]["required"] == ["points"]
    points, style, title = function["parameters"]["properties"].values()
    assert (points["description"], points["items"]["properties"]) == ("In order.", {"x": {"type": "number"}})
    assert style == {"enum": ["dot", "line"]}
    assert title == {"anyOf": [{"type": "string"}, {"type": "null"}], "description": "On top"}


def test_a_function_that_cannot_be_a_tool_is_refused_with_the_cause():
    def untyped(count):
        """Doc."""

    def odd(data: bytes):
        """Doc."""

    for function, cause in ((untyped, "count of untyped"), (odd, "JSON can't carry"), (lambda: 0, "docstring")):
        with pytest.raises(TabmindError, match=cause):
            describe(function)


@pytest.mark.parametrize("given", ["a/b.txt", "./a//b.txt", "/workspace/a/b.txt", "a\\b.txt", "c/../a/b.txt"])
def test_spellings_of_a_path_agree(given):
    assert clean_path(given) == "a/b.txt"


@given(st.lists(st.sampled_from(["..", ".", "/", "\\", "a", "workspace", "C:", "\0"]), max_size=8).map("".join))
def test_no_path_leaves_the_workspace(given):
    try:
        parts = clean_path(given).split("/")
    except TabmindError as error:
        assert "outside" in str(error) or "Name a file" in str(error) or "\0" in given
    else:
        assert not {"", ".", ".."} & set(parts)


@given(st.lists(st.dictionaries(st.sampled_from(["a", "b", "d/c"]), st.none() | st.binary(max_size=3)), max_size=5))
def test_undoing_every_change_restores_the_files(steps):
    workspace, files = workspace_with({"a": b"first"})
    changes = [run(workspace.change(step)) for step in steps]
    for change in reversed(changes):
        if change.files:
            run(workspace.undo(change.id))
    assert files == {"a": b"first"}


def test_undo_never_destroys_later_work():
    workspace, files = workspace_with()
    first = run(workspace.change({"a": b"1"}))
    run(workspace.change({"a": b"2"}))
    with pytest.raises(TabmindError, match="changed since"):
        run(workspace.undo(first.id))
    assert files == {"a": b"2"}


def test_a_change_past_a_limit_changes_nothing(monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 10)
    workspace, files = workspace_with({"a": b"1"})
    for change, cause in (({"a": None, "b": bytes(11)}, "at most"), ({"a/b": b""}, "both a file and a folder")):
        with pytest.raises(TabmindError, match=cause):
            run(workspace.change(change))
    assert files == {"a": b"1"}


def test_the_zip_holds_every_file():
    files = {"a.txt": b"1", "d/é.bin": b"\0"}
    archive = zipfile.ZipFile(io.BytesIO(run(workspace_with(files)[0].zipped())))
    assert {name: archive.read(name) for name in archive.namelist()} == files


def test_a_diff_shows_the_changed_lines_of_a_long_file():
    before = "".join(f"{number}\n" for number in range(5000))
    diff = describe_change("a", before.encode(), before.replace("\n4000\n", "\nnew\n").encode()).diff
    assert diff.splitlines() == ["@@ line 3998", " 3997", " 3998", " 3999", "-4000", "+new", " 4001", " 4002", " 4003"]


@pytest.mark.parametrize(("mark", "end"), [("", "\n"), ("", "\r\n"), ("\ufeff", "\r\n")])
def test_files_read_alike_and_keep_their_form_however_they_were_saved(mark, end):
    workspace, files = workspace_with({"a.txt": f"{mark}One{end}two{end}".encode()})
    tools = FileTools(workspace)
    assert run(tools.read("a.txt")) == "One\ntwo"
    assert run(tools.search("ONE")) == "a.txt:1: One"
    run(tools.edit("a.txt", "One\ntwo", "1\n2\n3"))
    assert files["a.txt"].decode() == f"{mark}1{end}2{end}3{end}"


def test_a_long_file_is_read_in_pages():
    tools = FileTools(workspace_with({"a": "".join(f"line {n}\n" for n in range(1, 2001)).encode()})[0])
    *lines, note = run(tools.read("a")).splitlines()
    assert note.endswith(f"start_line={len(lines) + 1}.)")
    assert run(tools.read("a", len(lines) + 1)).startswith(f"line {len(lines) + 1}\n")


@pytest.mark.parametrize(
    ("use", "cause"),
    [
        (lambda tools: tools.read("absent"), "no file absent"),
        (lambda tools: tools.read("wide.txt"), "other than UTF-8"),
        (lambda tools: tools.edit("d/a.txt", "a", "b"), "2 times"),
        (lambda tools: tools.edit("d/a.txt", "z", "b"), "not in d/a.txt"),
        (lambda tools: tools.write("../a", ""), "outside"),
        (lambda tools: tools.list_files("d/a"), "no file or folder"),
    ],
)
def test_a_file_tools_failure_names_its_cause(use, cause):
    with pytest.raises(TabmindError, match=cause):
        run(use(FileTools(workspace_with({"d/a.txt": b"aa", "wide.txt": "a".encode("utf-16")})[0])))


def test_what_code_wrote_is_stored_shown_and_told():
    async def sandbox(job):
        return Ran("hi\n", None, {"plot.png": b"\x89PNG", "old.txt": None})

    workspace, files = workspace_with({"old.txt": b"x"})
    output = run(CodeTools(sandbox, workspace).python(""))
    assert output.text == "hi\n(Files: created plot.png, deleted old.txt)"
    assert ([image.media_type for image in output.images], list(files)) == (["image/png"], ["plot.png"])
