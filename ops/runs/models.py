"""What a model can do: from the Models API where it answers, else from settings.

This asks over plain HTTP, because importing the SDK would add seconds to every start.
"""

import json
import urllib.error
import urllib.parse
import urllib.request
from difflib import get_close_matches
from http.client import HTTPException
from typing import Any

from msgspec import structs

from events.errors import InputError
from events.money import Price
from events.spec import Model
from ops.settings import Config
from ops.settings.credentials import fingerprint
from ops.settings.schema import ModelSettings, PriceSettings
from subagent_worker.model.prices import list_price

DEFAULT_BASE_URL = "https://api.anthropic.com"
SECONDS = 5.0
_PRICE_LISTS = {
    "anthropic": "anthropic",
    "bedrock": "aws",
    "vertex": "google",
    "foundry": "anthropic",
}


def describe(name: str, config: Config, known: Model | None = None) -> Model:
    """`known` stands in for an API that does not answer just now."""
    own = config.settings.models.get(name, ModelSettings())
    listed = _look_up(name, config, vouched_for=name in config.settings.models)
    model = _from_listing(name, listed) if listed else known or Model(name=name)
    overrides = {key: value for key, value in structs.asdict(own).items() if value is not None}
    provider = _PRICE_LISTS[config.settings.provider]
    overrides["price"] = (
        _price(own.price) if own.price else list_price(name, provider) or model.price
    )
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


def _look_up(name: str, config: Config, vouched_for: bool) -> dict[str, Any] | None:
    if config.settings.provider != "anthropic" or fingerprint(config) is None:
        return None
    status, listed = _get(f"/v1/models/{urllib.parse.quote(name, safe='')}", config)
    if status == 401:
        raise InputError("The API refused the key. Check ANTHROPIC_API_KEY and ANTHROPIC_BASE_URL.")
    if status == 200:
        return listed
    # A 404 may only mean that this server has no such route. Its list settles that.
    _, listing = _get("/v1/models?limit=1000", config) if status == 404 else (0, {})
    offered = {str(each.get("id")): each for each in listing.get("data") or ()}
    if name in offered or not offered or vouched_for:
        return offered.get(name)
    (nearest,) = get_close_matches(name, offered, n=1, cutoff=0)
    raise InputError(f"The API has no model {name!r}. Did you mean {nearest}? Set it with --model.")


def _get(path: str, config: Config) -> tuple[int, dict[str, Any]]:
    environment = config.environment
    base = environment.get("ANTHROPIC_BASE_URL") or DEFAULT_BASE_URL
    if not base.startswith(("http://", "https://")):
        raise InputError(f"ANTHROPIC_BASE_URL is {base!r}. It must start with https:// or http://.")
    request = urllib.request.Request(
        base.rstrip("/") + path, headers={"anthropic-version": "2023-06-01"}
    )
    for variable, header, form in (
        ("ANTHROPIC_API_KEY", "x-api-key", "{}"),
        ("ANTHROPIC_AUTH_TOKEN", "authorization", "Bearer {}"),
    ):
        value = environment.get(variable, "")
        if not (value.isascii() and value.isprintable() and value == value.strip()):
            raise InputError(f"{variable} has a space or a stray character in it. Copy it again.")
        if value:
            request.add_unredirected_header(header, form.format(value))
    try:
        with urllib.request.urlopen(request, timeout=SECONDS) as response:
            body = json.load(response)
    except urllib.error.HTTPError as error:
        return error.code, {}
    except (OSError, HTTPException, ValueError):
        return 0, {}  # The run will wait for the network, and say so.
    return (200, body) if isinstance(body, dict) else (0, {})
