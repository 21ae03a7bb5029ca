"""Tests the stand-in for the Claude API through the real SDK."""

import asyncio
import base64
import io
import json
import subprocess
import sys
from contextlib import contextmanager

import aiohttp
import anthropic
import httpx2
import pytest
from PIL import Image

from ops.testing import (
    Drop,
    HttpError,
    Reply,
    StandIn,
    call,
    cut_off_call,
    redacted_thinking,
    thinking,
)

MODEL = "claude-opus-5-5"
MARK = {"type": "ephemeral"}
HOUR = {"type": "ephemeral", "ttl": "1h"}
LONG = "word " * 2000
HEADERS = {"x-api-key": "test-key", "anthropic-version": "2023-06-01"}


@contextmanager
def serving(answer=None, **options):
    script = answer if callable(answer) else lambda _: answer or Reply("ok")
    with (
        StandIn(script, **options) as api,
        anthropic.Anthropic(base_url=api.url, api_key=api.key, max_retries=0) as client,
    ):
        yield api, client


def ask(client, *messages, **options):
    options = {"model": MODEL, "max_tokens": 1000} | options
    with client.messages.stream(messages=messages or [user("hi")], **options) as stream:
        return stream.get_final_message()


def text(words, **fields):
    return {"type": "text", "text": words, **fields}


def user(*blocks):
    return {"role": "user", "content": [text(b) if isinstance(b, str) else b for b in blocks]}


def assistant(*blocks):
    return user(*blocks) | {"role": "assistant"}


def use(call_id):
    return {"type": "tool_use", "id": call_id, "name": "read", "input": {}}


def result(call_id, content="done", **fields):
    return {"type": "tool_result", "tool_use_id": call_id, "content": content, **fields}


def tool(name):
    return {"name": name, "input_schema": {"type": "object"}}


def image(side, media_type="image/png", data=None):
    if data is None:
        Image.new("1", (side, 1)).save(buffer := io.BytesIO(), "PNG")
        data = buffer.getvalue()
    encoded = base64.b64encode(data).decode()
    source = {"type": "base64", "media_type": media_type, "data": encoded}
    return {"type": "image", "source": source}


def read_tokens(message):
    return message.usage.cache_read_input_tokens


def test_streamed_and_whole_replies_agree():
    with serving(Reply("Looking.", call("read", path="é.py", name="x"), call("list"))) as (_, sdk):
        whole = sdk.messages.create(model=MODEL, max_tokens=100, messages=[user("hi")])
        streamed = ask(sdk)
    for message in (whole, streamed):
        assert message.stop_reason == "tool_use"
        assert message.content[0].text == "Looking."
        assert [b.input for b in message.content[1:]] == [{"path": "é.py", "name": "x"}, {}]
    assert whole.usage.output_tokens == streamed.usage.output_tokens > 0
    assert len({block.id for block in whole.content[1:] + streamed.content[1:]}) == 4


def test_a_script_sees_the_conversation():
    history = [user("task"), assistant(use("a")), user(result("a", "no", is_error=True), "more")]
    with serving() as (api, sdk):
        ask(sdk, *history, system="rules", tools=[tool("read"), tool("dispatch")])
    [request] = api.requests
    assert (request.role, request.system, request.opening) == ("lead", "rules", "task")
    assert (request.turn, request.latest) == (1, "no\nmore")
    assert [(each.text, each.is_error) for each in request.results] == [("no", True)]
    assert request.text == "task\nread({})\nno\nmore"
    assert request.received_at <= request.replied_at
    assert request.headers["authorization"] == "Bearer test-key"


def test_a_wrong_key_and_an_unknown_model_are_refused():
    with serving() as (api, sdk):
        with pytest.raises(anthropic.AuthenticationError, match="invalid x-api-key"):
            ask(sdk.with_options(api_key="other"))
        with pytest.raises(anthropic.NotFoundError, match="model: nonesuch"):
            ask(sdk, model="nonesuch")
    assert api.requests == []


def test_the_models_api_fits_the_sdks_types():
    with serving(window=8192, extra_models=["local/smol"]) as (_, sdk):
        model = sdk.models.retrieve("local/smol")
        assert MODEL in [each.id for each in sdk.models.list()]
    assert anthropic.types.ModelInfo.model_validate(model.to_dict()).max_input_tokens == 8192
    with serving(models_api=False) as (_, sdk), pytest.raises(anthropic.NotFoundError):
        sdk.models.retrieve(MODEL)


CALLED = [user("go"), assistant(use("a"), use("b"))]
REFUSED = {
    "without `tool_result` blocks immediately after: b": [*CALLED, user(result("a"))],
    "immediately after: b.": [*CALLED, user("first", result("a"), result("b"))],
    "unexpected `tool_use_id`": [user(result("a"))],
    "single result": [*CALLED, user(result("a"), result("a"), result("b"))],
    "ids must be unique": [user("go"), *[assistant(use("a")), user(result("a"))] * 2],
    "if `is_error` is true": [*CALLED, user(result("a", "", is_error=True), result("b"))],
    "must be non-empty": [user("")],
    "non-whitespace": [user(" \n")],
    "non-empty content": [user("go"), assistant(), user("on")],
    "must end with a user message": [user("go"), assistant("well")],
    "content.0.extra: Extra inputs": [user(text("go", extra=1))],
    "Found 5": [user(*[text("go", cache_control=MARK)] * 5)],
    "must not come after": [user(text("a", cache_control=MARK), text("b", cache_control=HOUR))],
    "prompt is too long": [user(LONG * 10)],
    "8000 pixels": [user(image(8001))],
    "many-image requests: 2000": [user(image(2500), *[image(10)] * 20)],
    "Could not process image": [user(image(0, data=b"plain text"))],
    "does not match the provided media type": [user(image(10, "image/jpeg"))],
    "no low surrogate": [user("\ud83d")],
    "temperature: Extra inputs": {"temperature": 0},
    "tools.0.name: String should match": {"tools": [tool("a.b/c")]},
    "tools.1.name": {"tools": [tool("a"), tool("a" * 200)]},
    "names must be unique": {"tools": [tool("a"), tool("a")]},
    "maximum allowed number of output": {"max_tokens": 10**6},
    "thinking.type.enabled": {"thinking": {"type": "enabled", "budget_tokens": 2000}},
    "effort parameter": {"model": "claude-haiku-4-5", "output_config": {"effort": "high"}},
}


@pytest.mark.parametrize("complaint", REFUSED)
async def test_what_the_real_api_refuses_is_refused(complaint):
    fault = REFUSED[complaint]
    body = {"model": MODEL, "max_tokens": 10, "messages": [user("hi")]}
    body |= fault if isinstance(fault, dict) else {"messages": fault}
    with StandIn(lambda _: Reply("ok"), window=20_000) as api:
        async with aiohttp.ClientSession(api.url, headers=HEADERS) as http:
            response = await http.post("/v1/messages", data=json.dumps(body))
            error = (await response.json())["error"]
    assert (response.status, error["type"]) == (400, "invalid_request_error")
    assert complaint in error["message"]
    assert api.rejections == [error["message"]]


def test_thinking_must_come_back_untouched_after_the_same_history():
    reply = Reply(thinking("hm", novel=[1]), thinking(""), redacted_thinking(), "so")
    with serving(reply) as (api, sdk):
        first, empty, redacted, _ = [block.to_dict() for block in ask(sdk, user("go")).content]

        def resend(*blocks, opening="go", client=sdk, **options):
            return ask(client, user(opening), assistant(*blocks, "so"), user("on"), **options)

        resend(first, empty, redacted, opening=text("go", cache_control=MARK))
        assert api.rejections == []

        without_novel = {name: value for name, value in first.items() if name != "novel"}
        for blocks, options in [
            ((first | {"thinking": "hmm"}, empty, redacted), {}),
            ((without_novel, empty, redacted), {}),
            ((first, redacted), {}),
            ((empty, first, redacted), {}),
            ((first, empty, redacted), {"opening": "stop"}),
            ((first, empty, redacted), {"system": "new"}),
            ((first, empty, redacted), {"model": "claude-opus-5"}),
        ]:
            with pytest.raises(anthropic.BadRequestError, match="Invalid `signature`"):
                resend(*blocks, **options)
        api.key = "another"
        with pytest.raises(anthropic.BadRequestError, match="Invalid `signature`"):
            resend(first, empty, redacted, client=sdk.with_options(api_key="another"))


def test_max_tokens_cuts_a_call_in_half():
    with serving(Reply(call("write", path="a", content=LONG), "unreached")) as (_, sdk):
        message = ask(sdk, max_tokens=50)
    assert (message.stop_reason, message.usage.output_tokens) == ("max_tokens", 50)
    assert [block.input for block in message.content] == [{"path": "a"}]
    with serving(Reply(cut_off_call("write", '{"path": "a", "con'))) as (_, sdk):
        assert ask(sdk).stop_reason == "max_tokens"


def test_usage_can_be_set_or_left_out():
    with serving(Reply("ok", output_tokens=700, usage={"input_tokens": 9}, model="x")) as (_, sdk):
        message = ask(sdk)
    assert (message.usage.input_tokens, message.usage.output_tokens, message.model) == (9, 700, "x")
    with serving(Reply("ok", usage=None)) as (_, sdk):
        events = sdk.messages.create(model=MODEL, max_tokens=9, messages=[user("a")], stream=True)
        assert "usage" not in "".join(event.to_json() for event in events)


def test_a_growing_conversation_reads_what_the_last_request_wrote():
    system = [text(LONG, cache_control=HOUR)]
    with serving() as (_, sdk):
        first = ask(sdk, user(LONG), system=system, cache_control=MARK).usage
        second = ask(sdk, user(LONG), assistant("a"), user("b"), system=system, cache_control=MARK)
    assert first.cache_read_input_tokens == first.input_tokens == 0
    assert 2500 < first.cache_creation.ephemeral_1h_input_tokens < 2550
    assert 2500 < first.cache_creation.ephemeral_5m_input_tokens < 2550
    assert read_tokens(second) == first.cache_creation_input_tokens
    assert 0 < second.usage.cache_creation_input_tokens < 50


@pytest.mark.parametrize(("marker", "lifetime"), [(MARK, 300), (HOUR, 3600)])
def test_a_hit_renews_an_entry_and_time_ends_it(marker, lifetime):
    hits = []
    with serving() as (api, sdk):
        for wait in (0, lifetime - 60, lifetime - 60, lifetime + 1):
            api.advance(wait)
            hits.append(read_tokens(ask(sdk, user(LONG), cache_control=marker)) > 0)
    assert hits == [False, True, True, False]


@pytest.mark.parametrize(("added", "hit"), [(19, True), (20, False)])
def test_the_cache_looks_back_twenty_blocks(added, hit):
    with serving() as (_, sdk):
        ask(sdk, user(LONG), cache_control=MARK)
        assert bool(read_tokens(ask(sdk, user(LONG, *["x"] * added), cache_control=MARK))) == hit


def test_a_short_prefix_is_not_cached():
    with serving() as (_, sdk):
        usage = ask(sdk, cache_control=MARK).usage
    assert usage.cache_creation_input_tokens == 0 < usage.input_tokens


def test_warming_fills_the_cache_without_a_reply():
    with serving() as (_, sdk):
        warming = ask(sdk, user(LONG), cache_control=MARK, max_tokens=0)
        assert (warming.content, warming.usage.output_tokens) == ([], 0)
        assert read_tokens(ask(sdk, user(LONG), cache_control=MARK)) > 0


async def test_five_hundred_first_requests_sent_together_all_miss():
    everyone = asyncio.Barrier(500)

    async def script(_):
        await everyone.wait()
        return Reply("ok")

    async def stream(http):
        body = {"model": MODEL, "max_tokens": 9, "messages": [user(LONG)], "cache_control": MARK}
        async with http.post("/v1/messages", json=body | {"stream": True}) as response:
            return await response.text()

    with StandIn(script) as api:
        unlimited = aiohttp.TCPConnector(limit=0)
        async with aiohttp.ClientSession(api.url, headers=HEADERS, connector=unlimited) as http:
            streams = await asyncio.gather(*(stream(http) for _ in range(500)))
    assert all("message_stop" in events for events in streams)
    assert {request.usage["cache_read_input_tokens"] for request in api.requests} == {0}


def test_diagnostics_name_the_cause_of_a_miss():
    with serving() as (_, sdk):
        first = ask(sdk, user(LONG), diagnostics={"previous_message_id": None})

        def cause(*messages, previous=first.id, **options):
            found = ask(sdk, *messages, diagnostics={"previous_message_id": previous}, **options)
            return found.diagnostics and found.diagnostics.cache_miss_reason.type

        assert cause(user(LONG), assistant("a"), user("b")) is None
        assert cause(user("other")) == "messages_changed"
        assert cause(user(LONG), system="new") == "system_changed"
        assert cause(user(LONG), tools=[tool("a")]) == "tools_changed"
        assert cause(user(LONG), model="claude-opus-5") == "model_changed"
        assert cause(user(LONG), previous="msg_0") == "previous_message_not_found"


def test_a_gateway_may_refuse_or_ignore_caching():
    with serving(cache_control=False) as (_, sdk):
        assert ask(sdk).stop_reason == "end_turn"
        with pytest.raises(anthropic.BadRequestError, match="cache_control: Extra"):
            ask(sdk, cache_control=MARK)
    with serving(cache_ttl=False, cache_usage=False) as (_, sdk):
        assert read_tokens(ask(sdk, user(LONG), cache_control=MARK)) is None
        with pytest.raises(anthropic.BadRequestError, match="ttl: Extra"):
            ask(sdk, cache_control=HOUR)


def test_a_scripted_error_carries_its_wait_and_is_no_rejection():
    with (
        serving(HttpError(429, retry_after=3600)) as (api, sdk),
        pytest.raises(anthropic.RateLimitError) as caught,
    ):
        ask(sdk)
    assert caught.value.response.headers["retry-after"] == "3600"
    assert api.rejections == []


@pytest.mark.parametrize(
    ("answer", "error"),
    [
        (Drop(), anthropic.APIConnectionError),
        (Reply("half", fault="close"), (httpx2.RemoteProtocolError, anthropic.APIConnectionError)),
        (Reply("half", fault="error"), anthropic.APIStatusError),
        (Reply("half", fault="stall"), (httpx2.ReadTimeout, anthropic.APITimeoutError)),
    ],
)
def test_a_broken_reply_reaches_the_client_as_an_error(answer, error):
    stalls = getattr(answer, "fault", None) == "stall"
    with serving(answer) as (_, sdk), pytest.raises(error):
        ask(sdk, timeout=0.2 if stalls else 60)


def test_a_stream_can_end_early_without_any_error():
    with serving(Reply(call("read", path="a"), fault="end")) as (_, sdk):
        events = sdk.messages.create(model=MODEL, max_tokens=99, messages=[user("a")], stream=True)
        assert list(events)[-1].type == "content_block_delta"


def test_a_script_that_raises_gives_a_500_and_fails_the_test():
    with (
        pytest.raises(ZeroDivisionError),
        serving(lambda _: 1 / 0) as (_, sdk),
        pytest.raises(anthropic.InternalServerError),
    ):
        ask(sdk)


def test_the_stand_in_does_not_import_the_sdk():
    probe = "import sys, ops.testing; sys.exit('anthropic' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", probe], check=False).returncode == 0
