"""What each run does, and a model that plays it through a faulty API.

In the first milestone, four pieces edit one file, with commands and handoffs. In the second, the
lead proposes to correct a check. Three more pieces are merged while the checks lag behind, and
the middle one breaks what the first milestone proved. The lead has its subagent mend that.
"""

import random
import re
import time
from collections import Counter, defaultdict
from typing import NamedTuple

from ops.testing import Drop, HttpError, Reply, call
from tests.support.scripts import bash, dispatch, report, verdict, write

PIECES = ("a", "b", "c", "d")
_GAP = "\n" * 8  # Keeps the pieces' changes to one file from conflicting.
FILES = {"list": _GAP.join(f"{piece} open\n" for piece in PIECES)}
RESULT = {
    "list": FILES["list"].replace("open", "done"),
    **dict.fromkeys(PIECES, "1 2 3 end\n"),
    **dict.fromkeys("xyz", "made\n"),
}
COMMANDS = [f"{piece}{number}" for piece in PIECES for number in (1, 2)]
MILESTONES = {"First": 4, "Second": 8}  # Each with the height of the branch at its end.
GUARD, MISTYPED, CULPRIT = "c1", "c2", "sub-6"
CORRECTED = {"text": "z exists", "check": "test -f z"}

API_FAULTS = {
    "429": lambda _: HttpError(429, retry_after=0.1),
    "500": lambda _: HttpError(500),
    "529": lambda _: HttpError(529),
    "dropped connection": lambda _: Drop(),
    "stream cut": lambda blocks: Reply(*blocks, fault="close"),
    "stream ended early": lambda blocks: Reply(*blocks, fault="end"),
    "error in stream": lambda blocks: Reply(*blocks, fault="error"),
    "stream stalled": lambda blocks: Reply(*blocks, fault="stall"),
}


class Step(NamedTuple):
    job: int
    part: str
    generation: int
    turn: int


def progress_file(folder, job):
    """Lists the heights that the job's branch has reached, for commands and checks to wait on."""
    return folder / f"job-{job}"


def note_progress(folder, job, height):
    # The same file is rewritten: a sandbox's copy of /tmp may not show a new one.
    progress_file(folder, job).write_text("".join(f"{each}\n" for each in range(height + 1)))


def plan(job, folder):
    """Each part's generations, as lists of replies."""

    def send(piece, **more):
        return dispatch(f"piece-{piece} of job-{job}", **more)

    def merged(height):
        return f"until grep -qx {height} {progress_file(folder, job)}; do sleep 0.2; done"

    # Once x is there, this check waits for the merge of z. So some commit is always skipped.
    guard = f"if test -f x; then {merged(7)}; fi; grep 'd done' list"
    criteria = [
        {"text": "d is done", "check": guard, "milestone": "First"},
        {"text": "z exists", "check": "test -f Z", "milestone": "Second"},
        {"text": "The list reads well", "milestone": "Second"},
    ]
    brief = call(
        "submit_brief", goal="Close the list", acceptance=[], boundaries=[], assumptions=[]
    )
    handoff = call("handoff", summary="Half is done.")
    lead = [
        [[send("a"), send("b"), send("c")], [call("note", text="One is left."), handoff]],
        [
            [send("d")],
            [report()],
            [call("propose", reason="It has a typo.", drop=[MISTYPED], criteria=[CORRECTED])],
            [send("x"), send("y"), send("z")],
            [call("wait")],  # If the check took over a minute, its news follows the reports.
            [send("y", agent=CULPRIT)],
            [report()],
        ],
    ]
    breaks = call("edit", path="list", old="d done", new="d lost")
    mends = call("edit", path="list", old="d lost", new="d done")
    return {piece: _piece(piece, handoff) for piece in PIECES} | {
        "clarifier": [[[brief]]],
        "planner": [[[call("submit_goal", criteria=criteria)]]],
        "lead": lead,
        "x": [[[write("x"), report()]]],
        "y": [[[write("y"), breaks, bash(merged(5)), report()], [mends, report()]]],
        "z": [[[write("z"), bash(merged(6)), report()]]],
        "first-judge": [[[call("verdict")]]],
        "judge": [[[call("read", path="list")], [verdict("pass", "`list` says done", "c3")]]],
    }


def _piece(piece, handoff):
    def counted(number):
        return bash(f'echo {piece}{number} >> "$PERENNIAL_WORKBENCH/ran"; sleep 0.3')

    def grow(word):  # Made twice, this edit shows.
        return call("edit", path=piece, old="end", new=f"{word} end")

    close = call("edit", path="list", old=f"{piece} open", new=f"{piece} done")
    return [
        [[write(piece, "end\n"), grow(1)], [counted(1), grow(2)], [handoff]],
        [[grow(3), close, counted(2)], [report()]],
    ]


class Model:
    """Signs each reply with its step and a serial number, and remembers what it was asked."""

    def __init__(self, seed, fault_rate, folder):
        self.fault_rate, self.folder = fault_rate, folder
        self.faults = Counter()
        self.asked = defaultdict(list)  # When each step was requested.
        self.built_on = defaultdict(set)  # Each job's replies that came back in a history.
        self._chance = random.Random(seed)

    def __call__(self, request):
        step = _step_of(request)
        self.asked[step].append(time.time() - (time.perf_counter() - request.received_at))
        self.built_on[step.job].update(re.findall(r"^signed .*", request.text, re.MULTILINE))
        turns = plan(step.job, self.folder)[step.part][step.generation]
        signature = f"signed {' '.join(map(str, step))} #{len(self.asked[step])}"
        blocks = [signature, *turns[min(step.turn, len(turns) - 1)]]
        if self._chance.random() < self.fault_rate:
            fault = self._chance.choice(list(API_FAULTS))
            self.faults[fault] += 1
            return API_FAULTS[fault](blocks)
        return Reply(*blocks, delay=self._chance.uniform(0, 0.3))


def step_signed(signature):
    _, job, part, generation, turn, _ = signature.split()
    return Step(int(job), part, int(generation), int(turn))


def _step_of(request):
    opening = request.opening
    part = opening.split()[0].removeprefix("piece-") if request.role == "subagent" else request.role
    if part == "judge" and "on the milestone “First”" in opening:
        part = "first-judge"
    job = int(re.search(r"job-(\d+)", opening)[1])
    return Step(job, part, opening.count("<note>"), request.turn)
