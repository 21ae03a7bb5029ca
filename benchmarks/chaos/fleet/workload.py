"""What each run does, and a model that knows nothing but what its request says.

Three pieces work side by side, and a fourth on top of them. Each step adds a line with a new
serial: a command to the piece's own file, an edit to a list that all share. So a step that is made
again, even after a restore, never leaves the same line.
"""

import itertools
import random
from collections import Counter

from benchmarks.chaos.fleet.ledger import Ledger
from benchmarks.chaos.workload import API_FAULTS
from ops.testing import Reply, call
from ops.testing.request import blocks_of
from tests.support.scripts import bash, dispatch, report

PIECES = "abcd"
COMMANDS, EDITS = (1, 4, 5, 7), (2, 3, 6)
BEFORE_HANDOFF, AFTER_HANDOFF = [(1, 2), (3,), (4, 5)], [(6,), (7,)]  # The steps of each reply.
MOST_FAILURES = 2

_GAP = "\n" * 8  # Keeps the pieces' edits from conflicting.
FILES = {"list": _GAP.join(f"{piece} ends\n" for piece in PIECES)} | dict.fromkeys(PIECES, "new\n")

_STEPS = " ".join(f"{piece}{number}" for piece in PIECES for number in sorted(COMMANDS + EDITS))
_EACH_STEP_ONCE = f"""test "$(grep -oh '^[a-d][0-9]' * | sort | xargs)" = '{_STEPS}'"""
# The second check hangs on a serial. So three runs in ten must end not achieved, and one whose work
# is done again after a restore may deserve the other verdict.
CHECKS = (_EACH_STEP_ONCE, "sleep 0.5; grep -q '^d7 .*[0-6]$' d")
LEAD = [[dispatch(piece) for piece in "abc"], [dispatch("d")], [report()]]


class Model:
    def __init__(self, seed, fault_rate):
        self.fault_rate, self.faults = fault_rate, Counter()
        self._chance, self._serials = random.Random(seed), itertools.count(1)

    def __call__(self, request):
        blocks = self._reply_to(request)
        if self._chance.random() < self.fault_rate:
            fault = self._chance.choice(list(API_FAULTS))
            self.faults[f"API: {fault}"] += 1
            return API_FAULTS[fault](blocks)
        # A quick reply is recorded before the checkpoint that it overlaps, and a slow one after.
        return Reply(*blocks, delay=self._chance.choice((0, 0.3)))

    def _reply_to(self, request):
        if request.role == "judge":
            return [call("verdict")]
        if request.role == "lead":
            return LEAD[min(request.turn, len(LEAD) - 1)]
        blocks = (block for each in request.messages for block in blocks_of(each["content"]))
        return self._work(request.opening[0], Ledger(blocks), "<note>" in request.opening)

    def _work(self, piece, ledger, has_handed_off):
        if ledger.doubted:
            return [call("read", path=path) for path in {each.path for each in ledger.doubted}]
        done = {each.step for each in ledger.effects}
        done |= {step for step, count in ledger.failures.items() if count >= MOST_FAILURES}
        for numbers in BEFORE_HANDOFF + AFTER_HANDOFF * has_handed_off:
            if due := [self._step(piece, n) for n in numbers if f"{piece}{n}" not in done]:
                return [*due, report()] if numbers == AFTER_HANDOFF[-1] else due
        return [report() if has_handed_off else call("handoff", summary=ledger.note())]

    def _step(self, piece, number):
        line = f"{piece}{number} {next(self._serials)}"
        if number in COMMANDS:
            return bash(f"sleep 0.1; echo {line} >> {piece}; sleep 0.3")
        return call("edit", path="list", old=f"{piece} ends", new=f"{line}\n{piece} ends")
