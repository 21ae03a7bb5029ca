"""Sends requests through the Anthropic SDK. Importing this takes seconds."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import anthropic
import httpx2
import msgspec

from events.spec import Model
from subagent_worker.model.faults import ModelFault, fault_of_error
from subagent_worker.model.stream import Draft

_MESSAGES = "/v1/messages"
_CLIENTS: dict[str, Any] = {
    "anthropic": anthropic.AsyncAnthropic,
    "bedrock": anthropic.AsyncAnthropicBedrock,
    "vertex": anthropic.AsyncAnthropicVertex,
    "foundry": anthropic.AsyncAnthropicFoundry,
}


class ModelClient:
    def __init__(self, provider: str = "anthropic") -> None:
        self._provider = provider
        self._made: anthropic.AsyncAnthropic | None = None

    async def stream(self, body: bytes, model: Model, draft: Draft) -> None:
        """Fill the draft, which keeps the usage so far if this fails or is cancelled."""
        with _as_faults(model, draft):
            events = await self._sdk.post(
                _MESSAGES,
                cast_to=object,  # Plain dicts keep the fields that the SDK does not know yet.
                stream=True,
                stream_cls=anthropic.AsyncStream[Any],
                **self._arguments(body, model),
            )
            async with events:
                async for event in events:
                    draft.add(event)
        if not draft.complete:
            raise ModelFault("stream", "The stream ended before the reply did.")

    async def warm(self, body: bytes, model: Model, draft: Draft) -> None:
        with _as_faults(model, draft):
            message: Any = await self._sdk.post(
                _MESSAGES, cast_to=object, **self._arguments(body, model)
            )
            draft.update(message, message.get("usage"))
            draft.complete = True

    async def aclose(self) -> None:
        if self._made:
            await self._made.close()

    @property
    def _sdk(self) -> anthropic.AsyncAnthropic:
        if self._made is None:
            try:
                # The log is the one retry layer: a wait there holds no slot and survives a crash.
                self._made = _CLIENTS[self._provider](max_retries=0)
            except (ValueError, anthropic.AnthropicError) as error:
                raise ModelFault("key", f"Cannot set up {self._provider}: {error}") from error
        assert self._made
        return self._made

    def _arguments(self, body: bytes, model: Model) -> dict[str, Any]:
        options = {"timeout": httpx2.Timeout(model.silence_seconds, connect=10.0)}
        if self._provider == "anthropic":
            return {"content": body, "options": options}
        return {"body": msgspec.json.decode(body), "options": options}  # These clients rewrite it.


@contextmanager
def _as_faults(model: Model, draft: Draft) -> Iterator[None]:
    try:
        yield
    except anthropic.APIStatusError as error:
        headers = error.response.headers
        raise fault_of_error(
            error.status_code, error.body, headers, model.name, time.time()
        ) from error
    except (anthropic.APITimeoutError, httpx2.TimeoutException) as error:
        detail = f"The API was silent for too long (silence_seconds is {model.silence_seconds:g})."
        raise ModelFault("stream" if draft.message else "network", detail) from error
    except (anthropic.APIConnectionError, httpx2.HTTPError, OSError) as error:
        if draft.message:
            raise ModelFault("stream", f"The stream broke: {error}") from error
        raise ModelFault("network", f"Cannot reach the API: {error.__cause__ or error}") from error
    except (anthropic.AnthropicError, ImportError) as error:
        raise ModelFault("key", f"The SDK cannot sign in: {error}") from error
    except (TypeError, KeyError, ValueError, AttributeError) as error:
        if "authentication" in str(error):
            raise ModelFault("key", "The worker has no key. Set ANTHROPIC_API_KEY.") from error
        raise ModelFault("malformed", f"The reply cannot be read: {error!r}") from error
