"""The scripted lead. It has the plan and no memory: all else it reads from each request."""

import re

from benchmarks.long_job.plan import paths_of
from events.text import abridge, one_line
from ops.testing import call
from tests.support.scripts import report

BRIEF_CHARACTERS = 4_000
MEND, MEND_ALL = "Mend what your piece broke.", "Mend whatever fails."
BLAME = re.compile(r"\b(c\d+) broke when (sub-\d+) ")
SENT_BACK = "<not-yet>"
_MILESTONE = re.compile(r"(?:\(current\): |The next is “)Pieces \d+ to (\d+)")
_REMAINS = re.compile(r"Remaining: from piece (\d+)")
_STARTED = re.compile(r'(?:"title":"|“(?=.*; `wait` for it))Piece (\d+):')


class Lead:
    """Dispatches a group in one reply, and awaits all its reports.

    An `eager` one dispatches in the background, and starts a group as soon as its files are free.
    """

    def __init__(self, plan, diffs, eager):
        self._plan, self._diffs, self._eager = plan, diffs, eager

    def __call__(self, request):
        if "<handoff-due>" in request.latest:
            return [call("handoff", summary="The ledger says where the work stands.")]
        return self._mend(request) or self._go_on(request.text)

    def _mend(self, request):
        named = dict.fromkeys(agent for _, agent in BLAME.findall(request.latest))
        if not named and SENT_BACK in request.latest:
            return [call("dispatch", title="Mend", brief=MEND_ALL)]
        return [call("dispatch", title="Mend", brief=MEND, agent=agent) for agent in named]

    def _go_on(self, text):
        first = max(map(int, _REMAINS.findall(text)), default=1)
        last = max(map(int, _MILESTONE.findall(text)), default=len(self._plan.pieces))
        group = next((each for each in self._plan.groups if first <= each[0].number <= last), ())
        unreported = {*_STARTED.findall(text)} - {*re.findall(r"Piece (\d+) is done", text)}
        busy = paths_of(self._plan.pieces[int(number) - 1] for number in unreported)
        if busy and (not group or busy & paths_of(group)):
            return [call("wait")]
        if not group:
            return [report(f"The pieces up to {last} are merged.")]
        todo = call("todo", items=[f"Remaining: from piece {group[-1].number + 1}"])
        return [todo, *map(self._dispatch, group)]

    def _dispatch(self, piece):
        title = f"Piece {piece.number}: {one_line(piece.message, 60)}"
        # As long as a real brief, so that the context fills.
        change = f"{piece.message}\n\n{self._diffs[piece.number].decode(errors='replace')}"
        brief = f"Piece {piece.number}: {abridge(change, BRIEF_CHARACTERS)}"
        return call("dispatch", title=title, brief=brief, background=self._eager)
