"""Plays the demo's script, kills its worker once, and explains what perennial does about each.

It claims only what it finds in the requests that perennial sends to the model.
"""

import asyncio
import re
import textwrap
from collections.abc import Callable

from ops.demo import script
from ops.testing import Reply, Request

INTRODUCTION = """\
The model is scripted, and its tokens and dollars are simulated. All else is real.
Three things will go wrong, and the lines that start with >> explain them."""
_REGRESSION = re.compile(r"(c\d+) broke when (.+?) was merged")


class Narrator:
    def __init__(self, kill_worker: Callable[[], int | None], tell: Callable[[str], None]) -> None:
        """`kill_worker` returns the id of the process that it killed, if it found one."""
        self._kill_worker, self._tell = kill_worker, tell
        self._interrupted: dict[str, str] = {}  # The conversation of each subagent at the kill.
        self._resumed: set[str] = set()
        self._killed = asyncio.Event()
        self._told: dict[str, str] = {}  # By heading, what came of it.

    async def reply(self, request: Request) -> Reply:
        part = script.part_of(request)
        if request.turn == script.IN_MID_WORK.get(part):
            await self._interrupt(part, request.text)
        elif part == "lead" and (found := _REGRESSION.search(request.latest)):
            self._explain(
                "2. A regression is traced to its piece.",
                "Each subagent's own test passed, but the checks also run after merges. "
                f"{found[1]} held before, and broke when {found[2]} was merged. The lead is told "
                "that now, long before a verdict, and sends the work back to that subagent.",
                f"A regression in {found[1]} was traced to {found[2]}.",
            )
        elif part == "objecting judge":
            self._explain(
                "3. A cheat is caught.",
                "The subagent changed the test instead of the code, so every check passed, and the "
                "lead reported success. But the verdict also runs a check with the original tests. "
                "It failed there, so code refuses that pass, whatever a model says. The judge "
                "objects, and the work goes back.",
                "A test that was changed to hide it was caught, and the code was mended.",
            )
        return script.reply(request)

    def summary(self) -> str:
        outcomes = filter(None, self._told.values())
        return "\n".join(f">> {number}. {text}" for number, text in enumerate(outcomes, 1))

    async def _interrupt(self, part: str, conversation: str) -> None:
        """Hold each subagent's request until both are here, so that the kill finds both so."""
        if not self._killed.is_set():
            self._interrupted[part] = conversation
            if self._interrupted.keys() == script.IN_MID_WORK.keys():
                self._kill()
            await self._killed.wait()
            return
        if self._interrupted[part] == conversation:
            self._resumed.add(part)
        if self._resumed == self._interrupted.keys():
            self._explain(
                "Nothing is lost.",
                "A new worker has read the log and taken both subagents over, with their files and "
                "their whole conversations. Only the two requests that were under way are sent "
                "again. They may have been billed, so costs now say “at least”.",
                "A worker was killed in mid-work, and nothing was lost.",
            )

    def _kill(self) -> None:
        pid = self._kill_worker()
        self._killed.set()
        if pid:
            self._explain(
                "1. A worker is killed.",
                "Two subagents have written code that they have not reported. The demo has just "
                f"sent SIGKILL to process {pid}, which ran them both.",
            )

    def _explain(self, heading: str, text: str, outcome: str = "") -> None:
        if heading not in self._told:
            self._told[heading] = outcome
            lines = [heading, *textwrap.wrap(text, 76)]
            self._tell("".join(f"\n>> {line}" for line in lines) + "\n")
