"""Text that arrives in pieces."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tabmind.decoding.detokenizer import Detokenizer
from tabmind.events import TextDelta, ThinkingDelta
from tabmind.protocol.scanner import Scanner
from tabmind.protocol.thought import ThoughtSplitter


def pieces(sequence, cuts):
    edges = [0, *sorted(cut % (len(sequence) + 1) for cut in cuts), len(sequence)]
    return [sequence[start:end] for start, end in itertools.pairwise(edges)]


def scan(marks, chunks):
    scanner, passed = Scanner(marks), ""
    for chunk in chunks:
        found = scanner.feed(chunk)
        passed += found.before
        if found.mark:
            return passed, found.mark
    return passed + scanner.finish(), None


def split(chunks, in_thought=False):
    splitter = ThoughtSplitter(in_thought=in_thought)
    deltas = [delta for chunk in chunks for delta in splitter.feed(chunk)] + splitter.finish()
    return tuple("".join(delta.text for delta in deltas if type(delta) is kind) for kind in (ThinkingDelta, TextDelta))


CUTS = st.lists(st.integers(0, 200))


@given(st.text("abc", max_size=30), st.lists(st.text("abc", min_size=1, max_size=4), max_size=3), CUTS)
def test_a_scanner_finds_the_same_mark_however_text_is_cut(text, marks, cuts):
    passed, mark = scan(marks, pieces(text, cuts))
    assert (passed, mark) == scan(marks, [text])
    assert text.startswith(passed + mark) if mark else passed == text
    assert not any(mark in passed for mark in marks)


def test_a_scanner_holds_back_only_what_may_start_a_mark():
    scanner = Scanner(["</think>"])
    assert [scanner.feed(chunk).before for chunk in ("a < b", " </th", "at>")] == ["a < b", " ", "</that>"]


@pytest.mark.parametrize(
    ("reply", "in_thought", "expected"),
    [
        ("<think>\nhm\n</think>\n\nYes.", False, ("hm", "Yes.")),
        ("hm</think>\n\n  Yes.", True, ("hm", "  Yes.")),
        ("Write <think> and </think>.", False, ("", "Write <think> and </think>.")),
        ("cut off </thi", True, ("cut off ", "")),
        ("<thin", False, ("", "")),
    ],
)
def test_a_thought_is_split_from_the_answer(reply, in_thought, expected):
    assert split(reply, in_thought) == expected


@given(st.lists(st.sampled_from(["<think>", "</think>", "<", "\n", " ", "a", "</"])).map("".join), st.booleans(), CUTS)
def test_a_thought_is_the_same_however_text_is_cut(text, in_thought, cuts):
    assert split(pieces(text, cuts), in_thought) == split([text], in_thought)


@given(st.text(st.characters(codec="utf-8", exclude_characters="\ufffd")), CUTS)
def test_characters_split_across_tokens_stream_whole(text, cuts):
    tokens = [piece for piece in pieces(text.encode(), cuts) if piece]
    detokenizer = Detokenizer(lambda ids: b"".join(tokens[index] for index in ids).decode(errors="replace"))
    assert "".join(map(detokenizer.feed, range(len(tokens)))) == text


def test_broken_bytes_are_not_held_for_ever():
    detokenizer = Detokenizer(lambda ids: bytes(ids).decode(errors="replace"))
    assert "".join(detokenizer.feed(0xFF) for _ in range(100)).count("\ufffd") >= 64
