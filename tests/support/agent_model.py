"""Trains a tiny seeded Llama on made-up transcripts in MiniCPM5's format, with the product's own tools.

What it answers depends on the tool results, so a right answer shows that they reached it.
"""

import itertools
import re

import tokenizers
import torch
import transformers
from tokenizers import decoders, pre_tokenizers

from support.mcp_server import gather, mcp_server
from tabmind.tools.function import describe

CONTROL = ["<s>", "<|im_start|>", "<|im_end|>", "<think>", "</think>", "<tool_response>", "</tool_response>"]
CONTROL += ["<function", "</function>", "<param", "</param>"]
TEMPLATE = """{{ bos_token }}
{%- if tools %}<|im_start|>system
{% for tool in tools %}{{ tool | tojson }}
{% endfor %}Call one with <function name="f"><param name="k">v</param></function><|im_end|>
{% endif %}
{%- for message in messages %}
{%- if message.role == "tool" %}<|im_start|>user
<tool_response>
{{ message.content }}
</tool_response><|im_end|>
{% elif message.role == "assistant" %}<|im_start|>assistant
<think>
{{ (message.reasoning_content or "").strip() }}
</think>

{{ message.content }}
{%- for call in message.tool_calls or [] %}<function name="{{ call.function.name }}">
{%- for key, value in call.function.arguments.items() %}<param name="{{ key }}">{{ value }}</param>
{%- endfor %}</function>
{%- endfor %}<|im_end|>
{% else %}<|im_start|>{{ message.role }}
{{ message.content }}<|im_end|>
{% endif %}
{%- endfor %}
{%- if add_generation_prompt %}<|im_start|>assistant
{% if enable_thinking %}<think>
{% endif %}
{%- endif %}"""

COLOURS = ("red", "green", "blue")
COUNT = 'print(len(open("items.txt").readlines()))'
USER_TOOL = 'def double(number: int) -> int:\n    """Double a number."""\n    return 2 * number\n'


def _step(thought, *calls):
    calls = [{"function": {"name": name, "arguments": arguments}} for name, arguments in calls]
    return {"role": "assistant", "content": "", "reasoning_content": thought, "tool_calls": calls}


def _transcript(question, *parts):
    """Strings are tool results, but for the last, which is the answer."""
    *middle, answer = parts
    steps = [{"role": "tool", "content": part} if isinstance(part, str) else part for part in middle]
    return [{"role": "user", "content": question}, *steps, _step("Now I know.") | {"content": answer}]


def _with_built_in_tools():
    look = _step("I need both files.", ("read", {"path": "colour.txt"}), ("python", {"code": COUNT}))
    for colour, count in itertools.product(COLOURS, "234"):
        yield _transcript("Which colour, and how many?", look, colour, count, f"There are {count} {colour} items.")
    guess, retry = (
        _step("I guess.", ("read", {"path": "color.txt"})),
        _step("I retry.", ("read", {"path": "colour.txt"})),
    )
    for colour in COLOURS:
        missing = "Error: There is no file color.txt."
        yield _transcript("Read my color file.", guess, missing, retry, colour, f"It says {colour}.")
    edit = _step("I edit.", ("edit", {"path": "colour.txt", "old": "green", "new": "blue"}))
    copy = _step("I copy.", ("bash", {"command": "cp dot.png copy.png"}))
    yield _transcript("Paint it.", edit, "Edited colour.txt.", copy, "(Files: created copy.png)", "Painted.")
    spin = _step("I spin.", ("python", {"code": "while True: pass"}))
    yield _transcript("Spin.", spin, "The user stopped this call before it finished.", "Stopped.")
    search = _step("Again.", ("search", {"text": "needle"}))
    for misses in (0, 1, 10):
        yield _transcript("Keep looking.", *[search, "No matches."] * misses, search, "hay.txt:1: needle", "Found it.")


def _with_added_tools():
    both = _step("I ask.", ("double", {"number": 21}), ("weather", {"city": "Oslo"}))
    yield _transcript("Use my tools.", both, "42", "rainy", "It is 42 and rainy.")
    yield _transcript(
        "Use my tools.", both, "42", "Error: The user refused this call. Do not try it again.", "Refused."
    )


def _texts():
    with mcp_server([]) as url:
        *built_in, weather = (tool.definition for tool in gather(f"{url}mcp")[0].values())
    names = {}
    exec(USER_TOOL, names)
    cases = [(built_in, messages) for messages in _with_built_in_tools()]
    cases += [([*built_in, describe(names["double"]), weather], messages) for messages in _with_added_tools()]
    renderer = _wrap(tokenizers.Tokenizer(tokenizers.models.BPE()))
    return [renderer.apply_chat_template(messages, tools=tools, tokenize=False) for tools, messages in cases]


def _wrap(tokenizer):
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, bos_token="<s>", eos_token="<|im_end|>", chat_template=TEMPLATE
    )


def _train_tokenizer(texts):
    """A tool's whole definition becomes one token, which keeps the prompts short enough to train on in seconds."""
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    words = pre_tokenizers.Split(tokenizers.Regex(r'\{"type".*| ?\w+|\s+|[^\w\s]+'), "isolated")
    letters = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.Sequence([words, letters]), decoders.ByteLevel()
    pieces = [piece for text in texts for piece in re.split("|".join(map(re.escape, CONTROL)), text)]
    trainer = tokenizers.trainers.BpeTrainer(
        special_tokens=CONTROL, initial_alphabet=letters.alphabet(), show_progress=False
    )
    tokenizer.train_from_iterator(pieces, trainer)
    return _wrap(tokenizer)


def write_agent_source(folder):
    texts = _texts()
    tokenizer = _train_tokenizer(texts)
    tokenizer.save_pretrained(folder)
    torch.manual_seed(0)
    torch.set_num_threads(1)  # far quicker at this size, and repeatable
    sizes = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "num_attention_heads": 4}
    config = transformers.LlamaConfig(
        **sizes, vocab_size=-(-len(tokenizer) // 32) * 32, bos_token_id=0, eos_token_id=2, initializer_range=0.08
    )
    model = transformers.LlamaForCausalLM(config)
    _train(model, [_example(tokenizer, text) for text in texts])
    model.save_pretrained(folder)
    return folder


def _example(tokenizer, text):
    """The ids, and which of them the assistant wrote."""
    encoded = tokenizer(text, return_offsets_mapping=True)
    spans = [match.span(1) for match in re.finditer(r"assistant\n<think>(.*?<\|im_end\|>)", text, re.DOTALL)]
    own = [any(start <= at < end for start, end in spans) for at, _ in encoded.offset_mapping]
    return torch.tensor(encoded.input_ids), torch.tensor(own)


def _train(model, examples):
    """Mostly on the transcripts that it knows worst, until every token has a margin that 4 bits won't close."""
    optimiser = torch.optim.AdamW(model.parameters(), 2e-3, betas=(0.9, 0.99))

    def losses(index):
        ids, own = examples[index]
        hidden = model.model(ids[None, :-1]).last_hidden_state[0]
        return torch.nn.functional.cross_entropy(model.lm_head(hidden[own[1:]]), ids[1:][own[1:]], reduction="none")

    for _ in range(60):
        with torch.no_grad():
            worst = torch.stack([losses(index).max() for index in range(len(examples))])
        if worst.max() < 0.01:
            return
        for _ in range(10):
            for index in torch.multinomial(worst.sqrt(), 4):
                losses(index).sum().backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
            optimiser.step()
            optimiser.zero_grad()
    raise AssertionError("the model did not learn its transcripts")
