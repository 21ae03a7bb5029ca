"""Sends requests through the Anthropic SDK. Importing it is slow, so use `access.py`."""

import asyncio
import json
import sys
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, TypeVar
from urllib.parse import quote

import aiohttp
import anthropic
import httpx2
import msgspec

from events.spec import Feature, Model
from subagent_worker.model import sign_in
from subagent_worker.model.faults import ApiError, ModelFault, fault_of_error, unreadable
from subagent_worker.model.features import RESUMPTION_BETA
from subagent_worker.model.request import RequestBody
from subagent_worker.model.stream import PartialReply

T = TypeVar("T")
CONNECT_SECONDS = 10.0
LOOK_UP_SECONDS = 5.0
_MESSAGES, _BETAS = "/v1/messages", "anthropic-beta"
_EVENTS = anthropic.AsyncStream[Any]


class _ModelList(msgspec.Struct):
    data: list[dict[str, Any]]


class ModelClient:
    """Each method raises `ModelFault`, and no error of the SDK's."""

    def __init__(self, provider: str = "anthropic") -> None:
        self._provider = provider

    async def stream(self, body: RequestBody, draft: PartialReply) -> None:
        """Stream a reply into `draft`, which keeps its usage even if this fails or is cancelled."""
        with _as_faults(self._provider, body.model, body.features, draft):
            events = await self._post(body, stream=True, stream_cls=_EVENTS)
            async with events:
                async for event in events:
                    draft.add(event)
        if not draft.complete:
            raise ModelFault("stream", "The stream ended before the reply did.")

    async def warm(self, body: RequestBody, draft: PartialReply) -> None:
        """Send a request that only refreshes the prompt cache."""
        with _as_faults(self._provider, body.model, body.features, draft):
            draft.add({"type": "message_start", "message": await self._post(body)})
            draft.complete = True

    async def describe(self, name: str) -> dict[str, Any]:
        """The Models API's entry for a model."""
        return await self._get(name, f"/v1/models/{quote(name, safe='')}", dict[str, Any])

    async def list_models(self) -> dict[str, dict[str, Any]]:
        listed = await self._get("", "/v1/models?limit=1000", _ModelList)
        return {str(each.get("id")): each for each in listed.data}

    def address(self) -> str:
        """Where requests go, without any password."""
        with _as_faults(self._provider, Model(name="")):
            return str(self._sdk.base_url.copy_with(userinfo=b"", query=None)).rstrip("/")

    async def aclose(self) -> None:
        if "_sdk" in vars(self):
            await self._sdk.close()

    @cached_property
    def _sdk(self) -> anthropic.AsyncAnthropic:
        return sign_in.sign_in(self._provider)

    async def _get(self, name: str, path: str, kind: type[T]) -> T:
        with _as_faults(self._provider, Model(name=name, silence_seconds=LOOK_UP_SECONDS)):
            # A gateway's answer may not fit the SDK's types.
            answer = await self._sdk.get(path, cast_to=bytes, options={"timeout": LOOK_UP_SECONDS})
            return msgspec.json.decode(answer, type=kind)

    async def _post(self, body: RequestBody, **arguments: Any) -> Any:
        if self._provider == "anthropic":
            arguments["content"] = body.content
        else:
            arguments["body"] = msgspec.json.decode(body.content)  # These clients rewrite it.
        sdk, silence = self._sdk, body.model.silence_seconds
        options: anthropic.RequestOptions = {
            "timeout": httpx2.Timeout(silence, connect=CONNECT_SECONDS)
        }
        if "resumption" in body.features:
            own = [str(v) for name, v in sdk.default_headers.items() if name.lower() == _BETAS]
            options["headers"] = {_BETAS: ",".join([*own, RESUMPTION_BETA])}
        # aiohttp's own limits do not cover a server that stops reading the request.
        async with asyncio.timeout(CONNECT_SECONDS + silence):
            try:
                # Plain dicts keep the fields that the SDK does not know yet.
                return await sdk.post(_MESSAGES, cast_to=object, options=options, **arguments)
            except RuntimeError as error:  # The SDK's only type for missing cloud credentials.
                raise sign_in.cannot_sign_in(self._provider, error) from error
            except ValueError as error:  # Its only type for a bad model name or a non-JSON body.
                raise unreadable(error) from error


@contextmanager
def _as_faults(
    provider: str, model: Model, sent: Collection[Feature] = (), draft: PartialReply | None = None
) -> Iterator[None]:
    """Turn the errors of the SDK and of the libraries under it into `ModelFault`s."""
    try:
        yield
    except anthropic.APIStatusError as error:
        answer = ApiError.of(error.status_code, error.body, error.response.headers)
        fault = fault_of_error(answer, model.name, sent, time.time())
        fault.status, fault.detail = answer.status, sign_in.for_provider(provider, fault.detail)
        raise fault from error
    except (anthropic.APITimeoutError, httpx2.TimeoutException, TimeoutError) as error:
        if isinstance(error.__cause__, httpx2.ConnectTimeout):
            raise ModelFault("network", "Cannot reach the API: no answer.") from error
        detail = f"The API was silent for too long (silence_seconds is {model.silence_seconds:g})."
        raise ModelFault("stream", detail) from error
    except (anthropic.APIConnectionError, httpx2.HTTPError, aiohttp.ClientError, OSError) as error:
        if draft and draft.message:
            raise ModelFault("stream", f"The stream broke: {error}") from error
        raise ModelFault("network", f"Cannot reach the API: {error.__cause__ or error}") from error
    except httpx2.InvalidURL as error:
        fix = f"Check {sign_in.PROVIDERS[provider].url}."
        raise ModelFault("key", f"The API's address is not valid: {error}. {fix}") from error
    except ImportError as error:
        fix = f"Install perennial-agent[{provider}]."
        raise ModelFault("setting", f"{provider} needs {error.name}. {fix}") from error
    except (json.JSONDecodeError, msgspec.DecodeError, UnicodeDecodeError) as error:
        raise unreadable(error) from error
    except _if_loaded("botocore.eventstream", "ParserError") as error:
        raise ModelFault("stream", f"The stream broke: {error}") from error
    except _if_loaded("google.auth.exceptions", "TransportError") as error:
        raise ModelFault("network", f"Cannot reach {provider} to sign in: {error}") from error
    except _sign_in_errors() as error:
        raise sign_in.cannot_sign_in(provider, error) from error


def _sign_in_errors() -> tuple[type[Exception], ...]:
    aws = _if_loaded("botocore.exceptions", "BotoCoreError", "ClientError")
    return anthropic.AnthropicError, *aws, *_if_loaded("google.auth.exceptions", "GoogleAuthError")


def _if_loaded(module: str, *names: str) -> tuple[type[Exception], ...]:
    """Error types of an optional library. If it was never imported, it cannot have raised."""
    return tuple(getattr(sys.modules[module], name) for name in names if sys.modules.get(module))
