"""The SDK's clients against local servers: Bedrock, Vertex and Foundry."""

import base64
import json
import os
import struct
import sys
import zlib

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from tests.support.scripts import dispatch, play, report, write

SCRIPT = play(lead=[dispatch("one"), report()], one=[write("a"), report()])
VERTEX = "/projects/project/locations/global/publishers/anthropic/models/{model}:streamRawPredict"
SIGN_IN = {
    "bedrock": {
        "AWS_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": "good-credential",
        "AWS_SECRET_ACCESS_KEY": "fake",
    },
    "vertex": {
        "CLOUD_ML_REGION": "global",
        "ANTHROPIC_VERTEX_PROJECT_ID": "project",
        "ANTHROPIC_VERTEX_ACCESS_TOKEN": "good-credential",
    },
    "foundry": {"ANTHROPIC_FOUNDRY_API_KEY": "good-credential"},
}


def frame(event):
    """One message of an AWS event stream."""
    named = {":message-type": "event", ":event-type": "chunk", ":content-type": "application/json"}
    headers = b"".join(
        struct.pack(f">B{len(k)}sBH{len(v)}s", len(k), k.encode(), 7, len(v), v.encode())
        for k, v in named.items()
    )
    payload = json.dumps({"bytes": base64.b64encode(event).decode()}).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + payload
    return message + struct.pack(">I", zlib.crc32(message))


def gateway(api):
    async def relay(request):
        if not any("good-credential" in value for value in request.headers.values()):
            return web.json_response({"message": "Access denied"}, status=403)
        body = await request.json()
        if model := request.match_info.get("model"):
            assert body.pop("anthropic_version")
            body |= {"model": model, "stream": True}
        headers = {"x-api-key": api.key, "anthropic-version": "2023-06-01"}
        url = f"{api.url}/v1/messages"
        async with aiohttp.request("POST", url, json=body, headers=headers) as reply:
            events = await reply.read()
        if not request.path.startswith("/model/"):
            return web.Response(body=events, content_type="text/event-stream")
        data = [line[6:] for line in events.splitlines() if line.startswith(b"data: ")]
        return web.Response(
            body=b"".join(map(frame, data)), content_type="application/vnd.amazon.eventstream"
        )

    app = web.Application()
    for path in ("/model/{model}/invoke-with-response-stream", VERTEX, "/v1/messages"):
        app.router.add_post(path, relay)
    return app


@pytest.fixture
async def run_on(world, monkeypatch):
    """Run on a provider, with every source of real credentials switched off or empty."""
    world.serve(SCRIPT)
    for name in list(os.environ):
        if name.startswith(("AWS_", "GOOGLE_", "GCE_", "CLOUD_", "ANTHROPIC_")):
            monkeypatch.delenv(name)
    absent = world.folder / "absent"
    world.setenv(
        AWS_EC2_METADATA_DISABLED="true",
        AWS_CONFIG_FILE=absent,
        AWS_SHARED_CREDENTIALS_FILE=absent,
        BOTO_CONFIG=absent,
        GOOGLE_APPLICATION_CREDENTIALS=absent,
        NO_GCE_CHECK="true",
    )
    async with TestServer(gateway(world.api)) as server:

        async def run(provider, variables):
            url = {f"ANTHROPIC_{provider.upper()}_BASE_URL": server.make_url("")}
            world.setenv(PERENNIAL_PROVIDER=provider, **url, **variables)
            return (await world.run(None, "test -f a")).run

        yield run


@pytest.mark.parametrize(
    ("provider", "variables"),
    [
        *SIGN_IN.items(),
        ("bedrock", {"AWS_REGION": "us-east-1", "AWS_BEARER_TOKEN_BEDROCK": "good-credential"}),
    ],
)
async def test_a_whole_run(world, run_on, provider, variables):
    run = await run_on(provider, variables)

    assert run.state == "achieved", run.paused
    assert run.budget.tally.output == sum(
        each.usage["output_tokens"] for each in world.api.requests
    )


@pytest.mark.parametrize(
    ("provider", "variables", "advice"),
    [
        # The SDK keeps one AWS session for each region, so this one needs its own.
        ("bedrock", {"AWS_REGION": "eu-west-1"}, "AWS_BEARER_TOKEN_BEDROCK"),
        ("bedrock", {"AWS_PROFILE": "nobody"}, "(nobody) could not be found"),
        ("vertex", {"CLOUD_ML_REGION": "global"}, "ANTHROPIC_VERTEX_PROJECT_ID"),
        ("vertex", SIGN_IN["vertex"] | {"ANTHROPIC_VERTEX_ACCESS_TOKEN": ""}, "was not found"),
        ("foundry", {}, "ANTHROPIC_FOUNDRY_API_KEY"),
        ("foundry", {"ANTHROPIC_FOUNDRY_API_KEY": "wrong"}, "ANTHROPIC_FOUNDRY_API_KEY anew"),
    ],
)
async def test_missing_or_wrong_credentials_pause_the_run(run_on, provider, variables, advice):
    assert advice in (await run_on(provider, variables)).paused


@pytest.mark.parametrize(("provider", "library"), [("bedrock", "boto3"), ("vertex", "google.auth")])
async def test_a_missing_extra_pauses_the_run(world, run_on, monkeypatch, provider, library):
    monkeypatch.setitem(sys.modules, library, None)

    run = await run_on(provider, SIGN_IN[provider])

    assert f"Install perennial-agent[{provider}]" in run.paused
    assert world.api.requests == []
