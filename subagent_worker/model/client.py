"""Sends requests through the Anthropic SDK. Importing it is slow, so use `access.py`."""

import asyncio
import importlib
import json
import os
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import aiohttp
import anthropic
import httpx2
import msgspec

from events.errors import InputError
from events.spec import Model
from events.text import one_line
from subagent_worker.model.faults import ModelFault, fault_of_error, unreadable
from subagent_worker.model.stream import PartialReply

CONNECT_SECONDS = 10.0
LOOK_UP_SECONDS = 5.0
_DEFAULT_URL = "https://api.anthropic.com"
_MESSAGES = "/v1/messages"
_EVENTS = anthropic.AsyncStream[Any]
_KEY, _TOKEN, _URL = "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_BASE_URL"


class _Provider(NamedTuple):
    client: Callable[..., Any]
    credentials: str  # The variables that hold the credentials, for error messages.
    url: str  # The variable that selects the endpoint, for error messages.
    library: str | None = None  # An optional dependency, installed by the provider's extra.


def _vertex(**options: Any) -> anthropic.AsyncAnthropicVertex:
    token = os.environ.get("ANTHROPIC_VERTEX_ACCESS_TOKEN") or None
    return anthropic.AsyncAnthropicVertex(access_token=token, **options)


_PROVIDERS = {
    "anthropic": _Provider(anthropic.AsyncAnthropic, _KEY, _URL),
    "bedrock": _Provider(
        anthropic.AsyncAnthropicBedrock,
        "AWS_REGION and AWS_PROFILE, AWS's access keys or AWS_BEARER_TOKEN_BEDROCK",
        "AWS_REGION",
        "boto3",
    ),
    "vertex": _Provider(
        _vertex,
        "CLOUD_ML_REGION, ANTHROPIC_VERTEX_PROJECT_ID and GOOGLE_APPLICATION_CREDENTIALS or "
        "ANTHROPIC_VERTEX_ACCESS_TOKEN",
        "CLOUD_ML_REGION",
        "google.auth",
    ),
    "foundry": _Provider(
        anthropic.AsyncAnthropicFoundry,
        "ANTHROPIC_FOUNDRY_RESOURCE and ANTHROPIC_FOUNDRY_API_KEY",
        "ANTHROPIC_FOUNDRY_RESOURCE",
    ),
}


class _ModelList(msgspec.Struct):
    data: list[dict[str, Any]]


async def find_models(name: str, environment: Mapping[str, str]) -> dict[str, Any]:
    """The Models API's entries by id: this model's, or all of them if it is not found.

    Empty if the API cannot say. That is no error: a run waits for the network, and reports it.
    """
    options = _options_from(environment)
    try:
        options["http_client"] = anthropic.DefaultAioHttpClient()  # Uses proxies as workers do.
    except (OSError, ValueError):  # Its only types for a bad CA file or proxy URL.
        return {}
    with suppress(anthropic.APIError, httpx2.InvalidURL, msgspec.DecodeError, UnicodeDecodeError):
        async with anthropic.AsyncAnthropic(**options) as sdk:
            api = sdk.models.with_raw_response  # A gateway's answer may not fit the SDK's types.
            try:
                found = await api.retrieve(name)
            except anthropic.AuthenticationError:
                raise InputError(f"The API refused the key. Check {_KEY} and {_URL}.") from None
            except (anthropic.NotFoundError, ValueError):  # The latter is for a name such as "..".
                # A 404 may only mean that the server lacks this route, so check its list too.
                page = await api.list(limit=1000)
                listed = msgspec.json.decode(await page.read(), type=_ModelList).data
                return {str(each.get("id")): each for each in listed}
            return {name: msgspec.json.decode(await found.read(), type=dict)}
    return {}


def _options_from(environment: Mapping[str, str]) -> dict[str, Any]:
    url = environment.get(_URL) or _DEFAULT_URL
    if not url.startswith(("http://", "https://")):
        raise InputError(f"{_URL} is {url!r}. It must start with https:// or http://.")
    key, token = environment.get(_KEY, ""), environment.get(_TOKEN, "")
    for variable, value in (_KEY, key), (_TOKEN, token):
        if not (value.isascii() and value.isprintable() and value == value.strip()):
            raise InputError(f"{variable} has a space or a stray character in it. Copy it again.")
    credential = {"api_key": key} if key else {"auth_token": token}
    return {**credential, "base_url": url, "timeout": LOOK_UP_SECONDS, "max_retries": 0}


class ModelClient:
    def __init__(self, provider: str = "anthropic") -> None:
        self._provider = provider
        self._made: anthropic.AsyncAnthropic | None = None

    async def stream(self, body: bytes, model: Model, draft: PartialReply) -> None:
        """Stream a reply into `draft`, which keeps its usage even if this fails or is cancelled."""
        with _as_faults(self._provider, model, draft):
            events = await self._post(body, model, stream=True, stream_cls=_EVENTS)
            async with events:
                async for event in events:
                    draft.add(event)
        if not draft.complete:
            raise ModelFault("stream", "The stream ended before the reply did.")

    async def warm(self, body: bytes, model: Model, draft: PartialReply) -> None:
        """Send a request that only refreshes the prompt cache."""
        with _as_faults(self._provider, model, draft):
            draft.add({"type": "message_start", "message": await self._post(body, model)})
            draft.complete = True

    async def aclose(self) -> None:
        if self._made:
            await self._made.close()

    @property
    def _sdk(self) -> anthropic.AsyncAnthropic:
        if self._made is None:
            provider = _PROVIDERS[self._provider]
            if provider.library:  # The SDK imports it only after a request has been paid for.
                importlib.import_module(provider.library)
            try:
                # The default transport looks at every open connection twice for each request.
                http = anthropic.DefaultAioHttpClient()
                # Retries go through the log, so that a wait frees its slot and survives a crash.
                self._made = provider.client(max_retries=0, http_client=http)
            except ValueError as error:  # The SDK's only type for a missing region or a bad proxy.
                raise _cannot_sign_in(self._provider, error) from error
        assert self._made
        if self._provider == "anthropic" and not (
            self._made.auth_headers or self._made.credentials
        ):
            raise ModelFault("key", f"The worker has no key. Set {_KEY}.")
        return self._made

    async def _post(self, body: bytes, model: Model, **arguments: Any) -> Any:
        if self._provider == "anthropic":
            arguments["content"] = body
        else:
            arguments["body"] = msgspec.json.decode(body)  # These clients rewrite it.
        sdk, timeout = self._sdk, httpx2.Timeout(model.silence_seconds, connect=CONNECT_SECONDS)
        # aiohttp's own limits do not cover a server that stops reading the request.
        async with asyncio.timeout(CONNECT_SECONDS + model.silence_seconds):
            try:
                # Plain dicts keep the fields that the SDK does not know yet.
                return await sdk.post(
                    _MESSAGES, cast_to=object, options={"timeout": timeout}, **arguments
                )
            except RuntimeError as error:  # The SDK's only type for missing cloud credentials.
                raise _cannot_sign_in(self._provider, error) from error
            except ValueError as error:  # Its only type for a bad model name or a non-JSON body.
                raise unreadable(error) from error


@contextmanager
def _as_faults(provider: str, model: Model, draft: PartialReply) -> Iterator[None]:
    """Turn the errors of the SDK and of the libraries under it into `ModelFault`s."""
    try:
        yield
    except anthropic.APIStatusError as error:
        headers = error.response.headers
        fault = fault_of_error(error.status_code, error.body, headers, model.name, time.time())
        names = _PROVIDERS[provider]
        detail = fault.detail.replace(_KEY, names.credentials).replace(_URL, names.url)
        raise ModelFault(fault.fault, detail, fault.retry_after) from error
    except (anthropic.APITimeoutError, httpx2.TimeoutException, TimeoutError) as error:
        detail = f"The API was silent for too long (silence_seconds is {model.silence_seconds:g})."
        raise ModelFault("stream" if draft.message else "network", detail) from error
    except (anthropic.APIConnectionError, httpx2.HTTPError, aiohttp.ClientError, OSError) as error:
        if draft.message:
            raise ModelFault("stream", f"The stream broke: {error}") from error
        raise ModelFault("network", f"Cannot reach the API: {error.__cause__ or error}") from error
    except ImportError as error:
        fix = f"Install perennial-agent[{provider}]."
        raise ModelFault("setting", f"{provider} needs {error.name}. {fix}") from error
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise unreadable(error) from error
    except _if_loaded("botocore.eventstream", "ParserError") as error:
        raise ModelFault("stream", f"The stream broke: {error}") from error
    except _if_loaded("google.auth.exceptions", "TransportError") as error:
        raise ModelFault("network", f"Cannot reach {provider} to sign in: {error}") from error
    except _sign_in_errors() as error:
        raise _cannot_sign_in(provider, error) from error


def _sign_in_errors() -> tuple[type[Exception], ...]:
    aws = _if_loaded("botocore.exceptions", "BotoCoreError", "ClientError")
    return anthropic.AnthropicError, *aws, *_if_loaded("google.auth.exceptions", "GoogleAuthError")


def _if_loaded(module: str, *names: str) -> tuple[type[Exception], ...]:
    """Error types of an optional library. If it was never imported, it cannot have raised."""
    return tuple(getattr(sys.modules[module], name) for name in names if sys.modules.get(module))


def _cannot_sign_in(provider: str, error: Exception) -> ModelFault:
    cause, fix = one_line(str(error), 300).rstrip("."), _PROVIDERS[provider].credentials
    return ModelFault("key", f"Cannot sign in to {provider}: {cause}. Set {fix}.")
