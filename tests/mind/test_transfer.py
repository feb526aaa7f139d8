"""Importing and exporting conversations."""

import asyncio
import io
import json
import random
import zipfile

import pytest

from support.chats import chatgpt_export, node, openai_messages
from support.storage import workspace_with
from tabmind.conversations import archive, markdown, reading
from tabmind.conversations.importing import import_file
from tabmind.errors import TabmindError

ODD = "\ud800 \0 🌍 漢字 <|im_end|> \udfff\r\n"


class Browser:
    def __init__(self, files=None):
        self.trees, self.is_full = {}, False
        self.workspace, self.files = workspace_with(files)

    async def dates(self):
        return {own_id: tree["updated"] for own_id, tree in self.trees.items()}

    async def add(self, trees):
        if self.is_full:
            raise TabmindError("The disk is full.")
        assert not self.trees.keys() & {tree["id"] for tree in trees}
        self.trees |= {tree["id"]: tree for tree in json.loads(json.dumps(trees))}

    def take(self, value):
        content = value if isinstance(value, bytes) else json.dumps(value).encode()
        return asyncio.run(import_file("f", io.BytesIO(content), self, self.workspace))

    def export(self):
        return archive.write(list(self.trees.values()), self.files)


def holding(value, files=None):
    browser = Browser(files)
    browser.take(value)
    return browser


def only(browser):
    (tree,) = browser.trees.values()
    return tree


def branch(tree):
    by_id, path, own_id = {message["id"]: message for message in tree["messages"]}, [], tree["leaf"]
    while own_id:
        path.insert(0, by_id[own_id])
        own_id = by_id[own_id]["parent"]
    return path


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as packed:
        for name, value in files.items():
            packed.writestr(name, value if isinstance(value, bytes) else json.dumps(value))
    return buffer.getvalue()


def own_export(**changes):
    exported = json.loads(holding(chatgpt_export(), {"a.txt": b"one"}).export())
    exported["conversations"][0] |= changes
    return exported


def test_chatgpts_branches_thoughts_and_calls_are_kept():
    browser = Browser()
    assert browser.take(chatgpt_export()) == "Imported 1 chat.\nLeft out: 1 attachment."
    tree = only(browser)
    question, call, result, answer = branch(tree)
    assert (tree["title"], tree["updated"]) == ("A café", 1700000004200)
    assert (question["content"], answer["content"]) == ("Which café is this?", "It is Café Lune.")
    assert (call["reasoning"], call["tool_calls"][0]["arguments"], result["content"]) == ("Hm.", {"input": "1+1"}, "2")
    assert result["tool_call_id"] == call["tool_calls"][0]["id"]
    assert [m["content"] for m in tree["messages"] if m["parent"] == question["id"]] == ["I can't tell.", ""]


def test_chatgpts_zip_may_split_its_conversations():
    second = [{"title": "B", "mapping": {"a": node(None, "user", "Hi")}}]
    files = {"x/conversations-000.json": chatgpt_export(), "x/conversations-001.json": second}
    browser = holding(zipped(files | {"x/shared_conversations.json": [{"id": 1}], "x/a.png": b"\x89PNG"}))
    assert [tree["title"] for tree in browser.trees.values()] == ["A café", "B"]


@pytest.mark.parametrize(
    "written",
    [
        lambda messages: messages,
        lambda messages: {"model": "m", "messages": messages},
        lambda messages: [messages],
        lambda messages: json.dumps(messages, ensure_ascii=False).encode("utf-16"),
        lambda messages: "\r\n\r\n".join(map(json.dumps, messages)).encode("utf-8-sig"),
    ],
)
def test_an_openai_list_keeps_its_instructions_and_calls(written):
    tree = only(holding(written(openai_messages())))
    assert (tree["title"], tree["settings"]) == ("Weather in Tromsø?", {"systemPrompt": "Be brief."})
    _, call, result, answer = branch(tree)
    assert call["tool_calls"] == [{"id": "c1", "name": "weather", "arguments": {"city": "Oslo"}}]
    assert (result["tool_call_id"], answer["reasoning"], answer["ending"]) == ("c1", "So it says.", "stop")


def test_json_lines_hold_a_chat_each():
    lines = "".join(json.dumps({"messages": [{"role": "user", "content": text}]}) + "\n" for text in "abc")
    assert [tree["title"] for tree in holding(lines.encode()).trees.values()] == ["a", "b", "c"]


def test_an_export_imports_back_whole():
    first = holding(chatgpt_export(), {"notes/é.bin": bytes(range(256)), "empty": b""})
    only(first).update(title=ODD, pinned=True, settings={"thinking": False})
    only(first)["messages"][0].update(content=ODD, attachments=[{"path": "empty"}])
    second = holding(first.export())
    assert (second.trees, second.files) == (first.trees, first.files)


@pytest.mark.parametrize("value", [chatgpt_export(), openai_messages(), own_export()])
def test_a_second_import_adds_nothing(value):
    browser = holding(value)
    assert browser.take(value) == "Imported 0 chats.\nAlready here: 1 chat." + "\nLeft out: 1 attachment." * (
        value == chatgpt_export()
    )


def test_a_chat_or_file_that_differs_comes_as_a_copy_once():
    browser = holding(own_export(updated=5), {"a.txt": b"mine"})
    assert browser.files == {"a.txt": b"mine", "a (imported).txt": b"one"}
    for _ in range(2):
        browser.take(own_export())
    assert [(tree["title"], tree["updated"] == 5) for tree in browser.trees.values()] == [
        ("A café", True),
        ("A café (imported)", False),
    ]
    ids = [message["id"] for tree in browser.trees.values() for message in tree["messages"]]
    assert len(set(ids)) == len(ids) and len(browser.files) == 2


def test_a_store_that_fails_takes_the_files_back():
    browser = Browser()
    browser.is_full = True
    with pytest.raises(TabmindError, match=r"Nothing was imported from f\. The disk is full"):
        browser.take(own_export())
    assert browser.files == {}


def circular():
    exported = own_export()
    first, *_, last = exported["conversations"][0]["messages"]
    first["parent"] = last["id"]
    return exported


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (b"", "empty"),
        (b"[]", "no messages"),
        (b"# Notes", "not valid JSON.*line 1"),
        (json.dumps(chatgpt_export()).encode()[:-20], "not valid JSON"),
        ('[{"role": "user", "content": "é"}]'.encode("cp1252"), "not UTF-8"),
        (b"[" * 100_000, "nests too deep"),
        ({"a": 1}, "another kind"),
        ([{"role": "robot"}], r"messages\[0\].role must be one of"),
        ([*chatgpt_export(), {"mapping": 3}], "In chat 2: mapping must be of type object"),
        ([{"mapping": {"a": node("a", "user", "Hi")}}], "circle"),
        (own_export() | {"version": 2}, "version 2.*Update"),
        (own_export() | {"workspace": {"../x": ""}}, "outside the workspace"),
        (own_export() | {"workspace": {"x": "!"}}, "x is not valid base64"),
        (own_export(leaf="gone"), "leaf"),
        (circular(), "follows it in turn"),
        (zipped({"a.txt": b""}), "no conversations.json"),
        (zipped({"conversations.json": chatgpt_export()})[:-30], "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_changes_nothing_and_names_the_cause(value, cause):
    browser = Browser()
    with pytest.raises(TabmindError, match=cause):
        browser.take(value)
    assert (browser.trees, browser.files) == ({}, {})


@pytest.mark.parametrize(
    ("limit", "value"),
    [
        ("MAX_BYTES", chatgpt_export()),
        ("MAX_BYTES", zipped({"conversations.json": chatgpt_export()})),
        ("MAX_CHATS", chatgpt_export() * 4),
        ("MAX_MESSAGES", openai_messages()),
    ],
    ids=["bytes", "unpacked bytes", "chats", "messages"],
)
def test_a_file_past_a_limit_is_refused(monkeypatch, limit, value):
    monkeypatch.setattr(reading, limit, 3)
    with pytest.raises(TabmindError, match="more than the 3 "):
        Browser().take(value)


def test_a_chat_of_thousands_of_turns_needs_no_recursion():
    mapping = {str(place): node(str(place - 1), "user", "Hi") for place in range(2000)}
    assert len(branch(only(holding(holding([{"mapping": mapping}]).export())))) == 2000


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def damaged(rng, value):
    if rng.random() < 0.25:
        content = bytearray(zipped({"conversations.json": value}) if rng.random() < 0.7 else json.dumps(value).encode())
        content[rng.randrange(len(content))] = rng.randrange(256)
        return bytes(content)
    for _ in range(rng.randint(1, 3)):
        holder, key = rng.choice(list(places(value)) or [([0], 0)])
        if rng.random() < 0.3:
            del holder[key]
        else:
            holder[key] = rng.choice([None, True, -1, 1e300, 10**400, "", ODD, "tool", "root", [], [[]], {}, {"a": 1}])
    return value


@pytest.mark.parametrize("sample", [chatgpt_export, openai_messages, own_export])
def test_a_damaged_file_is_refused_or_gives_sound_chats(sample):
    rng, text, taken = random.Random(7), json.dumps(sample()), 0
    for _ in range(300):
        browser = Browser()
        try:
            browser.take(damaged(rng, json.loads(text)))
        except TabmindError:
            assert (browser.trees, browser.files) == ({}, {})
            continue
        taken += 1
        assert holding(browser.export()).trees == browser.trees
        assert markdown.write([tree | {"messages": branch(tree)} for tree in browser.trees.values()])
    assert 20 < taken < 280


def test_markdown_has_the_open_branch_and_closes_a_cut_off_code_block():
    tree = only(holding([*openai_messages(), {"role": "user", "content": "```py\nx"}]))
    assert markdown.write([tree | {"title": "A <b>"}]).decode() == (
        "# A \\<b\\>\n\n## You\n\nWeather in Tromsø?\n\n## Assistant\n\n"
        'Call to **weather**:\n\n```json\n{\n  "city": "Oslo"\n}\n```\n\nResult:\n\n```\nrainy\n```\n\n'
        "> **Thought**\n>\n> So it says.\n\nIt rains.\n\n## You\n\n```py\nx\n```\n"
    )
