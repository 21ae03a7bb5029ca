"""Cost decisions about the prompt cache: which lifetime to buy, and when to keep it warm."""

from events.money import Price, TokenUsage
from events.spec import Lifetime, Model

SECONDS: dict[Lifetime, float] = {"5m": 300.0, "1h": 3600.0}
WARM_AT = 0.9  # Refresh at this share of the lifetime, counted from the last request's start.

# A lead agent's typical turn: seconds waited for a subagent, tokens added, tokens of context.
_LEAD_WAIT_SECONDS, _LEAD_GROWTH, _LEAD_CONTEXT = 600.0, 2_200, 32_000


def choose_lifetime(model: Model, dispatches: bool) -> Lifetime:
    """Choose an hour for an agent that waits for subagents, unless warming costs less."""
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
    """Whether one more cache refresh, plus those so far, costs less than a cache miss."""
    if price is None:
        return False
    return (warmings + 1) * price.cache_read < write_rate(price, lifetime) - price.cache_read


def tokens_missed(cached_before: int, usage: TokenUsage) -> int:
    """How many tokens the last request had cached but this one paid for again; 0 up to 5%."""
    missed = cached_before - usage.cache_read
    return missed if missed > cached_before / 20 else 0
