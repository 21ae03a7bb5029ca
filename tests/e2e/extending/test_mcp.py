"""Tools from real MCP servers."""

import json
import os
import socket
import subprocess
import sys
from contextlib import aclosing
from pathlib import Path
from types import SimpleNamespace

import pytest
from msgspec import structs

from coordinator.requests.start import StartOptions
from events.errors import InputError
from events.spec import McpServer
from ops.runs import status, steering
from ops.runs.session import Session
from ops.runs.starting import start
from ops.settings import mcp, trust
from ops.stack.locks import ProcessLock
from ops.testing import HttpError, call
from subagent_worker.tools.mcp.names import property_name, tool_name
from subagent_worker.tools.mcp.servers import Servers
from tests.support.machine import eventually, is_alive
from tests.support.scripts import dispatch, play, report, write
from tests.support.story import spec_of

SERVER = str(Path(__file__).with_name("mcp_server.py"))
CARELESS = str(Path(__file__).with_name("careless_server.py"))
STDIO = {"command": sys.executable, "args": [SERVER], "env": {"JOURNAL": "${JOURNAL}"}}
CHECK = "test -f a"
ADD = call(tool_name("helper", "a.b/c"), a=2, b=3)


def grant(world, definition, settings="", tools="mcp:helper"):
    world.setenv(JOURNAL=world.folder / "journal")
    world.settings(f'{settings}\n[roles.subagent]\ngrant = ["{tools}"]')
    world.files({".mcp.json": json.dumps({"mcpServers": {"helper": definition}})})
    config = world.session.config
    trust.approve(config.approvals, mcp.approval_wanted(config))


def journal(world):
    path = world.folder / "journal"
    return path.read_text().splitlines() if path.exists() else []


async def no_server_is_left(world):
    pids = [line.split()[1] for line in journal(world) if line.startswith("pid")]
    assert pids
    await eventually(lambda: not any(map(is_alive, pids)), "the servers to end")


async def test_a_stdio_servers_tools_go_to_one_role_with_valid_names_and_spills(world):
    grant(world, STDIO)
    chatter = call(tool_name("helper", "long" * 50))
    script = play(
        lead=[ADD, dispatch("user"), report()], user=[[ADD, chatter], write("a"), report()]
    )

    await world.run(script, CHECK)

    added, spilled = world.requests("user")[1].results
    assert added.text == "sum 5" and "blob:" in spilled.text and len(spilled.text) < 7000
    assert "no tool named" in world.requests("lead")[1].latest
    await no_server_is_left(world)


async def test_an_http_server_and_a_grant_of_some_tools(world):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    grant(world, {"type": "http", "url": f"http://127.0.0.1:{port}/mcp"}, tools="mcp:helper/a.*")

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([sys.executable, SERVER, str(port)], env=os.environ) as server:
        try:
            await eventually(listens)
            await world.run(play(subagent=[ADD, write("a"), report()]), CHECK, solo=True)
        finally:
            server.kill()

    assert [name for name in world.api.requests[0].tools if "mcp" in name] == [ADD["name"]]
    assert world.api.requests[1].latest == "sum 5"


@pytest.mark.parametrize("tool", ["die", "hang"])
async def test_a_server_that_dies_or_hangs_in_a_call_is_survived(world, tool):
    grant(world, STDIO, "mcp_call_seconds = 3")

    view = await world.run(
        play(subagent=[call(f"mcp__helper__{tool}"), ADD, write("a"), report()]), CHECK, solo=True
    )

    assert "outcome of this call is unknown" in world.api.requests[1].latest
    assert (world.api.requests[2].latest, journal(world).count(tool), view.run.state) == (
        "sum 5",
        1,
        "achieved",
    )
    await no_server_is_left(world)


async def test_a_server_that_never_answers_is_ended_and_the_person_is_told(world):
    silent = {"command": "sh", "args": ["-c", "echo pid $$ > ${JOURNAL}; exec sleep 600"]}
    grant(world, silent, "mcp_start_seconds = 1")

    view = await world.run(play(subagent=[write("a"), report()]), CHECK, solo=True)

    assert (
        "without the MCP server helper: it did not answer" in status.status(view)["assumptions"][0]
    )
    await no_server_is_left(world)


async def test_a_call_that_was_cut_off_is_never_repeated(world):
    world.setenv(PERENNIAL_LEASE_SECONDS=0.5)
    grant(world, STDIO)
    view = await world.start(
        play(subagent=[call("mcp__helper__hang"), write("a"), report()]), CHECK, solo=True
    )
    await eventually(lambda: "hang" in journal(world))

    await world.process("worker").kill()
    await world.spawn("worker")
    await world.settle(view)

    assert (
        "It was not repeated" in world.api.requests[1].latest and journal(world).count("hang") == 1
    )


async def test_idle_workers_that_hold_a_servers_old_variables_are_replaced(world, monkeypatch):
    grant(world, {"command": "false", "env": {"JOURNAL": "${JOURNAL}"}})
    view = await world.run(play(subagent=[HttpError(402)]), CHECK, solo=True)
    steps = []

    async def ensure_stack(*_, **__):
        steps.append("start")

    monkeypatch.setattr(Session, "is_embedded", True)
    monkeypatch.setattr(Session, "ensure_stack", ensure_stack)
    monkeypatch.setattr(ProcessLock, "stop_holder", lambda _: steps.append("stop"))
    await start(world.session, StartOptions("Another", (CHECK,), clarify=False, solo=True))
    assert steps[:2] == ["stop", "start"]

    await world.settle(await world.session.find("last"))
    steps.clear()
    await steering.resume(world.session, view)
    assert steps[:2] == ["stop", "start"]


async def test_a_server_runs_only_as_it_was_approved(world):
    grant(world, STDIO)
    world.files({".mcp.json": json.dumps({"mcpServers": {"helper": STDIO | {"args": ["-c", ""]}}})})

    with pytest.raises(InputError, match="perennial trust"):
        await world.start(play())

    assert journal(world) == []


async def test_a_careless_servers_tools_and_results_are_made_sendable(world):
    grant(world, {"command": sys.executable, "args": [CARELESS]})
    calls = [call("mcp__helper__find", **{property_name("$id"): 7}), call("mcp__helper__ping")]

    view = await world.run(play(subagent=[calls, write("a"), report()]), CHECK, solo=True)

    find, ping = (each["input_schema"] for each in world.api.requests[0].body["tools"][-2:])
    properties = {property_name("$id"): {"type": "integer", "description": "Stands for `$id`."}}
    assert find == {"type": "object", "properties": properties | {"query": {}}}
    assert ping == {"type": "object", "properties": {}}
    found, pinged = world.api.requests[1].results
    assert found.text == '{"$id": 7}\n(image, not shown: its base64 is damaged)'
    error = world.api.requests[1].body["messages"][-1]["content"][1]
    assert error["is_error"] and [block["type"] for block in error["content"]] == ["text"]
    assert "(image, not shown: an error holds only text)" in pinged.text
    assert "the tool 'list' of the MCP server helper" in status.status(view)["assumptions"][0]


async def test_a_server_is_started_anew_when_its_definition_changes():
    role = SimpleNamespace(mcp_grants=[("s", "find")], model="model", ceiling=None)
    stored = SimpleNamespace(spec=None)

    def define(word):
        server = McpServer(command=(sys.executable, CARELESS), env={"WORD": word})
        stored.spec = structs.replace(spec_of(), mcp={"s": server} if word else {})

    class View:
        def __init__(self):
            self.run, self.spec = SimpleNamespace(id="run", ended=None), stored.spec

        async def refresh(self):
            self.spec = stored.spec

    async def word_and_pid(view):
        (tool,), _ = await servers.definitions(view, role)
        return tool["description"].split()[:2]

    async with aclosing(Servers()) as servers:
        define("old")
        outdated = View()
        word, first = await word_and_pid(View())
        assert await word_and_pid(View()) == [word, first] == ["old", first]

        define("new")
        word, second = await word_and_pid(View())
        assert word == "new" and not is_alive(first)
        assert await word_and_pid(outdated) == ["new", second]

        define(None)
        assert (await servers.definitions(View(), role))[0] == [] and not is_alive(second)
