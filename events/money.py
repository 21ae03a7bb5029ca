"""Token counts, prices and their sums. An unknown cost stays unknown, and never counts as zero."""

from collections.abc import Iterable
from dataclasses import dataclass

from msgspec import Struct

MILLION = 1_000_000


class TokenUsage(Struct, frozen=True, omit_defaults=True):
    """The tokens of one request."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0  # Part of `cache_write`.
    thinking: int = 0  # Part of `output`.
    web_searches: int = 0

    @property
    def context(self) -> int:
        return self.input + self.cache_read + self.cache_write


class Cost(Struct, frozen=True, omit_defaults=True):
    """The dollars of one request, by kind of token."""

    input: float = 0.0
    output: float = 0.0
    cache_read: float = 0.0
    cache_write: float = 0.0
    web_search: float = 0.0

    @property
    def total(self) -> float:
        return self.input + self.output + self.cache_read + self.cache_write + self.web_search


class Price(Struct, frozen=True, omit_defaults=True):
    """Dollars per million tokens, and per thousand searches."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    cache_write_1h: float
    web_search: float = 0.0
    above: "tuple[int, Price] | None" = None  # Some models charge more for a long context.

    def at(self, context: int) -> "Price":
        return self.above[1].at(context) if self.above and context > self.above[0] else self

    def of(self, usage: TokenUsage) -> Cost:
        rate = self.at(usage.context)
        brief_writes = usage.cache_write - usage.cache_write_1h
        writes = brief_writes * rate.cache_write + usage.cache_write_1h * rate.cache_write_1h
        return Cost(
            input=usage.input * rate.input / MILLION,
            output=usage.output * rate.output / MILLION,
            cache_read=usage.cache_read * rate.cache_read / MILLION,
            cache_write=writes / MILLION,
            web_search=usage.web_searches * rate.web_search / 1000,
        )


@dataclass(slots=True)
class Tally:
    """A running sum of bills."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    known_usd: float = 0.0
    unpriced: bool = False  # Some reply had no price, or no usage.
    lower_bound: bool = False  # Some request broke off before its last token count.

    @classmethod
    def of(cls, parts: Iterable["Tally"]) -> "Tally":
        total = cls()
        for each in parts:
            usage = TokenUsage(each.input, each.output, each.cache_read, each.cache_write)
            total.add(usage, Cost(each.known_usd), each.lower_bound)
            total.unpriced |= each.unpriced
        return total

    def add(self, usage: TokenUsage | None, cost: Cost | None, partial: bool) -> None:
        self.lower_bound |= partial
        if usage:
            self.input += usage.input
            self.output += usage.output
            self.cache_read += usage.cache_read
            self.cache_write += usage.cache_write
        if cost:
            self.known_usd += cost.total
        else:
            self.unpriced = True

    @property
    def usd(self) -> float | None:
        return None if self.unpriced else self.known_usd

    @property
    def tokens(self) -> int:
        return self.input + self.output + self.cache_read + self.cache_write

    @property
    def hit_rate(self) -> float:
        return self.cache_read / max(1, self.input + self.cache_read + self.cache_write)
