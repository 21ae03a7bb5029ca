"""Going on with a paused run, and following up a finished one."""

import pytest
from msgspec import structs

from coordinator.requests.resume import CurrentSettings, resume
from events import vocabulary as v
from events.errors import InputError
from events.spec import McpServer, Model
from tests.support.story import MODEL, Story, began, ended, replied, spec_of

PAUSED, CLOSING = v.RunPaused("why"), v.RunClosing("achieved", "")
UNPRICED = {"model": Model(name="model")}


def resuming(**request):
    return lambda story: resume(story.run, story.facts, **request)


def settings(credentials=None, models=None, lead=None, mcp=None, allow_write=(), handoff=False):
    roles = spec_of().roles
    roles = roles | {"lead": structs.replace(roles["lead"], **lead or {})}
    models = models or {"model": MODEL}
    return CurrentSettings(credentials, models, roles, mcp or {}, allow_write, handoff)


@pytest.mark.parametrize(
    ("past", "asked", "expected"),
    [
        (PAUSED, {}, [v.RunResumed]),
        ([], {}, [v.RunResumed]),
        (CLOSING, {}, [v.RunResumed]),
        (PAUSED, {"text": "Use tabs"}, [v.Said, v.RunResumed]),
        (PAUSED, {"new_limits": {"usd": 9}}, [v.LimitsSet, v.RunResumed]),
        (PAUSED, {"settings": settings()}, [v.RunResumed]),
        (PAUSED, {"settings": settings("key")}, [v.Respecified, v.RunResumed]),
        (ended("achieved"), {}, []),
        (ended("achieved"), {"new_limits": {"usd": 9}, "settings": settings("key")}, []),
        (ended("cancelled"), {"text": "More"}, [v.GoalFrozen, v.RunReopened, v.Said]),
    ],
)
def test_what_a_resume_records(past, asked, expected):
    decision = resuming(**asked)(Story().at_work().add(past))

    assert [type(event) for event in decision.events] == expected


def test_a_follow_up_is_judged_too_and_goes_to_the_same_lead():
    story = Story().judged("pass").add(v.RunEnded("achieved", "", published=True))

    story.then(resuming(text=" Add a flag "))

    assert [each.text for each in story.facts.goal.criteria] == ["It works", "Add a flag"]
    assert list(story.run.agents.live) == ["lead"] and story.run.state == "running"


def test_a_run_that_ended_without_a_goal_can_be_followed_up():
    story = Story(goal=None).add(ended("failed"), resuming(text="Try again"))

    assert (story.run.state, story.facts.goal) == ("running", None)


def test_a_resume_takes_up_todays_settings_and_keeps_the_rest():
    story = Story().add(v.LimitsSet(5, 9), resuming(settings=settings(allow_write=("/a", "/b"))))
    before = story.facts.spec

    today = settings("key", UNPRICED, {"ceiling": 9000}, allow_write=("/b", "/c"))
    story.add(resuming(settings=today, new_limits={"usd": None}))

    spec = story.facts.spec
    assert (spec.credentials, spec.models, spec.roles["lead"].ceiling) == ("key", UNPRICED, 9000)
    assert spec.confinement.allow_write == ("/a", "/b", "/c")
    assert (spec.workflow, spec.roles["judge"]) == (before.workflow, before.roles["judge"])
    assert story.run.budget.limits == v.LimitsSet(None, 9)


@pytest.mark.parametrize(
    ("past", "asked", "complaint"),
    [
        (CLOSING, {"text": "More"}, "just ending"),
        (PAUSED, {"text": " "}, "is empty"),
        (ended("achieved"), {"text": ""}, "is empty"),
        (PAUSED, {"new_limits": {"usd": 9}, "settings": settings(models=UNPRICED)}, "is unknown"),
    ],
)
def test_a_resume_is_refused(past, asked, complaint):
    story = Story().add(past)

    with pytest.raises(InputError, match=complaint):
        story.add(resuming(**asked))


def test_a_changed_grant_or_server_asks_only_that_role_for_a_handoff():
    story, granted = Story().at_work().add(began()), {"tools": ("mcp:db", "report")}

    def handoffs(**today):
        decision = resuming(settings=settings(**today))(story)
        story.add(decision)
        return [each.role for each in decision.events if isinstance(each, v.HandoffRequested)]

    old, new = ({"db": McpServer(url="db", headers={"x": each})} for each in ("old", "new"))
    assert handoffs(lead=granted, mcp=old) == ["lead"]
    assert handoffs(lead=granted | {"effort": "low"}, mcp=old) == []
    assert handoffs(lead=granted, mcp=new) == ["lead"]
    assert len(handoffs(lead=granted, mcp=new, handoff=True)) == len(story.facts.spec.roles)
    assert story.run.agents["lead"].handoff.insists


def test_the_dollars_that_are_left_become_tokens_for_a_model_without_a_price():
    story = Story().at_work().add(v.LimitsSet(5), began(), replied("Hm.", context=1000))

    story.add(resuming(settings=settings(models=UNPRICED)))

    assert story.run.budget.limits == v.LimitsSet(None, 1000 + 499_000)
