"""What each run does, and a model that plays it through a faulty API."""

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
RESULT = {"list": FILES["list"].replace("open", "done")} | dict.fromkeys(PIECES, "1 2 3 end\n")
COMMANDS = [f"{piece}{number}" for piece in PIECES for number in (1, 2)]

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


def check_of(job):
    """A check that holds from the start proves nothing, which leaves the judge a criterion."""
    return "test -f list" if job % 2 else "grep -q 'd done' list"


def plan(job):
    """Each part's generations, as lists of replies."""

    def send(piece):
        return dispatch(f"piece-{piece} of job-{job}")

    handoff = call("handoff", summary="Half is done.")
    lead = [
        [[send("a"), send("b"), send("c")], [call("note", text="One is left."), handoff]],
        [[send("d")], [report()]],
    ]
    judge = [[[call("read", path="list")], [verdict("pass", "`list` says done", "c2")]]]
    pieces = {piece: _piece(piece, handoff) for piece in PIECES}
    return {"lead": lead, "judge": judge} | pieces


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

    def __init__(self, seed, fault_rate):
        self.fault_rate = fault_rate
        self.faults = Counter()
        self.asked = defaultdict(list)  # When each step was requested.
        self.built_on = defaultdict(set)  # Each job's replies that came back in a history.
        self._chance = random.Random(seed)

    def __call__(self, request):
        step = _step_of(request)
        self.asked[step].append(time.time() - (time.perf_counter() - request.received_at))
        self.built_on[step.job].update(re.findall(r"^signed .*", request.text, re.MULTILINE))
        turns = plan(step.job)[step.part][step.generation]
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
    job = int(re.search(r"job-(\d+)", opening)[1])
    return Step(job, part, opening.count("<note>"), request.turn)
