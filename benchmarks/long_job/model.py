"""The scripted model in every role. Only the subagents know of the seeds."""

import base64
import re
import time
from typing import NamedTuple

from benchmarks.harness import context_of
from benchmarks.long_job.lead import MEND, MEND_ALL, Lead
from benchmarks.replay.script import TASK, PatchScript
from ops.testing import Reply, call
from tests.support.scripts import bash, report


class Heard(NamedTuple):
    """A request of the lead's."""

    at: float
    text: str  # What is new in it.
    context: int


class Model:
    def __init__(self, upstream, plan, seeds, flaky, eager):
        self.heard = []
        self._plan, self._seeds, self._flaky = plan, seeds, flaky
        self._diffs = {each.number: upstream.diff(each.parent, each.commit) for each in plan.pieces}
        self._lead = Lead(plan, self._diffs, eager)

    def __call__(self, request):
        match request.role:
            case "clarifier":
                lists = {"acceptance": [], "boundaries": [], "assumptions": []}
                return Reply(call("submit_brief", goal=TASK, **lists))
            case "planner":
                return Reply(self._goal())
            case "lead":
                self.heard.append(Heard(time.time(), request.latest, context_of(request)))
                return Reply(*self._lead(request))
            case "subagent":
                return self._subagent(request)
        return PatchScript(b"")(request)  # Its judge objects to nothing.

    def _goal(self):
        criteria = [
            {
                "text": f"The tests of {each.title} pass",
                "check": each.check,
                "milestone": each.title,
            }
            for each in self._plan.milestones
        ]
        return call("submit_goal", criteria=criteria, may_change=self._plan.may_change)

    def _subagent(self, request):
        if request.opening.startswith(MEND_ALL):
            return Reply(_undo(self._seeds), report("Mended what I could."))
        number = int(re.match(r"Piece (\d+)", request.opening)[1])
        own = [seed for seed in self._seeds if number in seed.patches]
        if MEND in request.text:  # One that is blamed wrongly has nothing to undo.
            return Reply(_undo(own), report("Mended what was mine."))
        reply = PatchScript(self._diffs[number])(request)
        if reply.blocks[0]["name"] != "report":
            return reply
        extras = [_apply(seed.patches[number]) for seed in own]
        if self._flaky and number in (self._flaky.comes, self._flaky.goes):
            extras.append(_apply(self._flaky.patch, reverse=number == self._flaky.goes))
        return Reply(*map(bash, extras), report(f"Piece {number} is done."))


def _apply(patch, reverse=False):
    encoded = base64.b64encode(patch).decode()
    return f"echo {encoded} | base64 -d | git apply --whitespace=nowarn{' --reverse' * reverse}"


def _undo(seeds):
    """Takes out those that are there, and both halves of a clash."""
    patches = (patch for seed in seeds for patch in seed.patches.values())
    return bash("; ".join([*(_apply(patch, reverse=True) for patch in patches), "true"]))
