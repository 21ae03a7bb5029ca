"""The model client, loaded when it is first wanted."""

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
            # Importing the SDK takes seconds, in which claims must still be renewed.
            name = "subagent_worker.model.client"
            module = await asyncio.to_thread(importlib.import_module, name)
            self._client = self._client or module.ModelClient(self._provider)
        assert self._client
        return self._client

    async def aclose(self) -> None:
        if self._client:
            await self._client.aclose()
