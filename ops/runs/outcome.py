"""A run's latest verdict as the public JSON shows it. Hidden checks are shown in full."""

from typing import Any

from msgspec import structs

from events.documents import GoalCriterion
from events.review import ChangedTest, ReviewFinding
from events.state.run import RunState
from events.state.view import RunView
from events.vocabulary import Found, Merged
from events.vocabulary.judge import Attached
from ops.runs import handover, roster
from ops.runs.standing import standing

Json = dict[str, Any]

_DECIDERS = {"check": "check", "model": "judge", "rule": "rule"}


def criteria(view: RunView) -> list[Json]:
    findings, guards = view.run.findings, view.run.exams.guards
    return [
        {
            "id": criterion.id,
            "text": text_of(criterion),
            **_result(view, criterion, findings.get(criterion.id)),
            "check": criterion.command,
            "hidden": bool(criterion.hidden_check),
            "needs": list(criterion.needs),
            "guard": criterion.id in guards,
            "milestone": criterion.milestone,
            "standing": standing(view, criterion),
            **_along_branch(view, criterion.id),
        }
        for criterion in view.criteria
    ]


def text_of(criterion: GoalCriterion) -> str:
    hidden = criterion.hidden_check
    return f"`{hidden}` exits 0 (hidden)" if hidden else criterion.text


def evidence_of(view: RunView, found: Found) -> str:
    if found.hidden_evidence and found.by != "model":
        return view.text(found.hidden_evidence)
    return "\n".join(view.text(text) for text in (found.evidence, found.hidden_evidence) if text)


def findings(view: RunView) -> list[Json]:
    """Boundaries that were crossed, then the judge's objections and remarks."""
    run, verdict = view.run, view.run.verdict
    breaches = [
        ReviewFinding(f"The work of {roster.name_of(run, who)} was handed back: {view.text(why)}.")
        for who, why in run.agents.breaches.items()
    ]
    if verdict and verdict.breach:
        breaches.append(ReviewFinding(f"In the result, {view.text(verdict.breach)}.", True))
    reviewed = [each for review in view.reviews(verdict) for each in review.findings]
    return [structs.asdict(each) for each in (*breaches, *reviewed)]


def changed_tests(view: RunView) -> list[Json]:
    """Each with its `standing`: foreseen, cleared, doubted, or harmless if no pass rests on it."""
    verdict = view.run.verdict
    stored = [exam.closed.changed_tests for exam in verdict.exams if exam.closed] if verdict else []
    tests = {t.path: t for n in filter(None, stored) for t in view.document(n, list[ChangedTest])}
    quotes = {each.path: each.quote for review in view.reviews(verdict) for each in review.cleared}
    unsettled = (found for found in view.run.findings.values() if found.result != "pass")
    doubted = {path for found in unsettled for path in view.depends_on(found)}

    def standing_of(test: ChangedTest) -> str:
        if test.path in doubted:
            return "doubted"
        return "cleared" if test.path in quotes else "foreseen" if test.foreseen else "harmless"

    return [
        {
            "path": path,
            "status": test.status,
            "standing": standing_of(test),
            "quote": quotes.get(path),
        }
        for path, test in tests.items()
    ]


def _result(view: RunView, criterion: GoalCriterion, found: Found | None) -> Json:
    attachments = view.run.exams.attachments(found) if found else []
    return {
        "result": found.result if found else "pending",
        "by": _DECIDERS[found.by] if found else None,
        "evidence": evidence_of(view, found) if found else "",
        "judged_on": found.judged_on if found else None,
        "any_machine": view.text(found.any_machine if found else None) or criterion.any_machine,
        "attachments": [
            {"id": each.content, "name": each.name, "media_type": each.media_type}
            for each in attachments
        ],
    }


def _along_branch(view: RunView, criterion: str) -> Json:
    run = view.run
    history, regression = run.checks.histories.get(criterion), run.checks.regressions.get(criterion)
    height, answer = history.latest if history else (0, None)
    merge = run.branch.merge_of(regression.commit) if regression else None
    return {
        "latest": answer if height else None,
        "flaky": criterion in run.checks.flaky,
        "regression": merge and piece(run, merge),
        "failure": regression
        and {"evidence": view.text(regression.evidence), "output": regression.output},
    }


def piece(run: RunState, merge: Merged) -> Json:
    return structs.asdict(merge) | {"agent_name": roster.author_of(run, merge)}


def attachment(run: RunState, name: str) -> Attached | None:
    """A file that was kept with a criterion, a regression's output, or a file of the workbench."""
    kept = [each for exam in run.exams.values() for each in exam.attachments]
    kept += [
        Attached("", each.criterion, "output", each.output)
        for each in run.checks.regressions.values()
    ]
    kept += [
        Attached("", "", f.path, f.content) for f in handover.workbench_files(run) if f.content
    ]
    return next((each for each in kept if each.content == name), None)
