"""Each rule for roles and workflows, with a valid case that differs from it in one way."""

import pytest
from msgspec import structs

from coordinator.workflow.validation import check_role_name, check_roles, check_steps
from events.errors import InputError
from events.spec import Step, Workflow
from judge.tools import TOOLS
from ops.runs.planning import BUILT_IN_ROLES

READER = structs.replace(
    BUILT_IN_ROLES["subagent"], tools=("read", "handoff", "report"), writes="nothing"
)
ROLES = BUILT_IN_ROLES | {
    "reader": READER,
    "chair": structs.replace(BUILT_IN_ROLES["lead"], delegate="reader"),
    "mute": structs.replace(READER, tools=("read", "handoff")),
    "both": structs.replace(READER, tools=(*READER.tools, "verdict")),
}
WORK = {"name": "work", "role": "subagent"}
VERDICT = {"name": "verdict", "exam": "verdict", "back_to": "work"}
GATE = {"name": "gate", "gate": "true"}


def tools(*more):
    return {"tools": (*READER.tools, *more)}


@pytest.mark.parametrize("name", ["", "Lead", "2nd", "a-b", "a/b", "a" * 31, "sub", "exam", "run"])
def test_a_roles_name_must_be_able_to_name_its_agents(name):
    check_role_name("a_2".ljust(30, "a"))

    with pytest.raises(InputError, match="cannot be named"):
        check_role_name(name)


@pytest.mark.parametrize(
    ("valid", "mistake", "complaint"),
    [
        ({}, {"prompt": " \n"}, "has an empty prompt"),
        (tools("mcp:any/*"), tools("raed"), r"role mine\) named 'raed'. Did you mean 'read'"),
        ({}, {"tools": ("read", "report")}, "needs the tool handoff"),
        (tools("bash"), tools("write"), 'needs writes = "checkout"'),
        (tools("edit") | {"writes": "copy"}, {"writes": "nothing"}, 'needs writes = "checkout"'),
        ({"only": ("docs",)}, {"only": ("docs/../../up",)}, "inside the project"),
        ({"only": ("a..b",)}, {"only": ("/docs",)}, "inside the project"),
        (tools("dispatch", "wait"), tools("dispatch"), "has dispatch, so it needs the tool wait"),
        (tools("dispatch", "wait"), {"delegate": "nobody"}, "needs a delegate"),
        (tools("dispatch", "wait"), {"delegate": "lead"}, "needs a delegate"),
        (tools("dispatch", "wait"), {"delegate": "judge"}, "needs a delegate"),
    ],
)
def test_a_mistake_in_a_role_is_named(valid, mistake, complaint):
    role = structs.replace(READER, **valid)
    check_roles(ROLES | {"mine": role}, TOOLS.traits, network=True)

    with pytest.raises(InputError, match=complaint):
        check_roles(ROLES | {"mine": structs.replace(role, **mistake)}, TOOLS.traits, network=True)


def test_a_web_tool_needs_the_network():
    roles = {"mine": structs.replace(READER, **tools("web_fetch"))}
    check_roles(roles, TOOLS.traits, network=True)
    check_roles(ROLES, TOOLS.traits, network=False)

    with pytest.raises(InputError, match="The role mine has a web tool"):
        check_roles(roles, TOOLS.traits, network=False)


def check(*steps):
    check_steps(Workflow("own", tuple(Step(**each) for each in steps)), ROLES, TOOLS.traits)


@pytest.mark.parametrize(
    ("earlier", "valid", "mistake", "complaint"),
    [
        ([WORK], GATE, {"name": "work"}, "no other step has"),
        ([], GATE, {"name": ""}, "a short name"),
        ([], GATE | {"name": "a" * 40}, {"name": "a" * 41}, "a short name"),
        ([], GATE, {"gate": None}, "needs a role, an exam or a gate"),
        ([], {"name": "b", "exam": "baseline"}, {"role": "reader"}, "takes no role"),
        ([], WORK, {"role": "mute"}, "finishes with report alone"),
        ([], WORK, {"role": "both"}, "finishes with report alone"),
        ([], WORK, {"produces": "brief"}, "finishes with submit_brief alone"),
        ([], WORK | {"role": "planner", "produces": "goal"}, {"role": "clarifier"}, "submit_goal"),
        ([WORK], VERDICT | {"role": "judge"}, {"role": "reader"}, "finishes with verdict alone"),
        ([WORK], GATE | {"inputs": ("work",)}, {"inputs": ("gate",)}, "only from earlier steps"),
        ([WORK], GATE | {"back_to": "work"}, {"back_to": "later"}, "only an earlier step"),
        ([WORK, GATE], VERDICT, {"back_to": "gate"}, "only an earlier step with a role"),
        (
            [WORK, VERDICT | {"role": "judge"}],
            GATE | {"back_to": "work"},
            {"back_to": "verdict"},
            "only an earlier step with a role",
        ),
        ([WORK], VERDICT, {"back_to": None}, "needs back_to"),
        ([WORK, VERDICT], GATE, {"role": "subagent"}, "'gate' .* after the last verdict"),
        ([WORK, VERDICT], GATE | {"role": "chair"}, {"role": "lead"}, "after the last verdict"),
    ],
)
def test_a_mistake_in_a_step_is_named(earlier, valid, mistake, complaint):
    check(*earlier, valid)

    with pytest.raises(InputError, match=complaint):
        check(*earlier, valid | mistake)


def test_files_may_change_after_a_verdict_only_if_another_follows():
    steps = [WORK, VERDICT, WORK | {"name": "polish"}]
    check(*steps, VERDICT | {"name": "final"})

    with pytest.raises(InputError, match="after the last verdict"):
        check(*steps)


def test_a_workflow_needs_a_step():
    with pytest.raises(InputError, match="The workflow own has no steps"):
        check()
