"""The brief, which says what is wanted, and the goal, whose criteria decide whether it is done."""

from collections.abc import Collection, Set
from typing import Literal

from msgspec import Struct

from events.commands import JUDGE, judge_stream

# The heading of each list in a brief.
HEADINGS = {
    "acceptance": "Acceptance",
    "boundaries": "Boundaries",
    "protect": "Protected paths",
    "only": "Only these paths",
    "assumptions": "Assumptions",
}


class Brief(Struct, frozen=True):
    goal: str
    acceptance: tuple[str, ...] = ()
    boundaries: tuple[str, ...] = ()
    assumptions: tuple[str, ...] = ()
    protect: tuple[str, ...] = ()  # Globs of the paths that must not change.
    only: tuple[str, ...] = ()  # If there are any, no other path may change.
    source: str = ""  # The person's own text, from which the fields above were read.

    def markdown(self) -> str:
        """The person's own text if there is one, and otherwise the fields under their headings."""
        if self.source:
            return self.source
        sections = [f"## Goal\n{self.goal}"]
        for name, heading in HEADINGS.items():
            if items := getattr(self, name):
                bullets = "\n".join(f"- {item}" for item in items)
                sections.append(f"## {heading}\n{bullets}")
        return "\n\n".join(sections)


class GoalCriterion(Struct, frozen=True):
    id: str
    text: str
    check: str | None = None
    needs: tuple[str, ...] = ()  # Such as "os:macos", "program:docker" or "person".
    # Platforms that only its text names. The judge may waive these.
    mentions: tuple[str, ...] = ()
    any_machine: str | None = None  # The planner's reason for waiving them.
    # A field of its own, so that code which shows `check` to an agent cannot show this.
    hidden_check: str | None = None
    milestone: str | None = None  # Its title. A criterion with none is due at the last.
    # A planner may replace only what was planned. "messages" stands for all that `say` sent.
    origin: Literal["plan", "person", "messages"] = "plan"

    @property
    def command(self) -> str | None:
        return self.check or self.hidden_check

    @property
    def fixed_needs(self) -> set[str]:
        """What a machine must offer. The judge looks for a program, and may waive a mention."""
        return {n for n in self.needs if n not in self.mentions and not n.startswith("program:")}

    def lacks(self, platforms: Collection[str]) -> list[str]:
        """The platforms that it mentions, and that are not among these."""
        return [platform for platform in self.mentions if platform not in platforms]

    def markdown(self) -> str:
        check = f"\n  check: {self.check}" if self.check and self.check not in self.text else ""
        needs = f"\n  needs: {', '.join(self.needs)}" if self.needs else ""
        waiver = f"\n  on any machine: {self.any_machine}" if self.any_machine else ""
        return f"- {self.id}: {self.text}{check}{needs}{waiver}"


class Goal(Struct, frozen=True):
    criteria: tuple[GoalCriterion, ...]
    # The task itself. It joins the criteria if they all pass before any work is done.
    fallback: GoalCriterion | None = None
    may_change: tuple[str, ...] = ()  # Existing tests and check files that the work must alter.
    setup: str | None = None  # Replaces the `setup` setting.
    protect: tuple[str, ...] = ()  # As in a brief.
    only: tuple[str, ...] = ()
    unprotect: tuple[str, ...] = ()  # The person has lifted every boundary for these paths.
    dropped: tuple[str, ...] = ()  # Ids that are never given again.

    def in_force(self, guards: Set[str]) -> tuple[GoalCriterion, ...]:
        """The criteria to judge by, with the fallback if none of the others can prove new work.

        `guards` are the ids of those that passed before any work.
        """
        stated = (each for each in self.criteria if each.origin != "messages")
        if self.fallback and all(each.id in guards for each in stated):
            return (*self.criteria, self.fallback)
        return self.criteria


class Proposal(Struct, frozen=True):
    """A change to the goal that an agent wants. The criteria to add have no ids yet."""

    reason: str
    drop: tuple[str, ...] = ()
    add: tuple[GoalCriterion, ...] = ()
    may_change: tuple[str, ...] = ()  # These two add to the goal's.
    protect: tuple[str, ...] = ()
    only: tuple[str, ...] = ()  # These two replace the goal's, if they are given.
    setup: str | None = None


class HiddenFile(Struct, frozen=True):
    """A file that is laid over the project for hidden checks. It is never in the run's git."""

    path: str
    content: bytes
    executable: bool = False


CHECKS_ONLY = "-checks"  # Ends the name of a machine that has no API key.


class Machine(Struct, frozen=True):
    """What a judge's machine offers, in the words of a criterion's `needs`."""

    name: str
    offers: frozenset[str]

    @property
    def has_model(self) -> bool:
        return not self.name.endswith(CHECKS_ONLY)

    @property
    def streams(self) -> list[str]:
        """The command streams that its judges read. An exam on the shared one may need a model."""
        own = judge_stream(self.name)
        return [own, JUDGE] if self.has_model else [own]
