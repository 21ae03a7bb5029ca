"""What may be asked of a new run, and the first events of its log."""

import pytest
from msgspec import json, structs

from coordinator.requests.start import StartOptions, branch_name, start, title_of
from events import references
from events import vocabulary as v
from events.documents import Brief, Goal
from events.errors import InputError
from events.text import name_of
from tests.support.story import spec_of

LIMITS = v.LimitsSet(usd=5)


@pytest.mark.parametrize(
    ("workflow", "options", "frozen"),
    [
        ("default", {}, []),
        ("default", {"brief": Brief("Mine")}, [v.BriefFrozen]),
        ("default", {"clarify": False}, [v.BriefFrozen, v.GoalFrozen]),
        ("fix", {}, [v.BriefFrozen, v.GoalFrozen]),
        ("review", {}, [v.BriefFrozen]),
    ],
)
def test_a_run_starts_with_the_documents_that_no_step_will_produce(workflow, options, frozen):
    decision = start(StartOptions("Task", **options), spec_of(workflow=workflow), "base", LIMITS)

    started, limits, *documents = decision.events
    assert (started.format, started.title, started.base) == (v.FORMAT, "Task", "base")
    assert limits == LIMITS and [type(each) for each in documents] == frozen
    assert not any(each.amended for each in documents)
    entries = [v.Entry(1, 0.0, None, event) for event in decision.events]
    assert references.blobs(entries) == set(map(name_of, decision.blobs))


@pytest.mark.parametrize(
    ("checks", "criteria", "fallback"),
    [((), ["Mine"], None), (("a", "b"), ["`a` exits 0", "`b` exits 0"], "Mine")],
)
def test_without_a_planner_the_goal_is_the_checks_or_else_the_brief(checks, criteria, fallback):
    spec = structs.replace(spec_of(), checks=checks, may_change=("tests/",))
    options = StartOptions("Task", checks, Brief("Mine"), clarify=False)

    goal = json.decode(start(options, spec, "base", LIMITS).blobs[-1], type=Goal)

    assert [each.text for each in goal.criteria] == criteria
    assert (goal.fallback and goal.fallback.text, goal.may_change) == (fallback, ("tests/",))


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"task": " \n"}, "task is empty"),
        ({"checks": ("true", " ")}, "--check is empty"),
        ({"checks": ("a\0b",)}, "--check"),
        ({"checks": ("true",) * 51}, "50 checks at most"),
        ({"may_change": ("\udcff",)}, "not valid UTF-8"),
    ],
)
def test_bad_options_are_refused(options, complaint):
    with pytest.raises(InputError, match=complaint):
        StartOptions(**{"task": "Task"} | options)


def test_a_check_needs_a_workflow_with_a_verdict():
    checked, review = StartOptions("Task", ("true",) * 50), spec_of(workflow="review").workflow
    checked.require_fit(spec_of().workflow)
    StartOptions("Task").require_fit(review)

    with pytest.raises(InputError, match="review has no verdict"):
        checked.require_fit(review)


@pytest.mark.parametrize(
    ("task", "title", "branch"),
    [
        ("# Fix  the login\nIt is slow.", "Fix the login", "perennial/fix-the-login-r"),
        ("a b c d e f", "a b c d e f", "perennial/a-b-c-d-e-r"),
        ("../x.lock ~^:", "../x.lock ~^:", "perennial/x-lock-r"),
        ("修正", "修正", "perennial/r"),
        ("a" * 99, "a" * 69 + "…", f"perennial/{'a' * 16}-r"),
    ],
)
def test_any_task_gives_a_short_title_and_a_valid_branch(task, title, branch):
    assert (title_of(task), branch_name("r", title)) == (title, branch)
