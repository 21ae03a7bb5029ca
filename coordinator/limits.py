"""Which limits a run gets. `subagent_worker/agent/spending.py` enforces them."""

from collections.abc import Mapping

from msgspec import structs

from events.errors import InputError
from events.spec import Model
from events.vocabulary import LimitsSet

UNPRICED_TOKENS = 50_000_000  # Replaces the default budget where dollars cannot be counted.


def initial(
    wanted: LimitsSet, models: Mapping[str, Model], *, is_default_budget: bool
) -> LimitsSet:
    if is_default_budget and not all(model.price for model in models.values()):
        return LimitsSet(None, wanted.tokens or UNPRICED_TOKENS, wanted.hours)
    return changed(wanted, {"usd": wanted.usd}, models)


def changed(
    current: LimitsSet, changes: Mapping[str, float | None], models: Mapping[str, Model]
) -> LimitsSet:
    unpriced = [name for name, model in models.items() if model.price is None]
    if unpriced and changes.get("usd") is not None:
        raise InputError(
            f"The price of {unpriced[0]} is unknown, so a budget cannot hold. Give one under "
            f'[models."{unpriced[0]}".price], or use --budget none with --max-tokens.'
        )
    return structs.replace(current, **changes)
