"""The names under which a model sees MCP tools."""

import re

from subagent_worker.tools.mcp.names import tool_name


def test_names_are_valid_stable_and_distinct():
    names = [
        tool_name(server, tool)
        for server in ("s", "s.1" * 30)
        for tool in ("a.b", "a/b", "a_b", "é" * 200)
    ]

    assert len(set(names)) == 8 and all(
        re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in names
    )
    assert names[:3:2] == ["mcp__s__a_b-2e7336dc", "mcp__s__a_b"]
