"""A process dies on either side of every append, and the run ends as it would have."""

import asyncio
import zlib
from collections import Counter, defaultdict
from typing import NamedTuple

import pytest

from events import vocabulary as v
from events.store import consumer
from events.store.log import Log
from judge import examiner
from ops.runs import status, steering, work
from ops.testing import call
from tests.support.machine import eventually, git
from tests.support.scripts import dispatch, play, report, verdict, write
from tests.support.tally import counted, ran
from tests.support.world import Process

BUCKETS = 6
# To save time, a long job is crashed only around these, and around the lead's tools.
OF_A_LONG_JOB = {
    *("BriefFrozen", "GoalFrozen", "Asked", "Woken", "Published", "MilestoneEnded"),
    *("ExamOpened", "CheckRan", "CriterionHeld", "Regressed", "HeadChecked"),
    *("Told", "AgentContinued"),
}


class Boundary(NamedTuple):
    """One side of an append, named alike in every run of a script."""

    side: str
    kinds: tuple[str, ...]
    agent: str | None
    step: int  # How far the agent is. Without one, how many such appends came before.


class Crashes:
    """Kills the process that first reaches each boundary that is `chosen`, and starts another."""

    def __init__(self, world):
        self.world, self.chosen, self.made = world, lambda _: False, set()
        self._append, self._steps, self.replacing = Log.append, Counter(), []
        self._asking = defaultdict(set)  # By each process's log, the agents that await a reply.

    async def append(self, log, run, events, **options):
        kinds = tuple(type(event).__name__ for event in events)
        agent = writer.agent if (writer := options.get("writer")) else None
        step = self._steps[agent or kinds]
        await self._crash_once(log, Boundary("before", kinds, agent, step))
        entries = await self._append(log, run, events, **options)
        self._steps[agent or kinds] += not agent or "Replied" in kinds or "ToolFinished" in kinds
        if "Replied" in kinds:
            self._asking[log].discard(agent)
        await self._crash_once(log, Boundary("after", kinds, agent, step))
        if "Requested" in kinds:
            self._asking[log].add(agent)
        return entries

    def at(self, side, kind):
        return sum(each.side == side and kind in each.kinds for each in self.made)

    def assert_paid_once(self, view, turns):
        """Only a request whose worker died before it recorded the reply is sent again."""
        requests, needed = self.world.api.requests, sum(turns.values())
        assert {agent.id: agent.turns for agent in view.run.agents.values()} == turns
        assert len({request.raw for request in requests}) == needed
        # A crash at one agent's append may also catch another's request, sent or not yet.
        cut_off = sum(map(len, self._asking.values()))
        assert self.at("before", "Replied") <= len(requests) - needed <= cut_off

    async def _crash_once(self, log, boundary):
        processes = self.world.processes
        process = next((each for each in processes if each.service.views.log is log), None)
        if process and boundary not in self.made and self.chosen(boundary):
            self.made.add(boundary)
            process.task.cancel()
            self.replacing.append(asyncio.create_task(self._replace(process)))
            await asyncio.Future()

    async def _replace(self, dead):
        await asyncio.wait([dead.task])
        await self.world.expire_claims(dead.kind)  # Waiting for each would be most of the time.
        self.world.processes.append(Process(dead.kind, dead.service.config))


@pytest.fixture
async def crashes(world, monkeypatch):
    made = Crashes(world)
    monkeypatch.setattr(Log, "append", lambda *given, **options: made.append(*given, **options))
    monkeypatch.setattr(consumer, "GRACE_SECONDS", 0)
    world.setenv(PERENNIAL_LEASE_SECONDS=1)
    yield made
    await asyncio.gather(*made.replacing)


def eventful_script():
    def growing(word):
        return call("edit", path="list", old="end", new=f"{word} end")

    return play(
        lead=[
            [dispatch("first piece"), dispatch("second piece")],
            call("note", text="n"),
            report(),
        ],
        first=[[counted("one"), growing("first")], report()],
        second=[
            [growing("second"), write("a")],
            report(),
            counted("two", "echo first second end > list"),
            report(),
        ],
        judge=[call("read", path="list"), verdict("pass", "`list` has both words", "c2")],
    )


@pytest.mark.parametrize("bucket", [None, *range(BUCKETS)])
async def test_a_crash_on_either_side_of_every_append_changes_nothing(world, crashes, bucket):
    """Each bucket takes its share of the boundaries; None is the undisturbed run."""
    crashes.chosen = lambda boundary: zlib.crc32(repr(boundary).encode()) % BUCKETS == bucket
    world.files({"list": "end\n"})

    view = await world.run(eventful_script(), "test -f list", flags={"parallel": 1})

    assert view.run.state == "achieved"
    assert (len(crashes.made) > 10) == (bucket is not None)
    assert work.repository(view).files(view.run.branch.head) == ["README.md", "a", "list"]
    assert world.result(view, "list") == "first second end\n"
    assert ran(view) == ["one", "two"]
    crashes.assert_paid_once(view, {"lead": 3, "sub-1": 2, "sub-2": 4, "judge": 2})
    counts = [len(await world.events(view, kind)) for kind in (v.Merged, v.Noted, v.AgentEnded)]
    assert counts == [2, 1, 4]


def long_script():
    """The second milestone's check has a typo, and one of its pieces breaks the first."""
    first = {"text": "a is good", "check": "grep good a", "milestone": "First"}
    second = {"text": "d exists", "check": "test -f D", "milestone": "Second"}
    corrected = {"text": "d exists", "check": "test -f d"}
    return play(
        clarifier=[
            call("submit_brief", goal="Files", acceptance=[], boundaries=[], assumptions=[])
        ],
        planner=[call("submit_goal", criteria=[first, second])],
        lead=[
            dispatch("A"),
            report(),
            call("propose", reason="It has a typo.", drop=["c2"], criteria=[corrected]),
            [dispatch("B"), dispatch("C"), dispatch("breaker"), dispatch("D")],
            dispatch("Mend a", agent="sub-4"),
            report(),
        ],
        A=[[write("a", "good\n"), report()]],
        breaker=[[write("a", "bad\n"), report()], [write("a", "good again\n"), report()]],
        **{piece: [[write(piece.lower()), report()]] for piece in "BCD"},
    )


def is_of_a_long_job(boundary):
    is_leads_tool = boundary.agent == "lead" and "ToolFinished" in boundary.kinds
    return is_leads_tool or not OF_A_LONG_JOB.isdisjoint(boundary.kinds)


def hold_checks(monkeypatch, heights):
    """No check starts while the head is at one of these heights, so following it falls behind."""
    run_once = examiner.run_once

    async def run_late(examined, *arguments):
        async def has_moved_on():
            await examined.view.refresh()
            return len(examined.view.run.branch.merges) not in heights

        await eventually(has_moved_on)
        return await run_once(examined, *arguments)

    monkeypatch.setattr(examiner, "run_once", run_late)


@pytest.mark.parametrize("side", ["before", "after"])
async def test_milestones_a_proposal_and_a_bisection_survive_crashes(
    world, crashes, monkeypatch, side
):
    crashes.chosen = lambda boundary: boundary.side == side and is_of_a_long_job(boundary)
    hold_checks(monkeypatch, heights=(2, 3, 4))

    view = await world.run(long_script(), clarify=True, flags={"parallel": 1})
    await steering.answer(world.session, view, "yes")
    await world.settle(view)
    branch = view.run.branch
    assert git(world.project, "rev-parse", view.spec.branch) == branch.commit_at(1)
    await steering.answer(world.session, view, "yes")
    await world.until(view, lambda _: len(branch.merges) >= 5)  # One wait could be too long.
    await world.until(view, lambda _: len(branch.merges) >= 6)
    await world.settle(view)

    assert view.run.state == "achieved" and not view.run.failures("verdict")
    assert all(crashes.at(side, kind) for kind in OF_A_LONG_JOB)
    subagents = {"sub-1": 1, "sub-2": 1, "sub-3": 1, "sub-4": 2, "sub-5": 1}
    others = {"clarifier": 1, "planner": 1, "lead": 6, "judge": 1, "judge-2": 1}
    crashes.assert_paid_once(view, subagents | others)

    # It skips 3 and 4, bisects them, and fails three times on 4 before it blames that piece.
    runs = [each for each in await world.events(view, v.CheckRan) if each.criterion == "c1"]
    tried = [branch.height(view.run.exams[each.exam].opened.commit) for each in runs]
    assert tried == [0, 1, 2, 5, 4, 3, 4, 4, 6]
    (regressed,) = await world.events(view, v.Regressed)
    assert (regressed.criterion, branch.merge_of(regressed.commit).agent) == ("c1", "sub-4")
    *_, last = leads = world.requests("lead")
    blame = "c1 broke when sub-4 (“breaker”) was merged"
    assert {each.turn for each in leads if blame in each.latest} == {4}
    assert last.text.count("broke when") == 1
    assert world.result(view, "a") == "good again\n"

    assert [each.topic for each in await world.events(view, v.Asked)] == ["confirm", "proposal"]
    assert [each.amended for each in await world.events(view, v.GoalFrozen)] == [False, True]
    assert [each.check for each in view.criteria] == ["grep good a", "test -f d"]
    assert last.text.count("Added: c4. Dropped: c2.") == 1

    assert [each.title for each in await world.events(view, v.MilestoneEnded)] == [
        "First",
        "Second",
    ]
    assert [each["state"] for each in status.status(view)["milestones"]] == ["achieved"] * 2
    assert await world.events(view, v.Published) == [v.Published(branch.commit_at(1), True)]
    assert git(world.project, "rev-parse", view.spec.branch) == branch.commit_at(6)
