"""Makes the SDK's client for a provider, from the process's environment, as the SDK would."""

import importlib
import os
import ssl
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import anthropic
import httpx2

from events.text import one_line
from subagent_worker.model.faults import ModelFault

KEY, URL = "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"
_TRUST = ("SSL_CERT_FILE", "SSL_CERT_DIR")


class Provider(NamedTuple):
    client: Callable[..., Any]
    credentials: str  # The variables that hold the credentials, for error messages.
    url: str  # The variable that selects the endpoint, for error messages.
    library: str | None = None  # An optional dependency, installed by the provider's extra.


def _anthropic(**options: Any) -> anthropic.AsyncAnthropic:
    if os.environ.get(URL) == "":  # The SDK would take an empty variable for an address.
        del os.environ[URL]
    # The SDK reads this variable only for profiles. For a key, it is an argument of each request.
    workspace = os.environ.get("ANTHROPIC_WORKSPACE_ID")
    has_key = os.environ.get(KEY) or os.environ.get("ANTHROPIC_AUTH_TOKEN")
    headers = {"anthropic-workspace-id": workspace} if workspace and has_key else None
    sdk = anthropic.AsyncAnthropic(default_headers=headers, **options)
    if not (sdk.auth_headers or sdk.credentials):
        raise ModelFault("key", f"The worker has no key. Set {KEY}.")
    return sdk


def _vertex(**options: Any) -> anthropic.AsyncAnthropicVertex:
    token = os.environ.get("ANTHROPIC_VERTEX_ACCESS_TOKEN") or None
    return anthropic.AsyncAnthropicVertex(access_token=token, **options)


PROVIDERS = {
    "anthropic": Provider(_anthropic, KEY, URL),
    "bedrock": Provider(
        anthropic.AsyncAnthropicBedrock,
        "AWS_REGION and AWS_PROFILE, AWS's access keys or AWS_BEARER_TOKEN_BEDROCK",
        "AWS_REGION",
        "boto3",
    ),
    "vertex": Provider(
        _vertex,
        "CLOUD_ML_REGION, ANTHROPIC_VERTEX_PROJECT_ID and GOOGLE_APPLICATION_CREDENTIALS or "
        "ANTHROPIC_VERTEX_ACCESS_TOKEN",
        "CLOUD_ML_REGION",
        "google.auth",
    ),
    "foundry": Provider(
        anthropic.AsyncAnthropicFoundry,
        "ANTHROPIC_FOUNDRY_RESOURCE and ANTHROPIC_FOUNDRY_API_KEY",
        "ANTHROPIC_FOUNDRY_RESOURCE",
    ),
}


def sign_in(provider: str) -> anthropic.AsyncAnthropic:
    if library := PROVIDERS[provider].library:  # The SDK imports it only after it has sent.
        importlib.import_module(library)
    try:
        # The default transport looks at every open connection twice for each request.
        http = anthropic.DefaultAioHttpClient(verify=_certificates(*map(os.environ.get, _TRUST)))
        # Retries go through the log, so that a wait frees its slot and survives a crash.
        sdk: anthropic.AsyncAnthropic = PROVIDERS[provider].client(max_retries=0, http_client=http)
    except ValueError as error:  # The SDK's only type for a missing region or a bad proxy.
        raise cannot_sign_in(provider, error) from error
    return sdk


@cache
def _certificates(*_places: str | None) -> ssl.SSLContext:
    """The trusted certificates. Loading them blocks the event loop, so clients share them."""
    return httpx2.create_ssl_context()


def for_provider(provider: str, advice: str) -> str:
    """Advice that names Anthropic's variables, with this provider's in their place."""
    return advice.replace(KEY, PROVIDERS[provider].credentials).replace(
        URL, PROVIDERS[provider].url
    )


def cannot_sign_in(provider: str, error: Exception) -> ModelFault:
    cause, fix = one_line(str(error), 300).rstrip("."), PROVIDERS[provider].credentials
    return ModelFault("key", f"Cannot sign in to {provider}: {cause}. Set {fix}.")
