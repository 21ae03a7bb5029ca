"""Finds out what a model can do, from the Models API and from the settings."""

from difflib import get_close_matches
from typing import Any

from msgspec import structs

from events.errors import InputError
from events.money import Price
from events.spec import Model
from ops.settings import Config
from ops.settings.credentials import fingerprint
from ops.settings.schema import ModelSettings, PriceSettings
from subagent_worker.model.access import find_models
from subagent_worker.model.prices import list_price

# The providers that genai-prices lists apart from Anthropic, and its names for them.
_PRICE_LISTS = {"bedrock": "aws", "vertex": "google"}


def describe(name: str, config: Config, known: Model | None = None) -> Model:
    """The model's limits, features and price. `known` is the fallback if the API is silent."""
    own = config.settings.models.get(name, ModelSettings())
    listed = _look_up(name, config)
    model = _from_listing(name, listed) if listed else known or Model(name=name)
    overrides = {key: value for key, value in structs.asdict(own).items() if value is not None}
    prices = _PRICE_LISTS.get(config.settings.provider, "anthropic")
    overrides["price"] = _price(own.price) if own.price else list_price(name, prices) or model.price
    return structs.replace(model, **overrides)


def _from_listing(name: str, listed: dict[str, Any]) -> Model:
    default = Model(name=name)

    def supports(*path: str, otherwise: bool) -> bool:
        node = listed.get("capabilities") or {}
        for key in path:
            node = node.get(key) or {}
        return bool(node.get("supported", otherwise))

    return Model(
        name=name,
        window=listed.get("max_input_tokens") or default.window,
        max_output=min(listed.get("max_tokens") or default.max_output, default.max_output),
        thinking=supports("thinking", "types", "adaptive", otherwise=False),
        effort=supports("effort", otherwise=True),
        images=supports("image_input", otherwise=True),
        diagnostics=bool(listed.get("capabilities")),
        listed=bool(listed.get("max_input_tokens")),
    )


def _price(own: PriceSettings) -> Price:
    read = own.input if own.cache_read is None else own.cache_read
    write = own.input if own.cache_write is None else own.cache_write
    hour = write if own.cache_write_1h is None else own.cache_write_1h
    return Price(own.input, own.output, read, write, hour)


def _look_up(name: str, config: Config) -> dict[str, Any] | None:
    if config.settings.provider != "anthropic" or fingerprint(config) is None:
        return None
    offered = find_models(name, config.environment)
    if name in offered or not offered or name in config.settings.models:
        return offered.get(name)
    (nearest,) = get_close_matches(name, offered, n=1, cutoff=0)
    raise InputError(f"The API has no model {name!r}. Did you mean {nearest}? Set it with --model.")
