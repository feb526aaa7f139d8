"""A conversation's KV cache in storage, so that going back to it needs no prefill.

It lies in blocks. A block's name is a hash of the model and of all the tokens before it, and it holds its own tokens,
so a block can only ever be put back where it belongs. A checksum turns a damaged one into a missing one.
"""

import hashlib
import json
import zlib
from array import array
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from typing import Protocol

from tabmind.decoding.cache import PrefixCache, shared_length
from tabmind.decoding.pace import Pace
from tabmind.messages import Message
from tabmind.prompt.encoder import PromptEncoder

FORMAT = 1
BLOCK_TOKENS = 128
MAX_BYTES = 2 * 10**9
_SHARE_OF_SPACE = 0.25


class CacheAccess(Protocol):
    async def read_cache(self, start: int, count: int) -> bytes: ...

    async def write_cache(self, start: int, count: int, values: memoryview) -> None:
        """What the cache held from `start` on is lost."""


class Storage(Protocol):
    """Files by conversation and name. One that can't be read or written is as good as absent."""

    async def get(self, conversation: str, name: str) -> bytes | None: ...

    async def put(self, conversation: str, name: str, content: bytes) -> None: ...

    async def names(self, conversation: str) -> list[str]: ...

    async def remove(self, conversation: str, names: list[str] | None) -> None: ...

    async def sizes(self) -> dict[str, int]:
        """By conversation, the one that was written longest ago first."""

    async def free_bytes(self) -> int: ...


class SavedCaches:
    def __init__(
        self, storage: Storage, access: CacheAccess, cache: PrefixCache, prompts: PromptEncoder, model_key: str
    ) -> None:
        self._storage, self._access, self._cache, self._prompts = storage, access, cache, prompts
        self._key = hashlib.sha256(f"{FORMAT} {model_key}".encode())
        self._notes = f"notes-{self._key.hexdigest()[:32]}"
        self._last_saved: tuple[str, int] | None = None  # while no pass has run since, the cache is what was saved

    async def recall(self, conversation: str, messages: Sequence[Message]) -> None:
        """The device's pace, and the replies' spellings, or they might get other tokens than the saved ones."""
        if content := await self._read(conversation, self._notes):
            notes = json.loads(bytes(content))
            self._prompts.learn(messages, notes["spellings"])
            if not self._cache.passes:
                self._cache.pace = Pace(**notes["pace"])

    async def restore(self, conversation: str, prompt: Sequence[int], cancelled: Callable[[], bool]) -> None:
        """Bring the cache as far along `prompt` as what is saved goes."""
        await self._restore_from(conversation, prompt, cancelled)
        if not self._cache.tokens:  # the latest chat most likely starts with the same system prompt and tools
            for latest in list(await self._storage.sizes())[-1:]:
                await self._restore_from(latest, prompt, cancelled)

    async def _restore_from(self, conversation: str, prompt: Sequence[int], cancelled: Callable[[], bool]) -> None:
        held = shared_length(self._cache.tokens, prompt)
        for start, name in self._blocks(prompt):
            if start + BLOCK_TOKENS <= held:
                continue
            if cancelled() or not (block := await self._read(conversation, name)):
                return
            tokens, values = _opened(block)
            end = start + shared_length(tokens, prompt[start : start + BLOCK_TOKENS])
            if end > held and start + len(tokens) <= self._cache.backend.capacity:
                self._last_saved = None
                del self._cache.tokens[start:]
                await self._access.write_cache(start, len(tokens), values)
                self._cache.tokens += tokens
                held = end
            if held < start + BLOCK_TOKENS:
                return

    async def save(self, conversation: str, messages: Sequence[Message]) -> None:
        """Keep what the cache holds, in place of what was kept for the conversation."""
        tokens, storage = self._cache.tokens, self._storage
        if len(tokens) < BLOCK_TOKENS or not conversation or not self._cache.backend.can_rewind:
            return
        blocks, stored = list(self._blocks(tokens)), set(await storage.names(conversation))
        await storage.remove(conversation, list(stored - {self._notes, *(name for _, name in blocks)}))
        sizes = await storage.sizes()
        allowed = min(MAX_BYTES, (await storage.free_bytes() + sum(sizes.values())) * _SHARE_OF_SPACE)
        own = sizes.pop(conversation, 0)
        for (start, name), following in zip(blocks, [*(name for _, name in blocks[1:]), None], strict=True):
            if name in stored and following in stored:  # the next one's name proves that this one has these tokens
                continue
            part = tokens[start : start + BLOCK_TOKENS]
            content = _sealed(array("I", [len(part), *part]).tobytes(), await self._access.read_cache(start, len(part)))
            own += len(content)
            if own > allowed:
                break
            while own + sum(sizes.values()) > allowed:
                del sizes[oldest := next(iter(sizes))]
                await storage.remove(oldest, None)
            await storage.put(conversation, name, content)
        notes = {"spellings": self._prompts.spelled(messages), "pace": asdict(self._cache.pace)}
        await storage.put(conversation, self._notes, _sealed(json.dumps(notes).encode()))
        self._last_saved = conversation, self._cache.passes

    async def _read(self, conversation: str, name: str) -> memoryview | None:
        if self._last_saved == (conversation, self._cache.passes) or not self._cache.backend.can_rewind:
            return None
        if (stored := await self._storage.get(conversation, name)) is None:
            return None
        content = memoryview(stored)[:-4]
        if zlib.crc32(content).to_bytes(4) == stored[-4:]:
            return content
        await self._storage.remove(conversation, [name])
        return None

    def _blocks(self, tokens: Sequence[int]) -> Iterator[tuple[int, str]]:
        digest = self._key.copy()
        for start in range(0, len(tokens), BLOCK_TOKENS):
            yield start, digest.hexdigest()[:32]
            digest.update(array("I", tokens[start : start + BLOCK_TOKENS]))


def _sealed(*parts: bytes) -> bytes:
    content = b"".join(parts)
    return content + zlib.crc32(content).to_bytes(4)


def _opened(block: memoryview) -> tuple[list[int], memoryview]:
    end = 4 * (1 + block[:4].cast("I")[0])
    return block[4:end].cast("I").tolist(), block[end:]
