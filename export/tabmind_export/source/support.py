"""Which configs the fused graph reproduces. Anything that it would get silently wrong is refused by name."""

from typing import Any

from tabmind.errors import TabmindError

Config = dict[str, Any]

ARCHITECTURES = {
    "llama": "LlamaForCausalLM",
    "qwen2": "Qwen2ForCausalLM",
    "qwen3": "Qwen3ForCausalLM",
    "smollm3": "SmolLM3ForCausalLM",
}
# Weights that share a scale. WebGPU's fused kernels take no other size.
BLOCK = 32

_ROPE_SETTINGS = {
    "default": (),
    "llama3": ("factor", "low_freq_factor", "high_freq_factor", "original_max_position_embeddings"),
}
_SIZES = ("vocab_size", "hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads")


def check_supported(config: Config) -> None:
    _check_architecture(config)
    _check_sizes(config)
    _check_attention(config)
    _check_rope(_rope_parameters(config))
    if config.get("hidden_act", "silu") not in ("silu", "swish"):
        raise _unsupported(f"the activation {config['hidden_act']!r} (hidden_act)", "uses silu")
    for key in ("quantization_config", "quantization"):
        if config.get(key):
            raise TabmindError(f"This model is already quantised ({key}). Export the model that it was made from.")


def for_transformers_4(config: Config) -> Config:
    """Respell `rope_parameters`, which transformers 5 writes and transformers 4 would ignore."""
    rope = _rope_parameters(config)
    # Without a dtype, weights are loaded as they are stored.
    respelt = {key: value for key, value in config.items() if key not in ("rope_parameters", "dtype", "torch_dtype")}
    if "rope_theta" in rope:
        respelt["rope_theta"] = rope["rope_theta"]
    scaling = {key: rope[key] for key in _ROPE_SETTINGS[rope["rope_type"]]}
    respelt["rope_scaling"] = {"rope_type": rope["rope_type"], **scaling} if scaling else None
    return respelt


def _unsupported(what: str, wanted: str) -> TabmindError:
    return TabmindError(f"Tabmind cannot export {what}. Choose a model that {wanted}.")


def _check_architecture(config: Config) -> None:
    model_type = config.get("model_type")
    expected = ARCHITECTURES.get(str(model_type))
    named = config.get("architectures") or [expected]
    if expected is None or named != [expected]:
        raise _unsupported(
            f"the architecture {named[0] or model_type} (model_type {model_type!r})",
            f"is one of {', '.join(ARCHITECTURES.values())}",
        )
    if "AutoModelForCausalLM" in (config.get("auto_map") or {}):
        raise _unsupported("a model that brings its own code (auto_map), as it runs no remote code", "needs none")


def _check_sizes(config: Config) -> None:
    for key in _SIZES:
        if not isinstance(config.get(key), int) or config[key] < 1:
            raise TabmindError(f"config.json must give {key} as a positive integer. Get an intact copy of the model.")
    heads = config["num_attention_heads"]
    head_dim = config.get("head_dim") or config["hidden_size"] // heads
    for name, size, multiple in (
        ("hidden_size", config["hidden_size"], BLOCK),
        ("intermediate_size", config["intermediate_size"], BLOCK),
        ("head_dim", head_dim, 16),
        ("num_attention_heads * head_dim", heads * head_dim, BLOCK),
        ("num_attention_heads", heads, config.get("num_key_value_heads") or heads),
    ):
        if size % multiple:
            raise _unsupported(f"a model whose {name} is {size}", f"has a multiple of {multiple} there")


def _check_attention(config: Config) -> None:
    wanted = "has full causal attention in every layer"
    # Qwen configs name a window and then turn it off; Llama has no such switch.
    if config.get("use_sliding_window", config["model_type"] == "llama" and config.get("sliding_window")):
        raise _unsupported("sliding-window attention (sliding_window)", wanted)
    for layer_type in config.get("layer_types") or ():
        if layer_type != "full_attention":
            raise _unsupported(f"{layer_type} layers (layer_types)", wanted)
    for key in ("attention_chunk_size", "dual_chunk_attention_config"):
        if config.get(key):
            raise _unsupported(f"chunked attention ({key})", wanted)
    if config.get("is_causal") is False:
        raise _unsupported("bidirectional attention (is_causal)", wanted)


def _rope_parameters(config: Config) -> Config:
    """Every rotary setting, wherever a version of transformers puts it."""
    rope = {key: config.get(key) for key in ("rope_theta", "partial_rotary_factor", "rope_interleaved")}
    for key in ("rope_parameters", "rope_scaling"):
        settings = config.get(key) or {}
        if not isinstance(settings, dict):
            raise TabmindError(f"{key} in config.json must be an object. Get an intact copy of the model.")
        rope |= {"rope_type" if name == "type" else name: value for name, value in settings.items()}
    return {"rope_type": "default"} | {key: value for key, value in rope.items() if value is not None}


def _check_rope(rope: Config) -> None:
    wanted = "has plain rope or llama3 rope scaling"
    kind = rope["rope_type"]
    if kind not in _ROPE_SETTINGS:
        raise _unsupported(f"the rope scaling {kind!r}", wanted)
    for key in _ROPE_SETTINGS[kind]:
        if key not in rope:
            raise TabmindError(f"The {kind} rope scaling in config.json lacks {key}. Get an intact copy of the model.")
    harmless = {"partial_rotary_factor": 1, "rope_interleaved": False}
    for key, value in rope.items():
        if key not in ("rope_type", "rope_theta", *_ROPE_SETTINGS[kind]) and value != harmless.get(key):
            raise _unsupported(f"the rotary setting {key} = {value!r}", wanted)
