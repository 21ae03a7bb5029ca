"""Looking a model up, with the SDK's client against a local Models API."""

import asyncio
import subprocess
import sys
from contextlib import aclosing

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from events.errors import InputError
from judge.roles import JUDGE
from judge.tools import TOOLS
from ops.runs import models
from ops.settings import load
from ops.testing import HttpError, Reply, StandIn
from ops.testing.models import MODEL_NAMES
from subagent_worker.model.access import ModelAccess
from subagent_worker.model.faults import ModelFault
from subagent_worker.model.request import RequestBody
from subagent_worker.model.stream import PartialReply
from subagent_worker.model.trial import send_trial
from tests.support.machine import clean_environment
from tests.support.scripts import play

SCRIPT = play()  # No message is sent.


@pytest.fixture
def told():
    return []


@pytest.fixture
def described(tmp_path, told):
    async def describe(name, url, **variables):
        variables = {"ANTHROPIC_API_KEY": "test-key", "ANTHROPIC_BASE_URL": url} | variables
        config = load(tmp_path, environment=clean_environment(tmp_path) | variables)
        async with models.open_catalog(config, told.append) as catalog:
            return (await catalog.describe([name]))[name]

    return lambda *arguments, **variables: asyncio.run(describe(*arguments, **variables))


@pytest.mark.parametrize(
    "variables",
    [
        {},
        {"ANTHROPIC_AUTH_TOKEN": "unused"},
        {"ANTHROPIC_API_KEY": "", "ANTHROPIC_AUTH_TOKEN": "test-key"},
    ],
)
def test_the_models_api_describes_a_model(described, variables):
    with StandIn(SCRIPT, window=5000, extra_models=["org/local:7b"]) as api:
        model = described("org/local:7b", api.url, **variables)

    assert (model.window, model.listed, model.thinking) == (5000, True, True)


@pytest.mark.parametrize(
    ("name", "variables", "says"),
    [
        ("claude-opsu-5-5", {}, "Did you mean claude-opus-5-5"),
        ("", {}, "has no model"),
        ("..", {}, "has no model"),
        ("any", {"ANTHROPIC_API_KEY": "wrong"}, "refused the key"),
        ("any", {"ANTHROPIC_API_KEY": "test-key\n"}, "stray character"),
        ("any", {"ANTHROPIC_CUSTOM_HEADERS": "x-team=red"}, "must be `Name: value`"),
        ("any", {"ANTHROPIC_API_KEY": "", "ANTHROPIC_PROFILE": "nobody"}, "Cannot sign in"),
        ("any", {"ANTHROPIC_BASE_URL": "127.0.0.1"}, "must start with https://"),
    ],
)
def test_a_wrong_model_key_or_url_is_an_input_error(described, name, variables, says):
    with StandIn(SCRIPT) as api, pytest.raises(InputError, match=says):
        described(name, api.url, **variables)


def test_a_socks_proxy_for_other_programs_does_not_break_the_look_up(described, monkeypatch):
    with StandIn(SCRIPT) as api:
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{api.port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        assert described("claude-opus-5-5", api.url).listed


def test_an_overloaded_models_api_is_asked_again(described, told):
    with StandIn(SCRIPT, models_faults=[HttpError(529)]) as api:
        model = described("claude-opus-5-5", api.url)

    assert (model.window, model.max_output, model.thinking, told) == (1_000_000, 128_000, True, [])


def test_what_is_assumed_without_the_models_api_is_said(described, told):
    with StandIn(SCRIPT, models_api=False) as api:
        local, claude = described("any", api.url), described("claude-opus-5-5", api.url)

    assert local.features == ("effort",) and not local.listed
    assert (claude.max_output, claude.thinking, claude.fallback) == (128_000, True, None)
    assert "any is taken to have a window of 200,000 tokens" in told[0] and len(told) == 2


@pytest.mark.parametrize(
    ("name", "setting", "fallback"),
    [
        ("claude-opus-5-5", "", "claude-opus-4-8"),
        ("claude-sonnet-5-5", "", "claude-sonnet-5"),
        ("claude-opus-4-8", "", None),
        ("claude-opus-5-5", "none", None),
        ("claude-opus-5-5", "claude-opus-5", "claude-opus-5"),
    ],
)
def test_the_fallback_is_the_persons_or_an_earlier_claude(described, name, setting, fallback):
    with StandIn(SCRIPT) as api:
        assert described(name, api.url, PERENNIAL_FALLBACK_MODEL=setting).fallback == fallback


@pytest.mark.parametrize("name", MODEL_NAMES)
async def test_every_model_takes_a_request_with_all_that_it_is_thought_to_have(
    described, monkeypatch, name
):
    with StandIn(lambda _: Reply("ok")) as api:
        model = await asyncio.to_thread(described, name, api.url)
        monkeypatch.setenv("ANTHROPIC_BASE_URL", api.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", api.key)
        async with aclosing(ModelAccess("anthropic")) as access:
            tools = [TOOLS.definitions[tool] for tool in JUDGE.tools]
            assert await send_trial(await access.client(), model, tools, "high") == []


@pytest.mark.parametrize("body", [b"<html>", b"[]", b"\xff", b"data: {\n\n", b"data: []\n\n"])
async def test_an_unreadable_response_is_a_fault_and_no_crash(described, monkeypatch, body):
    async def answer(_):
        return web.Response(body=b"event: message_start\n" * body.startswith(b"data") + body)

    app = web.Application()
    app.router.add_route("*", "/{path:.*}", answer)
    async with TestServer(app) as server:
        url = str(server.make_url(""))
        model = await asyncio.to_thread(described, "any", url)
        monkeypatch.setenv("ANTHROPIC_BASE_URL", url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", "test-key")
        async with aclosing(ModelAccess("anthropic")) as access:
            client = await access.client()
            send = client.stream if body.startswith(b"data") else client.warm
            with pytest.raises(ModelFault) as raised:
                await send(RequestBody(b"{}", model, ()), PartialReply())

    assert not model.listed and raised.value.fault == "malformed"


def test_the_sdk_is_not_imported_until_the_api_is_called():
    probe = "import sys, ops.runs.models; print('anthropic' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", probe], text=True) == "False\n"
