"""The text of a pull request, and what its draft state and its commit status say."""

from dataclasses import dataclass

from events.mentions import without_references
from events.state.view import RunView
from events.text import one_line
from judge.recheck import Rechecked
from ops.forge.api.types import CommitState
from ops.forge.markup import bullets, fenced, folded, plain, section
from ops.reports import wording
from ops.reports.numbers import duration, spending
from ops.runs import status
from ops.runs.outcome import Json

MOST_CHARACTERS = 60_000  # GitHub takes 65,536.
MOST_CRITERIA = 60
MARKS = {"pass": "✅", "fail": "❌", "unverifiable": "❔", "pending": "⏳"}
_DECIDERS = {"check": "its check", "judge": "the judge, a model", "rule": "a rule", None: "not yet"}
_DIFFERS = "The files here differ from those that the run saw"


@dataclass(frozen=True)
class Description:
    view: RunView
    commit: str  # The one that is pushed.
    stat: str
    rechecked: dict[str, Rechecked] | None  # None if its files are those of the run's head.
    closes: int | None = None

    @property
    def title(self) -> str:
        return without_references(one_line(self.view.run.title, 200))

    @property
    def is_draft(self) -> bool:
        return self.view.run.state != "achieved" or bool(self._with_result("fail"))

    @property
    def status(self) -> tuple[CommitState, str] | None:
        """None unless this very tree has a verdict."""
        run, total = self.view.run, len(self.view.criteria)
        if self.rechecked is not None:
            if failed := self._with_result("fail"):
                return "failure", f"On the files as pushed, {', '.join(failed)} failed."
            if not self.rechecked or self._with_result("unverifiable"):
                return None
        if not (run.ended and run.verdict and run.verdict.commit == run.branch.head):
            return None
        held = sum(each.result == "pass" for each in run.findings.values())
        if run.state == "achieved":
            return "success", f"Achieved: {held} of {total} criteria hold."
        is_short = run.state == "not_achieved"
        return ("failure", f"Not achieved: {held} of {total} criteria hold.") if is_short else None

    @property
    def body(self) -> str:
        shown = status.status(self.view)
        texts = (self._body(shown, room) for room in (2000, 600, 200, 0))
        return next((t for t in texts if len(t) <= MOST_CHARACTERS), self._verdict(shown))

    def _body(self, shown: Json, room: int) -> str:
        """`room` is for each piece of evidence."""
        run, criteria = self.view.run, list(map(self._as_pushed, shown["criteria"]))
        titles = [each.title for each in run.branch.merges if each.commit not in run.branch.syncs]
        evidence = (
            folded(f"Evidence for {each['id']}", fenced(each["evidence"], room))
            for each in (criteria[:MOST_CRITERIA] if room else ())
        )
        account = shown["result"] if self.rechecked is None else ""
        tests = list(map(wording.changed_test, shown["changed_tests"]))
        parts = [
            self._verdict(shown),
            f"Closes #{self.closes}" if self.closes else "",
            section(
                "What changed",
                bullets(titles),
                fenced(self.stat, 4000),
                folded("The agents' own account", fenced(account, 2 * room + 500)),
            ),
            section("Criteria", criteria_table(criteria), *evidence),
            section("The judge's findings", bullets([*map(wording.finding, shown["findings"])])),
            section("Changed tests", bullets(tests) or "None."),
            section("Open risks", bullets(shown["risks"]) or "None were disclosed."),
            section("Assumptions", bullets(shown["assumptions"])),
            section("Cost", f"{spending(run.budget.tally)}, in {duration(shown['seconds'])}."),
        ]
        return "\n\n".join(filter(None, parts))

    def _verdict(self, shown: Json) -> str:
        state, reason = shown["state"].replace("_", " "), plain(shown["reason"])
        if not self.view.run.ended:
            state, reason = "not finished", reason or "The run is still at work."
        elif failed := self._with_result("fail"):
            state, reason = "not proved", f"{_DIFFERS}, and on them {', '.join(failed)} failed."
        elif self.rechecked is not None and self.status:
            reason += f" {_DIFFERS}, so the checks ran again on them."
        elif self.rechecked is not None:
            reason += f" {_DIFFERS}, so that verdict is not on this commit."
        return (
            f"**{state.capitalize()}.** {reason} (perennial run `{shown['id']}`, at {self.commit})"
        )

    def _as_pushed(self, criterion: Json) -> Json:
        if again := (self.rechecked or {}).get(criterion["id"]):
            criterion = criterion | again._asdict()
        elif self.rechecked is not None:  # It may quote files that were not pushed.
            criterion = criterion | {"evidence": ""}
        return public(criterion)

    def _with_result(self, result: str) -> list[str]:
        return [id_ for id_, each in (self.rechecked or {}).items() if each.result == result]


def public(criterion: Json) -> Json:
    """An agent could read the forge, so a hidden check shows only its result there."""
    hidden = {"text": "A hidden check passes", "check": None, "evidence": ""}
    return criterion | hidden if criterion["hidden"] else criterion


def criteria_table(criteria: list[Json]) -> str:
    rows = list(map(_row, criteria[:MOST_CRITERIA]))
    more = len(criteria) - len(rows)
    rows += [f"| | … and {more:,} more | |"] if more else []
    return "\n".join(["| | criterion | decided&nbsp;by |", "|---|---|---|", *rows]) if rows else ""


def _row(criterion: Json) -> str:
    check, text = criterion["check"], criterion["text"]
    command = f": `{check}`" if check and check not in text else ""
    cells = [
        f"{MARKS[wording.result_now(criterion)]}&nbsp;{criterion['id']}",
        plain(one_line(text, 300) + command + wording.qualifiers(criterion), 500),
        _DECIDERS[criterion["by"]],
    ]
    return f"| {' | '.join(cells)} |"
