"""Languages, against Python's `re` and the jsonschema package."""

import json
import random
import re
import time
from decimal import Decimal

import jsonschema
import numpy as np
import pytest
import tokenizers
from hypothesis import example, given, settings
from hypothesis import strategies as st

from mind.scripted import END, marked_model
from tabmind.decoding.constraints import check_schema, validate
from tabmind.decoding.constraints.automaton import DEAD, Automaton
from tabmind.decoding.constraints.gbnf import gbnf
from tabmind.decoding.constraints.patterns import regex
from tabmind.decoding.constraints.schema import read_schema
from tabmind.decoding.constraints.tokens import TokenTable
from tabmind.decoding.constraints.values import build_language, json_language
from tabmind.errors import TabmindError
from tabmind.protocol import parse_reply
from tabmind.protocol.dialects import load_dialect
from tabmind_server.native.tokenizer import vocabulary_of

VALUES = st.recursive(
    st.sampled_from([None, True, False, 0, 1, -3, 12, 2.5, 1.0, "", "a", "ab", "1", "é\n", "</param>"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abc"), inner, max_size=3),
    max_leaves=4,
)
TYPES = st.sampled_from(["null", "boolean", "integer", "number", "string", "array", "object"])
SIZES, LIMITS = st.integers(0, 3), st.sampled_from([-120, -3, -0.25, 0, 0.1, 1, 2.5, 12, 1e6])
PLAIN = {
    "type": TYPES | st.lists(TYPES, min_size=1, max_size=3, unique=True),
    "enum": st.lists(VALUES, min_size=1, max_size=4),
    "const": VALUES,
    "pattern": st.sampled_from(["^a", "b$", r"^(\d\d)+$", '^["\\\\\n]é', "a|^1$"]),
    "required": st.lists(st.sampled_from("abc"), unique=True),
    **dict.fromkeys(["minLength", "maxLength", "minItems", "maxItems"], SIZES),
    **dict.fromkeys(["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"], LIMITS),
}


def some_of(keywords):
    chosen = st.lists(st.sampled_from(list(keywords)), min_size=1, max_size=4, unique=True)
    return chosen.flatmap(lambda names: st.fixed_dictionaries({name: keywords[name] for name in names}))


def nested(inner):
    below = inner | st.booleans() | st.just({"$ref": "#"})
    return some_of(
        {"type": PLAIN["type"], "required": PLAIN["required"], "minItems": SIZES}
        | {"properties": st.dictionaries(st.sampled_from("abc"), below), "additionalProperties": below}
        | {"items": below, "prefixItems": st.lists(below, min_size=1, max_size=2)}
        | dict.fromkeys(["anyOf", "allOf", "oneOf"], st.lists(inner, min_size=1, max_size=2))
    )


SCHEMAS = nested(some_of(PLAIN) | nested(some_of(PLAIN))) | some_of(PLAIN)


def is_valid(schema, value):
    return jsonschema.Draft202012Validator(schema, format_checker=jsonschema.FormatChecker()).is_valid(value)


def wander(language, generator):
    """A random text of the language, or None if it runs long. A dead end fails the test."""
    text = ""
    while len(text) < 300:
        branches = [(span, rest) for span, rest in language.branches() if not 0xD800 <= span[0] < 0xE000]
        if language.complete and (not branches or generator.random() < 0.3):
            return text
        assert branches, text
        closing = [branch for branch in branches if chr(branch[0][0]) in '"]}</' or branch[1].cuts == (47, 48)]
        (first, end), language = generator.choice(closing if closing and generator.random() < 0.5 else branches)
        text += chr(generator.randrange(first, min(end, first + 200)))
    return None


def texts_of(build):
    try:
        language = build()
    except TabmindError as error:
        assert re.search("no value fits|two alternatives", str(error))
        return []
    generator = random.Random(0)
    return list(filter(None, (wander(language, generator) for _ in range(6))))


@given(SCHEMAS, st.lists(VALUES, min_size=4, max_size=4))
def test_the_validator_agrees_with_jsonschema(schema, values):
    for value in values:
        if is_valid(schema, value):
            validate(schema, value)
        else:
            with pytest.raises(TabmindError, match="must"):
                validate(schema, value)


@settings(max_examples=200)
@given(SCHEMAS)
def test_every_text_of_a_schema_is_valid(schema):
    for text in texts_of(lambda: json_language(read_schema(schema))):
        assert is_valid(schema, json.loads(text)), text


@given(some_of(PLAIN), st.lists(VALUES, min_size=4, max_size=4))
def test_valid_values_can_be_written(schema, values):
    for value in [*values, *schema.get("enum", ())]:
        if is_valid(schema, value) and isinstance(value, str | int):
            spellings = [json.dumps(value, ensure_ascii=False), json.dumps(float(value) if value in {0, 1} else value)]
            assert any(map(json_language(read_schema(schema)).matches, spellings))


@pytest.mark.parametrize("dialect", ["minicpm5", "hermes"])
@given(some_of(PLAIN) | nested(some_of(PLAIN)))
@example({"enum": [["</param>"], "</param>"]})
def test_every_call_that_can_be_written_reads_as_a_valid_one(dialect, schema):
    parameters = {"type": "object", "properties": {"x": schema, "y": {"type": "string"}}, "required": ["x"]}
    tools = [{"type": "function", "function": {"name": "f", "parameters": parameters}}]
    calls = load_dialect(dialect).valid_calls
    for text in texts_of(lambda: build_language(lambda values: calls(values, "f", (read_schema(parameters),)))):
        [call] = parse_reply([text], dialect, tools)["tool_calls"]
        assert is_valid(parameters, json.loads(call["function"]["arguments"])), text


@given(st.integers(-1200, 1200), st.integers(0, 1200), st.integers(-1300, 1300), st.sampled_from([1, 100]))
def test_a_number_fits_exactly_within_its_bounds(low, span, value, unit):
    kind = "integer" if unit == 1 else "number"
    language = json_language(read_schema({"type": kind, "minimum": low / unit, "maximum": (low + span) / unit}))
    for near in (value, low - 1, low, low + span, low + span + 1):
        assert language.matches(str(Decimal(near) / unit)) == (low <= near <= low + span)


@pytest.mark.parametrize("name", ["date", "uuid", "ipv4", "email"])
def test_formats_are_enforced(name):
    schema = {"type": "string", "format": name}
    texts = texts_of(lambda: json_language(read_schema(schema)))
    assert texts and all(is_valid(schema, json.loads(text)) for text in texts)
    with pytest.raises(TabmindError, match=f"format {name}"):
        validate(schema, "2023-02-29")


@pytest.mark.parametrize("text", [" " * 40 + "1]", "\n\n1]", "1" * 25 + "]", "0." + "1" * 25 + "]", "1e999]"])
def test_space_and_digits_are_bounded(text):
    language = json_language(read_schema({"type": "array"}))
    assert language.matches("[\n  1.5e3, {}\n]") and not language.matches("[" + text)


def deep(levels):
    return {"items": deep(levels - 1)} if levels else {}


@pytest.mark.parametrize(
    ("schema", "named"),
    [
        ({"properties": {"a": {"multipleOf": 2}}}, "multipleOf .* #/properties/a"),
        ({"uniqueItems": True}, "uniqueItems"),
        ({"not": {}}, "not"),
        ({"format": "colour"}, "format"),
        ({"minLength": "3"}, "minLength"),
        ({"type": "text"}, "type"),
        ({"pattern": "(?=a)"}, "pattern .* lookahead"),
        ({"oneOf": [{"type": "number"}, {"type": "integer"}]}, "oneOf"),
        ({"$ref": "other.json"}, r"\$ref"),
        ({"$ref": "#/$defs/gone"}, "names nothing"),
        ({"anyOf": [{"$ref": "#"}]}, "circle"),
        ({"type": "object", "properties": {"a": {"$ref": "#"}}, "required": ["a"]}, "no value fits"),
        ({"type": "string", "pattern": "^(aa)+$", "minLength": 3, "maxLength": 3}, "no value fits"),
        (deep(40), "32 deep"),
        ({"enum": list(range(30_000))}, "100,000 characters"),
        ({"allOf": [{"anyOf": [{"minimum": n}, {"maximum": n}]} for n in range(30)]}, "cases"),
    ],
)
def test_what_cannot_be_enforced_is_refused_by_name_and_quickly(schema, named):
    started = time.process_time()
    with pytest.raises(TabmindError, match=named):
        check_schema(schema)
    assert time.process_time() - started < 2


def test_a_complaint_says_where_and_what():
    schema = {"title": "T", "properties": {"rows": {"items": {"type": "integer", "default": 1}}}}
    with pytest.raises(TabmindError, match=r'^rows\[1\] must be of type integer, not "2"\.$'):
        validate(schema, {"rows": [1, "2"]})


PATTERNS = st.recursive(
    st.sampled_from(["a", "b", ".", "[^a]", r"\d", r"[\W1]", "é", ""]),
    lambda inner: (
        st.tuples(inner, st.sampled_from(["", "|"]), inner).map("".join)
        | st.tuples(inner, st.sampled_from(["*", "+?", "?", "{2}", "{1,2}"])).map("({0[0]}){0[1]}".format)
    ),
    max_leaves=6,
)


@given(PATTERNS, st.sampled_from(["{}", "^{}", "^({})$", "{}$"]), st.lists(st.text("ab1é ", max_size=4), min_size=8))
def test_a_pattern_matches_what_python_matches(body, anchors, texts):
    pattern = anchors.format(body)
    for text in texts:
        assert regex(pattern).matches(text) == bool(re.fullmatch(pattern, text, re.ASCII))
        assert regex(pattern, anywhere=True).matches(text) == bool(re.search(pattern, text, re.ASCII))


def test_a_grammar_may_be_recursive_and_ambiguous():
    language = gbnf(r"""
        root ::= sum "\n"?  # a comment
        sum ::= term (("+" | "#") term)*
        term ::= [1-9\u00e9] [0-9]{0,2} | "(" sum ")" | "(" term ")" |
            "\"" [^"\]]+ "\x22"
    """)
    assert all(map(language.matches, ["1+(20#é)\n", '"a"', "(" * 40 + "1" + ")" * 40]))
    assert not any(map(language.matches, ["", "1000", "(1", '"]"']))
    assert gbnf('root ::= "(" root ")" | ""').matches("(" * 3000 + ")" * 3000)


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ('start ::= "a"', "root"),
        ("root ::= gone", "gone"),
        ('root ::= ("a"', "not closed"),
        ('root ::= "a"? root "b" | "c"', "left-recursive"),
        ('root ::= "a" root', "no text can end"),
        (r'root ::= "\q"', "escape"),
        ("root ::= " + "(" * 50, "deep"),
        ('root ::= "a"' + "+" * 5000, "levels deep"),
    ],
)
def test_a_faulty_grammar_is_refused(source, reason):
    with pytest.raises(TabmindError, match=reason):
        gbnf(source)


@given(st.binary(max_size=4) | st.text(max_size=2).map(str.encode))
def test_bytes_match_as_their_characters_do(data):
    automaton, pattern = Automaton(), "[^é-ü\u4e00-\u4e10🌍]*"
    state = automaton.walk(automaton.start(regex(pattern)), data)
    text = data.decode(errors="replace")
    assert automaton.complete(state) == bool(text.encode() == data and re.fullmatch(pattern, text))


@pytest.mark.parametrize("start", [b"", b'"', b'"ab', b'"\xe4', b'"\\', b'"a"'])
def test_the_mask_holds_just_the_tokens_that_fit(tiny_source, start):
    table, automaton = TokenTable(marked_model(tiny_source, ".").vocabulary, {END}), Automaton()
    state = automaton.walk(automaton.start(json_language(read_schema({"maxLength": 3}))), start)
    ids = np.concatenate([np.zeros(0, np.int32), *automaton.candidates(state, table)])
    expected = [t for t in range(540) if table.bytes_of(t) and automaton.walk(state, table.bytes_of(t)) != DEAD]
    assert sorted(automaton.fitting(state, table, ids)) == expected


def test_a_tokens_bytes_are_known_for_both_kinds_of_vocabulary(tiny_source):
    vocabulary, text = marked_model(tiny_source, ".").vocabulary, "the\t\x7f\xad世 <param"
    assert b"".join(map(TokenTable(vocabulary, ()).bytes_of, vocabulary.encode(text))) == text.encode()
    model = tokenizers.models.BPE({"▁é": 0, "<0xC3>": 1}, [], byte_fallback=True)
    table = TokenTable(vocabulary_of(json.loads(tokenizers.Tokenizer(model).to_str())), ())
    assert [table.bytes_of(0), table.bytes_of(1)] == [" é".encode(), b"\xc3"]
