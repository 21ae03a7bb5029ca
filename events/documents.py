"""The brief, which says what is wanted, and the goal, whose criteria decide whether it is done."""

from collections.abc import Set

from msgspec import Struct


class Brief(Struct, frozen=True):
    goal: str
    acceptance: tuple[str, ...] = ()
    boundaries: tuple[str, ...] = ()
    assumptions: tuple[str, ...] = ()

    def markdown(self) -> str:
        lists = [
            f"## {name.capitalize()}\n" + "\n".join(f"- {item}" for item in getattr(self, name))
            for name in ("acceptance", "boundaries", "assumptions")
            if getattr(self, name)
        ]
        return "\n\n".join([f"## Goal\n{self.goal}", *lists])


class GoalCriterion(Struct, frozen=True):
    id: str
    text: str
    check: str | None = None
    needs: tuple[str, ...] = ()  # Such as "os:macos", "program:docker" or "person".

    def markdown(self) -> str:
        check = f"\n  check: {self.check}" if self.check and self.check not in self.text else ""
        needs = f"\n  needs: {', '.join(self.needs)}" if self.needs else ""
        return f"- {self.id}: {self.text}{check}{needs}"


class Goal(Struct, frozen=True):
    criteria: tuple[GoalCriterion, ...]
    # The task itself. It joins the criteria if they all pass before any work is done.
    fallback: GoalCriterion | None = None
    may_change: tuple[str, ...] = ()  # Existing tests and check files that the work must alter.
    setup: str | None = None  # Replaces the `setup` setting.

    def in_force(self, guards: Set[str]) -> tuple[GoalCriterion, ...]:
        """The criteria to judge by. `guards` are those that passed before any work."""
        if self.fallback and all(each.id in guards for each in self.criteria):
            return (*self.criteria, self.fallback)
        return self.criteria


class Machine(Struct, frozen=True):
    """What a judge's machine offers, in the words of a criterion's `needs`."""

    name: str
    offers: frozenset[str]
