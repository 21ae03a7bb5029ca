"""The economics of the prompt cache, at each model's own prices."""

from events.money import Price, TokenUsage
from events.spec import Lifetime, Model

SECONDS: dict[Lifetime, float] = {"5m": 300.0, "1h": 3600.0}
WARM_AT = 0.9  # Of the lifetime, which counts from the start of the last request.

# A lead's typical turn: it waits ten minutes for a subagent and learns a little.
_LEAD_WAIT_SECONDS, _LEAD_GROWTH, _LEAD_CONTEXT = 600.0, 2_200, 32_000


def choose_lifetime(model: Model, dispatches: bool) -> Lifetime:
    """An hour for an agent that waits for others, unless warming five minutes is cheaper."""
    if model.cache != "1h" or not dispatches:
        return "5m"
    if model.price is None:
        return "1h"
    surcharge = (model.price.cache_write_1h - model.price.cache_write) * _LEAD_GROWTH
    warmings = _LEAD_WAIT_SECONDS // (SECONDS["5m"] * WARM_AT)
    return "1h" if surcharge < warmings * model.price.cache_read * _LEAD_CONTEXT else "5m"


def write_rate(price: Price, lifetime: Lifetime) -> float:
    return price.cache_write_1h if lifetime == "1h" else price.cache_write


def worth_warming(price: Price | None, lifetime: Lifetime, warmings: int) -> bool:
    """Until the warmings of one wait have cost as much as writing the prefix again would."""
    if price is None:
        return False
    return (warmings + 1) * price.cache_read < write_rate(price, lifetime) - price.cache_read


def tokens_missed(cached_before: int, usage: TokenUsage) -> int:
    """How much of what the last request left in the cache this one paid for again."""
    missed = cached_before - usage.cache_read
    return missed if missed > cached_before / 20 else 0
