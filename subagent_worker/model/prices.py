"""What a model costs, from genai-prices."""

import re
from functools import cache
from typing import Any

from msgspec import structs

from events.money import Price
from events.spec import Model, Spec

_FIELDS = ("input", "output", "cache_read", "cache_write", "cache_write_1h")
_VERSION_SUFFIX = re.compile(r"(-\d{8}|:latest|@.*)$")


@cache
def list_price(model: str, provider: str = "anthropic") -> Price | None:
    import genai_prices  # Importing it takes 0.2 s, and most commands do not need it.

    try:
        found = genai_prices.calc_price(genai_prices.Usage(), model, provider_id=provider)
    except LookupError:  # genai-prices has no error type for an unknown model.
        return None
    rates = found.model_price
    listed: dict[str, Any] = {name: getattr(rates, f"{name}_mtok", None) for name in _FIELDS}
    if None in listed.values():
        return None
    searches = float(getattr(rates, "web_searches_kcount", None) or 0)
    starts = {tier.start for rate in listed.values() for tier in getattr(rate, "tiers", ())}
    price, higher_start = None, 0
    for start in sorted({0, *starts}, reverse=True):
        tier = Price(**{name: _rate_from(start, rate) for name, rate in listed.items()})  # type: ignore[arg-type]
        above = (higher_start, price) if price else None
        price, higher_start = structs.replace(tier, web_search=searches, above=above), start
    return price


def price_of_reply(answered_by: str, asked: Model, spec: Spec) -> Price | None:
    """The person's price; else that of the model that answered, which a gateway may swap."""
    if asked.has_own_price or asked.name in (answered_by, _VERSION_SUFFIX.sub("", answered_by)):
        return asked.price
    if answered_by in spec.models:
        return spec.models[answered_by].price
    return list_price(answered_by)


def _rate_from(start: int, rate: Any) -> float:
    reached = [tier.price for tier in getattr(rate, "tiers", ()) if tier.start <= start]
    return float(reached[-1] if reached else getattr(rate, "base", rate))
