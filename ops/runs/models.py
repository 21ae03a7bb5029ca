"""Finds out what a run's models can do, from the Models API and from the settings."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import dataclass
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any

from msgspec import structs

from events.errors import InputError
from events.money import Price
from events.spec import Model
from ops.settings import Config, sign_in
from ops.settings.credentials import fingerprint
from ops.settings.schema import ModelSettings, PriceSettings
from subagent_worker.model import capabilities, faults
from subagent_worker.model.access import ModelAccess
from subagent_worker.model.faults import ModelFault
from subagent_worker.model.prices import list_price

if TYPE_CHECKING:
    from subagent_worker.model.client import ModelClient

RETRY_SECONDS = (0.3, 1.0, 2.0)
# The providers that genai-prices lists apart from Anthropic, and its names for them.
_PRICE_LISTS = {"bedrock": "aws", "vertex": "google"}


@dataclass(frozen=True)
class Catalog:
    """The models that this shell's credentials reach."""

    config: Config
    client: "ModelClient | None"  # None if this shell cannot sign in.
    tell: Callable[[str], None]

    def destination(self) -> str:
        """A sentence that says where requests go."""
        with suppress(ModelFault):
            if self.client:
                return f"Requests go to {self.client.address()}."
        return "Requests go where the workers' own variables say."

    async def describe(
        self, names: Iterable[str], known: Mapping[str, Model] = {}
    ) -> dict[str, Model]:
        """These models and their fallbacks. `known` stands in where the API is silent."""
        models = {name: await self._describe(name, known.get(name)) for name in sorted(set(names))}
        for name in list(models):
            if fallback := await self._fallback(name, models, known):
                models[fallback.name] = fallback
                models[name] = structs.replace(models[name], fallback=fallback.name)
        return models

    async def _fallback(
        self, name: str, models: Mapping[str, Model], known: Mapping[str, Model]
    ) -> Model | None:
        own = self.config.settings.fallback_model
        wanted = own or (capabilities.usual_fallback(name) if models[name].listed else None)
        if wanted is None or wanted in (name, "none"):
            return None
        if wanted in models or own:
            return models.get(wanted) or await self._describe(wanted, known.get(wanted))
        with suppress(InputError):  # The account need not have the usual one.
            usual = await self._describe(wanted, known.get(wanted))
            return usual if usual.listed and usual.price else None
        return None

    async def _describe(self, name: str, known: Model | None) -> Model:
        settings, why = self.config.settings, "it gives no window"
        try:
            model = capabilities.from_listing(name, await self._look_up(name))
        except ModelFault as fault:
            model, why = known or capabilities.by_name(name), fault.detail.rstrip(".")
        own = settings.models.get(name, ModelSettings())
        overrides = {key: value for key, value in structs.asdict(own).items() if value is not None}
        listed_price = list_price(name, _PRICE_LISTS.get(settings.provider, "anthropic"))
        overrides["price"] = _price(own.price) if own.price else listed_price or model.price
        model = structs.replace(model, **overrides, has_own_price=bool(own.price), fallback=None)
        if not (model.listed or own.window or known):
            thinking = "thinking" if model.thinking else "no thinking"
            self.tell(
                f"{name} is taken to have a window of {model.window:,} tokens, replies of "
                f"{model.max_output:,} and {thinking}, since the "
                f'Models API did not say ({why}). Correct that under [models."{name}"].'
            )
        return model

    async def _look_up(self, name: str) -> dict[str, Any]:
        """The model's entry. Raises `ModelFault` if the API cannot say, which stops no run."""
        if self.client is None or self.config.settings.provider != "anthropic":
            raise ModelFault("setting", "it cannot be asked from here")
        waits = iter(RETRY_SECONDS)
        while True:
            try:
                return await self._entry(self.client, name)
            except ModelFault as fault:
                if fault.fault == "key" and fault.status != 403:  # A gateway may forbid this route.
                    raise InputError(fault.detail) from None
                is_passing = fault.status and fault.fault in faults.TRANSIENT
                if not (is_passing and (seconds := next(waits, None))):
                    raise
            await asyncio.sleep(seconds)

    async def _entry(self, client: "ModelClient", name: str) -> dict[str, Any]:
        try:
            if name.strip("."):  # Any other would ask for another route.
                return await client.describe(name)
        except ModelFault as fault:
            if fault.status != 404:
                raise
        offered = await client.list_models()  # The server may lack only the first route.
        if name in offered or not offered or name in self.config.settings.models:
            return offered.get(name, {})
        (nearest,) = get_close_matches(name, offered, n=1, cutoff=0)
        raise InputError(f"The API has no model {name!r}. Did you mean {nearest}? Use --model.")


@asynccontextmanager
async def open_catalog(config: Config, tell: Callable[[str], None]) -> AsyncIterator[Catalog]:
    if fingerprint(config) is None:
        yield Catalog(config, None, tell)
        return
    sign_in.require_sendable(config.environment)
    inherited = _use_sdk_variables(config.environment)
    try:
        async with aclosing(ModelAccess(config.settings.provider)) as access:
            yield Catalog(config, await access.client(), tell)
    finally:
        _use_sdk_variables(inherited)


def _use_sdk_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """The SDK signs in from the process's environment, which lacks .env. Returns the old values."""
    old = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("ANTHROPIC_")}
    os.environ.update({k: v for k, v in environment.items() if k.startswith("ANTHROPIC_")})
    return old


def _price(own: PriceSettings) -> Price:
    read = own.input if own.cache_read is None else own.cache_read
    write = own.input if own.cache_write is None else own.cache_write
    hour = write if own.cache_write_1h is None else own.cache_write_1h
    return Price(own.input, own.output, read, write, hour)
