"""The one place that loads `client.py`, on first use: importing the SDK takes seconds."""

import asyncio
import importlib
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from subagent_worker.model.client import ModelClient

_import_client = partial(importlib.import_module, "subagent_worker.model.client")


def find_models(name: str, environment: Mapping[str, str]) -> dict[str, Any]:
    """Call `client.find_models` and wait for it. From async code, run this in a thread."""
    return dict(asyncio.run(_import_client().find_models(name, environment)))


class ModelAccess:
    def __init__(self, provider: str) -> None:
        self._provider = provider
        self._client: ModelClient | None = None

    async def client(self) -> "ModelClient":
        if self._client is None:
            # Import in a thread, so that the event loop can keep renewing the worker's claims.
            module = await asyncio.to_thread(_import_client)
            self._client = self._client or module.ModelClient(self._provider)
        return self._client

    async def aclose(self) -> None:
        if self._client:
            await self._client.aclose()
