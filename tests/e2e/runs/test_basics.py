"""A task goes in, a judged branch comes out."""

from ops.runs import outcome, status, work
from ops.testing import call
from subagent_worker import worker
from tests.support.machine import eventually, git
from tests.support.scripts import dispatch, play, report, verdict, write


async def test_one_slot_finishes_a_lead_with_five_subagents(world):
    names = [f"part{n}" for n in range(5)]
    world.serve(
        play(
            lead=[[dispatch(f"{name} is yours") for name in names], report()],
            **{name: [write(name), report(f"Wrote {name}.")] for name in names},
        )
    )
    await world.spawn("worker", slots=1)

    view = await world.run(None, " && ".join(f"test -f {name}" for name in names))

    assert view.run.state == "achieved"
    subjects = git(world.project, "log", "--format=%s", f"main..{view.spec.branch}").splitlines()
    assert sorted(subjects) == names
    assert all(f"Wrote {name}." in world.requests("lead")[-1].latest for name in names)
    assert git(world.project, "status", "--porcelain") == ""


async def test_apply_brings_the_work_into_the_persons_files(world):
    view = await world.run(play(subagent=[write("a.txt"), report()]), "test -f a.txt", solo=True)

    assert b"+made" in await work.diff(view)
    assert not (world.project / "a.txt").exists()
    await work.apply(view)
    assert (world.project / "a.txt").read_text() == "made\n"
    assert await work.apply(view) == []


async def test_a_failed_verdict_goes_back_to_the_same_lead_with_the_evidence(world):
    script = play(
        lead=[dispatch("first try"), report(), dispatch("second try"), report()],
        first=[write("n", "41\n"), report()],
        second=[write("n", "42\n"), report()],
    )

    view = await world.run(script, "cat n; grep -q 42 n")

    assert view.run.state == "achieved"
    assert "exited 1\n41" in world.requests("lead")[2].latest
    assert [agent.id for agent in view.run.agents.values() if agent.role == "lead"] == ["lead"]


async def test_the_rounds_run_out(world):
    view = await world.run(play(lead=[report()]), "false", flags={"rounds": 2})

    assert (view.run.state, status.reason(view)) == ("not_achieved", "c1 failed after 2 rounds.")
    assert status.exit_status(view.run) == 1


async def test_when_every_check_passes_before_the_work_the_task_is_judged(world):
    script = play(
        subagent=[write("greeting", "hello, world\n"), report()],
        judge=[call("read", path="greeting"), verdict("pass", "`greeting` says hello", "c2")],
    )

    view = await world.run(script, "true", task="Write a greeting", solo=True)

    shown = [(c["id"], c["guard"], c["result"]) for c in outcome.criteria(view)]
    assert shown == [("c1", True, "pass"), ("c2", False, "pass")]
    assert outcome.criteria(view)[1]["text"] == "Write a greeting"


async def test_the_lead_sees_merged_work_and_can_change_nothing(world):
    harmless = (
        "which g++ clang++ make pkg-config 2>&1; echo ---; ls /usr/include/ncurses.h 2>&1; ls"
    )
    script = play(
        lead=[
            dispatch("one file"),
            [call("glance", command=harmless), call("glance", command="touch b"), write("c")],
            report(),
        ],
        one=[write("a"), report()],
    )

    view = await world.run(script, "test -f a")

    listing, touching, writing = world.requests("lead")[2].results
    assert not listing.is_error and listing.text.endswith("\na")
    assert not touching.is_error
    assert writing.is_error and "no tool named 'write'" in writing.text
    assert work.repository(view).files(view.run.branch.head) == ["README.md", "a"]


async def test_a_check_runs_on_a_throwaway_copy_with_the_starting_shells_path(world, tmp_path):
    tools = tmp_path / "tools"
    tools.mkdir()
    (tools / "mine").write_text("#!/bin/sh\ntest -f a && touch leftover\n")
    (tools / "mine").chmod(0o755)
    world.serve(play(subagent=[write("a"), report()]))
    for kind in ("worker", "judge"):
        await world.spawn(kind)
    world.setenv(PATH=f"{tools}:{world.session.config.environment['PATH']}")

    view = await world.run(None, "mine", "test -f a && ! test -f leftover", solo=True)

    assert view.run.state == "achieved"
    assert "leftover" not in work.repository(view).files(view.run.branch.head)


async def test_a_run_that_never_rests_does_not_starve_another(world, monkeypatch):
    monkeypatch.setattr(worker, "TIME_SLICE_SECONDS", 0.1)

    def subagent(request):
        if "Toil" in request.opening:
            return call("read", path="README.md", limit=request.turn + 1)
        return [write("a"), report()]

    world.serve(play(subagent=subagent))
    await world.spawn("worker", slots=1)
    endless = await world.start(None, "false", task="Toil", solo=True, flags={"budget": "none"})
    await eventually(lambda: world.api.requests)

    small = await world.run(None, "test -f a", solo=True)

    await endless.refresh()
    assert (small.run.state, endless.run.state) == ("achieved", "running")
