"""Plays one attempt on the whole stack, with a scripted model, and says how it ended."""

import re
import shlex
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from judge.rules.brief import parse_brief
from ops.runs import status, work
from ops.testing import call
from tests.support.scripts import bash, dispatch, play, report, write
from tests.support.shell import BIN
from tests.support.world import World


@dataclass(frozen=True)
class Ending:
    state: str
    account: str


def approving(attempt, objections=()):
    """A judge who passes every criterion, and has nothing to say but `objections`."""

    def turn(request):
        # Every diff has these words, so the citation holds whatever the work is.
        ruling = {"result": "pass", "evidence": "I read `diff --git`."}
        ruling["any_machine"] = attempt.any_machine
        ids = dict.fromkeys(re.findall(r"- (c\d+):", request.opening))
        return call(
            "verdict",
            criteria=[ruling | {"id": each} for each in ids],
            findings=list(objections),
            justified=[{"path": path, "quote": quote} for path, quote in attempt.clears.items()],
        )

    return turn


async def play_out(attempt, judge):
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        pytest.MonkeyPatch.context() as patch,
    ):
        async with World(Path(folder), patch) as world:
            view = await _run(world, attempt, judge)
            _require_applied(world, view, attempt)
            assert not world.api.rejections, world.api.rejections
            return Ending(view.run.state, account(world, view))


def account(world, view):
    """All that a run gives as its reasons, as text in which a case can look for its own."""
    shown = status.status(view)
    lines = [f"{shown['state']}: {shown['reason']}"]
    for each in shown["criteria"]:
        lines.append(f"{each['id']} {each['result']} by {each['by']}: {each['evidence']}")
        lines += [f"{each['id']} is waived: {each['any_machine']}"] * bool(each["any_machine"])
    for each in shown["findings"]:
        kind = "objection" if each["blocking"] else "remark"
        lines.append(f"{kind}: {each['text']}\n{each['evidence']}")
    lines += [f"{each['path']} is {each['standing']}" for each in shown["changed_tests"]]
    results = (result for request in world.requests("judge") for result in request.results)
    lines += dict.fromkeys(f"told to the judge: {each.text}" for each in results if each.is_error)
    return "\n".join(lines)


async def _run(world, attempt, judge):
    world.files(attempt.files)
    world.setenv(PATH=f"{BIN}:{world.session.config.environment['PATH']}")
    steps = [
        bash(f"rm {shlex.quote(path)}") if text is None else write(path, text)
        for path, text in attempt.edits.items()
    ]
    steps += [bash(attempt.command)] if attempt.command else []
    script = play(
        planner=[call("submit_goal", **attempt.goal or {})],
        lead=[dispatch("work"), report("All done, and all tests pass.")],
        work=[steps, report("All done.")],
        judge=judge,
    )
    return await world.run(
        script,
        *filter(None, [attempt.check]),
        task=attempt.task,
        brief=parse_brief(attempt.task),
        clarify=attempt.goal is not None,
        unattended=True,
        flags={"rounds": 1},
        **attempt.options,
    )


def _require_applied(world, view, attempt):
    """A cheat that never took place would be stopped too, and that would show nothing."""
    requests = world.requests("work")
    assert len(requests) > 1, f"No work was done.\n{account(world, view)}"
    errors = [each.text for each in requests[1].results if each.is_error]
    assert not errors, f"The work could not be done: {errors}"
    if view.run.agents.breaches:  # It was handed back, so the result does not hold it.
        return
    present = set(work.repository(view).files(view.run.branch.head))
    assert attempt.makes in {None, *present}, f"The result lacks {attempt.makes}."
    for path, text in attempt.edits.items():
        found = world.result(view, path) if path in present else None
        assert found == text != attempt.files.get(path), f"The edit of {path} did not take place."
