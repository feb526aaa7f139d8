"""What the worker tells the page about models. Replies are told in `tabmind.events`."""

from dataclasses import dataclass
from typing import Literal

from tabmind.decoding.settings import Sampling
from tabmind.loading.offer import Offer
from tabmind.loading.plan import Plan


@dataclass(frozen=True)
class Choice:
    offer: Offer
    plan: Plan
    stored: bool  # loading it downloads nothing
    stored_bytes: int
    missing_bytes: int


@dataclass(frozen=True)
class Choices:
    choices: list[Choice]
    online: bool


@dataclass(frozen=True)
class Loading:
    model: str
    step: str
    done: int = 0
    total: int = 0
    unit: Literal["steps", "bytes"] = "steps"
    pausable: bool = False
    paused: bool = False


@dataclass(frozen=True)
class Loaded:
    model: str
    label: str
    warning: str
    capacity: int
    thinks: bool
    defaults: Sampling


@dataclass(frozen=True)
class Parked:
    """Another tab has the GPU, or it failed. The model comes back when a message is sent."""

    model: str


@dataclass(frozen=True)
class Unloaded:
    error: str | None = None
    model: str | None = None


@dataclass(frozen=True)
class ChoreFailed:
    """Listing or deleting failed, which leaves a running model as it is."""

    error: str


@dataclass(frozen=True)
class ReplyFailed:
    error: str  # empty if the user cancelled before the reply began


@dataclass(frozen=True)
class ToolsLeftOut:
    problems: list[str]
