"""Times constraints in the page's own Pyodide and tokenizer, under Node.

    python -m tabmind_bench.constraints TOKENIZER_JSON

A smaller byte-level tokenizer is padded to 130,000 tokens. This file also runs inside Pyodide, from `measure`.
"""

import json
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tabmind.decoding.options import ReplyOptions
from tabmind.decoding.settings import Sampling
from tabmind.decoding.writer import Writer
from tabmind.messages import ToolCall
from tabmind.model import Model
from tabmind.prompt.vocabulary import Vocabulary
from tabmind.protocol.dialects import load_dialect

SIZE = 130_000
_LAUNCH = """
import { readFileSync as read } from "node:fs";
import { readTokenizer } from "./engine/tokenizer.js";
import { loadPyodide } from "./vendor/pyodide/pyodide.js";
const pyodide = await loadPyodide({ indexURL: "vendor/pyodide/", stdLibURL: "python/stdlib.zip" });
const extractDir = pyodide.runPython("import site; site.getsitepackages()[0]");
for (const name of ["libraries", "tabmind"])
  pyodide.unpackArchive(new Uint8Array(read(`python/${name}.zip`)), "zip", { extractDir });
pyodide.FS.writeFile(`${extractDir}/timing.py`, read("timing.py"));
const cpuSeconds = () => (process.cpuUsage().user + process.cpuUsage().system) / 1e6;
pyodide.pyimport("timing").measure(await readTokenizer(new Blob([read("tokenizer.json")])), cpuSeconds);
"""
_STORY = "The ferry left at dawn, and by noon the crew had counted forty crates of lemons in the hold. "
_CODE = 'def total(rows):\n    return sum(row["price"] for row in rows if row["count"] < 10)\n' * 4


def _object(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": [*properties], "additionalProperties": False}


def _cases() -> dict[str, tuple[ReplyOptions, str]]:
    line = _object(
        code={"type": "string", "pattern": r"^[A-Z]{2}-\d+$", "maxLength": 8},
        count={"type": "integer", "minimum": 1, "maximum": 500},
        state={"enum": ["open", "sent", "lost"]},
        note={"type": "string", "maxLength": 200},
        parts={"type": "array", "items": {"$ref": "#/$defs/line"}},
    )
    order = _object(story={"type": "string"}, lines={"type": "array", "items": {"$ref": "#/$defs/line"}})
    part = {"code": "AB-123", "count": 40, "state": "sent", "note": _STORY, "parts": []}
    document = {"story": _STORY * 2, "lines": [part | {"parts": [part]}, part]}
    arguments = _object(path={"type": "string"}, content={"type": "string"}, line={"type": "integer", "minimum": 1})
    tools = [
        {"type": "function", "function": {"name": name, "parameters": arguments | {"title": name}}}
        for name in ("read", "write", "edit", "list", "search", "python", "bash")
    ]
    call = ToolCall("", "write", {"path": "src/total.py", "content": _CODE, "line": 12})
    return {
        "schema": (ReplyOptions(json_schema=order | {"$defs": {"line": line}}), json.dumps(document)),
        "regex": (ReplyOptions(regex=r"([A-Z][a-z ,]+\. ){6}"), _STORY * 6),
        "grammar": (
            ReplyOptions(grammar='root ::= term (" + " term)*\nterm ::= [a-z]+ | [0-9]+ | "(" root ")"'),
            " + ".join(["(price + (tax + 12))"] * 12),
        ),
        **{
            f"{name}, 7 tools": (ReplyOptions(tools=tools), f"{_STORY}\n{load_dialect(name).write(call, str)}")
            for name in ("minicpm5", "hermes")
        },
    }


def _seconds_per_token(model: Model, writer: Writer, text: str, wrong_every: int, clock: Callable[[], float]) -> float:
    """The model wants `text`. Every so often it likes a token that may not fit still more."""
    generator = random.Random(0)
    ranks = np.array(generator.sample(range(1, SIZE + 1), SIZE))
    logits = (-1.5 * np.log(ranks)).astype(np.float32)
    wrong = model.vocabulary.encode("\x01", continuing=True)[0]
    tokens = model.vocabulary.encode(text, continuing=True)
    started = clock()
    for count, token in enumerate(tokens, 1):
        before, logits[token] = logits[token], 12
        logits[wrong] = 22 if wrong_every and count % wrong_every == 0 else -20
        writer.choose(logits)
        writer.add(token)
        logits[token] = before
    return (clock() - started) / len(tokens)


def measure(tokenizer: Any, clock: Callable[[], float]) -> None:
    from tabmind.browser.bridge import PageTokenizer

    vocabulary = Vocabulary(json.loads(tokenizer.addedTokens), tokenizer.unusedId, partial(PageTokenizer, tokenizer))
    model = Model({"chat_template.jinja": "."}, vocabulary)
    started = clock()
    from tabmind.decoding.constraints.guide import token_table

    cases, imported = _cases(), clock()
    token_table(model)
    print(f"once: {(imported - started) * 1000:.0f} ms to import, {(clock() - imported) * 1000:.0f} ms for the tokens")
    print(f"{'CPU ms':20}{'prepare':>9}{'plain':>9}{'added, first use':>18}{'1 in 5 wrong':>15}")
    start = partial(Writer, model, [0], Sampling(temperature=0.7, top_p=0.95, seed=0), room=8192)
    _seconds_per_token(model, start(ReplyOptions()), _STORY * 20, 0, clock)  # lets V8 compile what is hot
    for name, (options, text) in cases.items():
        model.prompts.dialect = name.partition(",")[0] if options.tools else "hermes"
        plain = min(_seconds_per_token(model, start(ReplyOptions()), text, 0, clock) for _ in range(3))
        started = clock()
        writer = start(options)
        prepare = clock() - started
        right = _seconds_per_token(model, writer, text, 0, clock) - plain
        wrong = _seconds_per_token(model, start(options), text, 5, clock) - plain
        print(f"{name:20}{prepare * 1000:9.0f}{plain * 1000:9.2f}{right * 1000:18.2f}{wrong * 1000:15.2f}")


def _padded(path: Path) -> str:
    """The tokenizer with new tokens such as a large one has: longer words, and Chinese."""
    from tokenizers.pre_tokenizers import ByteLevel

    spec, generator = json.loads(path.read_bytes()), random.Random(0)
    vocab = spec["model"]["vocab"]
    short = [piece for piece in vocab if len(piece) <= 5]
    spell = ByteLevel(add_prefix_space=False, use_regex=False).pre_tokenize_str
    while len(vocab) < SIZE:
        chinese = "".join(chr(0x4E00 + generator.randrange(20_000)) for _ in range(generator.randint(1, 3)))
        word = generator.choice(short) + generator.choice(short).lstrip("Ġ")
        vocab.setdefault(spell(chinese)[0][0] if generator.random() < 0.4 else word, len(vocab))
    return json.dumps(spec)


def main(tokenizer: Path) -> None:
    from tabmind_server.site.assets import build_assets
    from tabmind_server.site.cache import write_file

    files = {path.split("/", 2)[-1]: content for path, content in build_assets(lambda progress: None).items()}
    files |= {"timing.py": Path(__file__).read_bytes(), "tokenizer.json": _padded(tokenizer).encode()}
    files |= {"launch.js": _LAUNCH.encode(), "package.json": b'{"type": "module"}'}
    with tempfile.TemporaryDirectory() as folder:
        for path, content in files.items():
            write_file(Path(folder, path), content)
        subprocess.run(["node", "launch.js"], cwd=folder, check=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
