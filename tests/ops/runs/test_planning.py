"""The workflow and the roles that a run gets from its settings."""

import json
import tomllib

import msgspec
import pytest

from events.errors import InputError
from events.spec import Confinement
from judge.tools import TOOLS
from ops.runs import planning
from ops.settings import Settings
from tests.support.story import spec_of


@pytest.mark.parametrize("role", planning.BUILT_IN_ROLES.values())
def test_the_fixed_prefix_of_every_role_is_small(role):
    tools = [TOOLS.definitions[name] for name in role.tools]

    assert len(role.prompt) + len(json.dumps(tools)) < 3000 * 2.5  # Even at 2.5 bytes a token.


OWN = """
workflow = "docs"
[roles.writer]
based_on = "subagent"
prompt = "You write docs."
only = ["docs"]
[[workflows.docs.steps]]
name = "write"
role = "writer"
retries = 1
"""


def planned(toml, solo=False, has_shell=True):
    settings = msgspec.convert(tomllib.loads(toml), Settings)
    return planning.plan(settings, solo=solo, has_shell=has_shell)


def test_a_role_keeps_what_it_does_not_change_of_the_one_it_is_based_on():
    _, roles = planned(OWN)

    assert list(roles) == ["writer"]
    assert (roles["writer"].prompt, roles["writer"].only) == ("You write docs.", ("docs",))
    assert roles["writer"].tools == planning.BUILT_IN_ROLES["subagent"].tools


@pytest.mark.parametrize(
    ("toml", "complaint"),
    [
        (OWN.replace('role = "writer"', 'role = "writter"'), "Did you mean 'writer'"),
        (OWN.replace('workflow = "docs"', 'workflow = "doc"'), "Did you mean 'docs'"),
        (OWN.replace('based_on = "subagent"', ""), "needs prompt and tools"),
        (OWN.replace('"subagent"', '"subagnet"'), "Did you mean 'subagent'"),
        (OWN.replace("writer", "Writer"), "cannot be named"),
        (OWN.replace('only = ["docs"]', 'writes = "nothing"'), 'needs writes = "checkout"'),
        (OWN.replace("retries = 1", 'back_to = "later"'), "only an earlier step"),
        (
            'roles.lead.delegate = "boss"\nroles.boss = {based_on = "lead", delegate = "x"}',
            "needs a delegate",
        ),
    ],
    ids=lambda value: "toml" if "\n" in value else value,
)
def test_a_mistake_in_the_settings_is_named(toml, complaint):
    with pytest.raises(InputError, match=complaint):
        planned(toml)


def test_a_role_that_the_settings_lack_keeps_no_grant_at_a_resume():
    role = spec_of().roles["subagent"]
    granted = msgspec.structs.replace(role, tools=(*role.tools, "mcp:theirs"))
    spec = msgspec.structs.replace(spec_of(), roles={"writer": granted})

    assert planning.revise(spec, Settings(), None) == {"writer": role}


def test_a_resume_grants_no_tool_that_needs_a_sandbox_to_a_run_without_one():
    settings = msgspec.convert({"roles": {"subagent": {"grant": ["glance"]}}}, Settings)
    spec = msgspec.structs.replace(spec_of(), confinement=Confinement(sandbox="none"))

    assert "glance" in planning.revise(spec_of(), settings, None)["subagent"].tools
    assert "glance" not in planning.revise(spec, settings, None)["subagent"].tools
