"""One model's settings, as tabmind.toml gives them."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    StrictFloat,
    StrictInt,
    StringConstraints,
    field_validator,
    model_validator,
)

from tabmind.decoding.cache import DEFAULT_PREFILL_BATCH
from tabmind.decoding.settings import Sampling
from tabmind.errors import TabmindError
from tabmind.loading.plan import SMALLEST_CONTEXT
from tabmind.loading.shape import Shape
from tabmind.manifest import MANIFEST

# A name is a folder on disk and in the browser, and a part of URLs.
NAME = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,95}$"
Name = Annotated[str, StringConstraints(pattern=NAME)]
Sha256 = Annotated[str, StringConstraints(pattern=r"^[0-9a-fA-F]{64}$", to_lower=True)]
MAX_INSTANCES = 64


def _checked_grammar(source: str) -> str:
    from tabmind.decoding.constraints.gbnf import gbnf  # few configurations need it

    try:
        gbnf(source)
    except TabmindError as error:
        raise ValueError(error) from error
    return source


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Facts(_Table):
    """What is known of a source before its weights are fetched."""

    kind: Literal["tabmind", "published", "safetensors"]
    shape: Shape
    thinks: bool
    calls_tools: bool
    size: int | None = None
    revision: str | None = None


class InitialMessage(_Table):
    role: Literal["system", "user", "assistant"]
    content: str


class Lifecycle(_Table):
    """How the API keeps a model."""

    min_instances: StrictInt = Field(default=0, ge=0, le=MAX_INSTANCES)
    max_instances: StrictInt = Field(default=1, ge=1, le=MAX_INSTANCES)
    idle_seconds: StrictFloat = Field(default=300, ge=0)
    max_queue: StrictInt = Field(default=64, ge=0)
    threads: StrictInt | None = Field(default=None, ge=1, le=1024)

    @model_validator(mode="after")
    def _check_instances(self) -> Self:
        if self.min_instances > self.max_instances:
            raise ValueError(f"min_instances is over max_instances, which is {self.max_instances}. Raise that too.")
        return self


class Entry(Lifecycle):
    source: str
    revision: str | None = None
    sha256: dict[str, Sha256] = {}
    prepare: Literal["blocking", "async", "on-demand"] = "on-demand"
    context: StrictInt | None = Field(default=None, ge=SMALLEST_CONTEXT)
    prefill_batch: StrictInt = Field(default=DEFAULT_PREFILL_BATCH, ge=1, le=4096)
    device: Literal["auto", "q4f16", "q4", "cpu"] = "auto"
    sampling: dict[str, Any] = {}
    system_prompt: str = ""
    initial_messages: list[InitialMessage] = []
    prefix: str = ""
    grammars: dict[Name, Annotated[str, AfterValidator(_checked_grammar)]] = {}
    licence: str = ""
    credit: str = ""
    facts: Facts | None = None

    @field_validator("sha256", mode="before")
    @classmethod
    def _one_hash_pins_the_manifest(cls, value: object) -> object:
        return {MANIFEST: value} if isinstance(value, str) else value

    @field_validator("sampling")
    @classmethod
    def _check_sampling(cls, value: dict[str, Any]) -> dict[str, Any]:
        try:
            Sampling().updated(value)
        except TabmindError as error:
            raise ValueError(error) from error
        return value


class Config(_Table):
    default: str
    models: dict[Name, Entry]
