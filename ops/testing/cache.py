"""Simulates the prompt cache: what a request reads, what it writes, and why it missed."""

from dataclasses import dataclass

from ops.testing.prompt import Prompt
from ops.testing.request import Json

LIFETIMES = {"5m": 300, "1h": 3600}
LOOK_BACK = 20

_Key = tuple[str, bytes, bytes]


@dataclass(frozen=True)
class _CacheEntry:
    lifetime: int
    used_at: float

    def is_live(self, now: float) -> bool:
        return now < self.used_at + self.lifetime


class PromptCache:
    def __init__(self, minimum_tokens: int) -> None:
        self._minimum_tokens = minimum_tokens
        self._entries: dict[_Key, _CacheEntry] = {}

    def read(self, prompt: Prompt, now: float) -> Json:
        """Renew the entries that the prompt hits, and return its input usage."""
        breakpoints = self._cacheable(prompt)
        read = max((self._hit(prompt, index, now) for index in breakpoints), default=0)
        written = dict.fromkeys(LIFETIMES, 0)
        covered = read
        for prefix in (prompt.prefixes[index] for index in breakpoints):
            if prefix.ttl and prefix.tokens > covered:
                written[prefix.ttl] += prefix.tokens - covered
                covered = prefix.tokens
        return {
            "input_tokens": prompt.tokens - covered,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": covered - read,
            "cache_creation": {f"ephemeral_{ttl}_input_tokens": n for ttl, n in written.items()},
        }

    def write(self, prompt: Prompt, now: float) -> None:
        """Store the prompt's breakpoints. Call it when the reply begins, and no sooner."""
        for index in self._cacheable(prompt):
            key = _key(prompt, index)
            entry = self._entries.get(key)
            # A live entry was read, not written, so it keeps the lifetime that was paid for.
            if entry is None or not entry.is_live(now):
                self._entries[key] = _CacheEntry(LIFETIMES[prompt.prefixes[index].ttl or "5m"], now)

    def _cacheable(self, prompt: Prompt) -> list[int]:
        return [i for i in prompt.breakpoints if prompt.prefixes[i].tokens >= self._minimum_tokens]

    def _hit(self, prompt: Prompt, breakpoint_index: int, now: float) -> int:
        """The tokens in the nearest live entry, which is renewed, or 0."""
        for index in range(breakpoint_index, max(breakpoint_index - LOOK_BACK, -1), -1):
            key = _key(prompt, index)
            if (entry := self._entries.get(key)) and entry.is_live(now):
                self._entries[key] = _CacheEntry(entry.lifetime, now)
                return prompt.prefixes[index].tokens
        return 0


def _key(prompt: Prompt, index: int) -> _Key:
    prefix = prompt.prefixes[index]
    settings = b"" if prefix.section in ("tools", "system") else prompt.settings
    return prompt.model, settings, prefix.digest


class Fingerprint:
    """A summary of a prompt that is enough to tell where a later prompt differs from it."""

    def __init__(self, prompt: Prompt) -> None:
        self.model = prompt.model
        self.settings = prompt.settings
        self.tools = prompt.digest_of("tools")
        self.system = prompt.digest_of("system")
        self.whole = prompt.prefixes[-1].digest
        self.blocks = len(prompt.prefixes)
        self.tokens = prompt.tokens


def miss_reason(previous: Fingerprint | None, prompt: Prompt, read_tokens: int) -> Json | None:
    """How `prompt` diverges from the previous prompt; None if it does not, even after expiry."""
    if previous is None:
        return {"type": "previous_message_not_found"}
    current = Fingerprint(prompt)
    if current.model != previous.model:
        kind = "model_changed"
    elif current.tools != previous.tools:
        kind = "tools_changed"
    elif current.system != previous.system:
        kind = "system_changed"
    elif current.settings != previous.settings:
        return {"type": "unavailable"}
    elif (
        current.blocks < previous.blocks
        or prompt.prefixes[previous.blocks - 1].digest != previous.whole
    ):
        kind = "messages_changed"
    else:
        return None
    return {"type": kind, "cache_missed_input_tokens": max(previous.tokens - read_tokens, 0)}
