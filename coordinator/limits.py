"""Which limits a run gets. `subagent_worker/agent/spending.py` enforces them."""

from collections.abc import Mapping

from msgspec import structs

from events.errors import InputError
from events.money import MILLION
from events.spec import Model
from events.state.budget import Budget
from events.vocabulary import LimitsSet

# Dollars per million tokens, where a price is unknown. The costliest Claude averages less.
CAUTIOUS_RATE = 10.0


def initial(
    wanted: LimitsSet, models: Mapping[str, Model], *, is_default_budget: bool
) -> LimitsSet:
    if is_default_budget:
        return for_models(wanted, Budget(wanted), models)
    return changed(wanted, {"usd": wanted.usd}, models)


def for_models(limits: LimitsSet, budget: Budget, models: Mapping[str, Model]) -> LimitsSet:
    """Where dollars cannot be counted, what is left of them becomes a limit on tokens."""
    if limits.usd is None or all(model.price for model in models.values()):
        return limits
    tokens_left = int(max(0, limits.usd - budget.usd_used) / CAUTIOUS_RATE * MILLION)
    fallbacks = {model.fallback for model in models.values()}
    some_count = any(model.price and name not in fallbacks for name, model in models.items())
    tokens = limits.tokens or budget.tokens_used + tokens_left
    return LimitsSet(limits.usd if some_count else None, tokens, limits.hours)


def changed(
    current: LimitsSet, changes: Mapping[str, float | None], models: Mapping[str, Model]
) -> LimitsSet:
    if changes.get("usd") is not None:
        require_prices(models, "use --budget none with --max-tokens")
    return structs.replace(current, **changes)


def require_prices(models: Mapping[str, Model], instead: str) -> None:
    for name, model in models.items():
        if model.price is None:
            raise InputError(
                f"The price of {name} is unknown, so a budget cannot hold. Give one under "
                f'[models."{name}".price], or {instead}.'
            )
