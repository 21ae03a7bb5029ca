"""The forms of .mcp.json."""

import json

import pytest

from events.errors import InputError
from ops.settings import load, mcp, trust
from tests.support.machine import clean_environment

SERVER = {"command": "serve", "args": ["-v"]}


def configured(folder, document):
    (folder / ".mcp.json").write_text(json.dumps(document))
    return load(folder, environment=clean_environment(folder))


@pytest.mark.parametrize(
    ("document", "name"),
    [
        ({"mcpServers": {"My_db": SERVER}, "other": {"url": "x"}}, "My_db"),
        ({"$schema": "x", "My_db": SERVER}, "My_db"),
        ({"servers": SERVER}, "servers"),
        ({"mcpServers": {"command": SERVER}}, "command"),
    ],
)
def test_servers_are_found_with_or_without_a_wrapper_and_need_approval(tmp_path, document, name):
    config = configured(tmp_path, document)
    with pytest.raises(InputError, match="perennial trust"):
        mcp.servers(config, [name])
    wanted = mcp.approval_wanted(config)
    trust.approve(config.approvals, wanted)

    assert wanted.values == {name: SERVER}
    assert mcp.servers(config, [name])[name].command == ("serve", "-v")


@pytest.mark.parametrize(
    ("entry", "said"),
    [({"comand": "x"}, "needs a command"), ({"type": "ws", "url": "ws://x"}, "WebSocket")],
)
def test_a_server_that_cannot_be_used_is_explained(tmp_path, entry, said):
    config = configured(tmp_path, {"a": entry})
    trust.approve(config.approvals, mcp.approval_wanted(config))
    with pytest.raises(InputError, match=said):
        mcp.servers(config, ["a"])
