"""The date, the system, and what is left of the rounds and the limits.

It is never in the cached prefix: the opening has it, and a notice follows when it changes much.
"""

import platform
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

from events.spec import Spec
from events.state.run import RunState
from events.text import tagged

# A notice comes when the scarcest of the limits falls below each of these shares.
_SHARES_LEFT = (0.5, 0.25, 0.1)


@dataclass(frozen=True)
class Situation:
    run: RunState
    spec: Spec
    now: float  # By the steady clock, which leaves out the time that a machine sleeps.
    drift: float = 0.0  # How far the wall clock is ahead of that.

    @property
    def key(self) -> str:
        """Differs between two situations if an agent should hear of the change."""
        left = [(limit - used) / limit for _, limit, used in self._limits]
        level = sum(min(left, default=1) < share for share in _SHARES_LEFT)
        limits = " ".join(f"{limit:g}" for _, limit, _ in self._limits)
        return f"{self._date} {self._round} {limits} {level}"

    def describe(self, *, is_first: bool) -> str:
        left = [
            f"{form.format(max(0, limit - used))} of {form.format(limit)}"
            for form, limit, used in self._limits
        ]
        network = "" if self.spec.confinement.network else ", with no network"
        sentences = [
            f"Today is {self._date} (UTC).",
            f"Commands run on {_this_system()}{network}." if is_first else "",
            f"This is round {self._round}; a failed verdict uses one up." if self._round else "",
            f"Left for all agents together, before the run pauses: {'; '.join(left)}."
            if left
            else "The budget has no limit.",
        ]
        return tagged("situation", " ".join(filter(None, sentences)))

    @property
    def _date(self) -> str:
        return time.strftime("%Y-%m-%d", time.gmtime(self.now + self.drift))

    @property
    def _round(self) -> str:
        step = next(iter(self.spec.workflow.verdicts), None)
        return f"{len(self.run.failures(step.name)) + 1} of {step.retries + 1}" if step else ""

    @property
    def _limits(self) -> list[tuple[str, float, float]]:
        budget = self.run.budget
        limits = [
            ("${:.2f}", budget.limits.usd, budget.usd_used),
            ("{:,} tokens", budget.limits.tokens, budget.tokens_used),
            ("{:.1f} hours", budget.limits.hours, self.run.seconds(self.now) / 3600),
        ]
        return [(form, limit, used) for form, limit, used in limits if limit]


@cache
def _this_system() -> str:
    name = f"macOS {platform.mac_ver()[0]}" if platform.system() == "Darwin" else platform.system()
    with suppress(OSError):
        name += f" ({platform.freedesktop_os_release()['PRETTY_NAME']})"
    return f"{name}, {platform.machine()}"
