"""The scripted model: a subagent that applies a patch, and a judge that approves everything."""

import base64
import gzip
import re

from ops.testing import Reply, call

# Not the commit's message, in which perennial might find boundaries and needs.
TASK = "Make the next change to this project."
# The patch travels in the commands, because no file outside the project is seen in every sandbox.
_STAGING = ".replay-patch"
_CHARACTERS_PER_REPLY = 40_000
_APPLIED = "The patch is applied."
_LOOK = "git ls-files"


class PatchScript:
    def __init__(self, patch):
        encoded = base64.b64encode(gzip.compress(patch)).decode()
        starts = range(0, len(encoded), _CHARACTERS_PER_REPLY)
        pieces = [encoded[start : start + _CHARACTERS_PER_REPLY] for start in starts]
        self._commands = [f"printf %s {piece} >> {_STAGING}" for piece in pieces]
        self._commands[-1] += (
            f"; base64 -d < {_STAGING} | gzip -d | git apply --binary --whitespace=nowarn"
            f" && echo {_APPLIED}; rm {_STAGING}"
        )
        self.outputs = []

    @property
    def applied(self):
        return any(_APPLIED in output for output in self.outputs)

    def __call__(self, request):
        return Reply(_judge(request) if request.role == "judge" else self._subagent(request))

    def _subagent(self, request):
        self.outputs += [result.text for result in request.results]
        if request.turn < len(self._commands):
            return call("bash", command=self._commands[request.turn])
        return call("report", summary="Made the change.")


def _judge(request):
    """It objects to nothing and clears every changed test, so only code can stop a broken twin."""
    if request.turn == 0:
        return call("bash" if "bash" in request.tools else "glance", command=_LOOK)
    asked = re.findall(r"c\d+", request.opening.rpartition("Yours to decide: ")[2])
    evidence = f"`{_LOOK}` lists the files."
    rulings = [{"id": each, "result": "pass", "evidence": evidence} for each in asked]
    doubted = re.findall(r"^c\d+ rests on (.+)", request.opening, re.MULTILINE)
    justified = [{"path": path, "quote": TASK} for path in dict.fromkeys(doubted)]
    return call("verdict", criteria=rulings, justified=justified)
