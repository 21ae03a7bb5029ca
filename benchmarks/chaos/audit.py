"""Holds a run's log and files against what was planned, and what the model's server saw."""

import json
from collections import Counter

from benchmarks.chaos import long_job
from benchmarks.chaos.workload import COMMANDS, RESULT, Step, plan, step_signed
from events import vocabulary as v
from ops.runs import work
from tests.support.machine import git

HARMS = (
    "lost steps",
    "steps recorded twice",
    "recorded replies requested again",
    "commands run twice",
    "stuck runs",
    "wrong results",
    "agents set aside",
    *long_job.RULES,
)
# Reserved while its worker held the claim, but delivered after a successor had the reply.
LATE = "late requests from thawed workers"


async def audit(stack, model, job, view):
    entries = await view.log.read(view.run.id)
    planned = {
        Step(job, part, generation, turn)
        for part, generations in plan(job, model.folder).items()
        for generation, turns in enumerate(generations)
        for turn in range(len(turns))
    }
    harm, recorded, signatures = Counter(), set(), set()
    reserved, calls = Counter(), 0
    for entry in entries:
        match entry.event:
            case v.Requested(agent):
                reserved[agent] += 1
            case v.Replied(agent, reply):
                signature, *uses = json.loads(view.blobs.get(reply))["content"]
                step = step_signed(signature["text"])
                asked = model.asked[step]
                again = max(0, len(asked) - reserved.pop(agent, 0))
                harm["recorded replies requested again"] += again
                harm[LATE] += max(0, sum(at > entry.at + 0.001 for at in asked) - again)
                harm["steps recorded twice"] += step in recorded
                recorded.add(step)
                signatures.add(signature["text"])
                calls += len(uses)
            case v.ToolFinished():
                calls -= 1
            case v.AgentEnded(set_aside=True):
                harm["agents set aside"] += 1

    tally = view.files.workbench / "ran"
    ran = Counter(tally.read_text().split() if tally.exists() else ())
    harm["commands run twice"] = ran.total() - len(ran)
    harm["steps recorded twice"] += max(0, -calls)
    harm["lost steps"] = len(model.built_on[job] - signatures)
    if view.run.ended:
        harm["lost steps"] += len(planned - recorded) + len({*COMMANDS} - {*ran}) + max(0, calls)
        harm["wrong results"] = int(not _is_right(stack, view))
        harm.update(long_job.broken_rules(view, entries))
    else:
        harm["stuck runs"] = 1
    return +harm


def _is_right(stack, view):
    repository, head = work.repository(view), view.run.branch.head
    files = {path: repository.read(head, path).decode() for path in repository.files(head)}
    published = git(stack.project, "branch", "--format=%(objectname)", "-l", view.spec.branch)
    return view.run.state == "achieved" and files == RESULT and published == head
