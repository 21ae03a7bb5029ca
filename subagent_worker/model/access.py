"""The one place that loads `client.py`, on first use: importing the SDK takes seconds."""

import asyncio
import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from subagent_worker.model.client import ModelClient


class ModelAccess:
    def __init__(self, provider: str) -> None:
        self._provider = provider
        self._client: ModelClient | None = None

    async def client(self) -> "ModelClient":
        if self._client is None:
            # Import in a thread, so that the event loop can keep renewing the worker's claims.
            module = await asyncio.to_thread(
                importlib.import_module, "subagent_worker.model.client"
            )
            self._client = self._client or module.ModelClient(self._provider)
        return self._client

    async def aclose(self) -> None:
        if self._client:
            await self._client.aclose()
