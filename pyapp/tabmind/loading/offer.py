"""What a site says of a model before anything is downloaded: one entry of its models.json."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tabmind.loading.shape import Shape
from tabmind.manifest import Precision
from tabmind.messages import Message

FORMAT = 1


@dataclass(frozen=True)
class Variant:
    size: int
    exact: bool  # else `size` is an estimate


@dataclass(frozen=True)
class ExportCost:
    source_bytes: int
    ram_bytes: int
    seconds: int
    installs_tools: bool


@dataclass(frozen=True)
class Offer:
    name: str
    source: str
    licence: str
    credit: str
    thinks: bool
    calls_tools: bool
    shape: Shape
    variants: dict[Precision, Variant]
    version: str | None  # changes with the weights; None until they are prepared
    export: ExportCost | None  # set while the server has yet to export the model
    has_server: bool
    shard_urls: dict[str, str]  # for the files that the site doesn't hold itself
    context: int | None
    prefill_batch: int
    device: Precision | None
    sampling: dict[str, Any]
    system_prompt: str
    initial_messages: tuple[Message, ...]

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> "Offer":
        nested = {
            "shape": Shape(**fields["shape"]),
            "variants": {precision: Variant(**variant) for precision, variant in fields["variants"].items()},
            "export": fields["export"] and ExportCost(**fields["export"]),
            "initial_messages": tuple(Message(**message) for message in fields["initial_messages"]),
        }
        return cls(**{**fields, **nested})

    def opening(self, system_prompt: str | None) -> list[Message]:
        """What precedes every conversation. The user's system prompt replaces the site's."""
        system = system_prompt or self.system_prompt
        return [*([Message("system", system)] if system else []), *self.initial_messages]
