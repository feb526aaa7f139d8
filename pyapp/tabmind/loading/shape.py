"""A model's dimensions, and the sizes that follow from them."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from tabmind.errors import TabmindError
from tabmind.manifest import Precision

_WEIGHT_BYTES: dict[Precision, float] = {"q4f16": 0.5 + 2 / 32, "q4": 0.5 + 4 / 32, "cpu": 1.05}


@dataclass(frozen=True)
class Shape:
    """The fields have their names from config.json."""

    num_hidden_layers: int
    hidden_size: int
    intermediate_size: int
    num_attention_heads: int
    num_key_value_heads: int
    head_dim: int
    vocab_size: int
    max_position_embeddings: int
    tie_word_embeddings: bool

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> "Shape":
        try:
            heads = config["num_attention_heads"]
            implied = {"num_key_value_heads": heads, "head_dim": config["hidden_size"] // heads}
            stated = {key: value for key, value in config.items() if value is not None}
            values = implied | {"tie_word_embeddings": False} | stated
            return cls(**{field.name: values[field.name] for field in fields(cls)})
        except KeyError as error:
            raise TabmindError(f"config.json has no {error}, so this is not a Llama-family chat model.") from error

    @property
    def parameters(self) -> int:
        attention = 2 * self.head_dim * (self.num_attention_heads + self.num_key_value_heads)
        layers = self.num_hidden_layers * (attention + 3 * self.intermediate_size)
        return self.hidden_size * (layers + self.vocab_size * (1 if self.tie_word_embeddings else 2))

    def estimated_bytes(self, precision: Precision) -> int:
        rotary_tables = self.max_position_embeddings * self.head_dim * _activation_bytes(precision)
        return int(self.parameters * _WEIGHT_BYTES[precision]) + rotary_tables + 70 * self.vocab_size

    def kv_tensor_bytes_per_token(self, precision: Precision) -> int:
        return self.num_key_value_heads * self.head_dim * _activation_bytes(precision)

    def kv_bytes_per_token(self, precision: Precision) -> int:
        return 2 * self.num_hidden_layers * self.kv_tensor_bytes_per_token(precision)


def _activation_bytes(precision: Precision) -> int:
    return 2 if precision == "q4f16" else 4
