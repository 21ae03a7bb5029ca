"""Writes what the judge agent is told: the work and what is known of it, but no conversation."""

from msgspec import structs

from events import vocabulary as v
from events.state import risks
from events.state.run import RunState
from events.state.steps import StepAttempt
from events.state.view import RunView
from events.text import BlobName, abridge, one_line, pointer, tagged
from judge import controls
from judge.objections import try_grounds
from judge.rules.tampering import Suspects
from judge.work import ExaminedWork
from subagent_worker.context.budget import ContextBudget
from subagent_worker.context.documents import describe_finding, shortfalls
from subagent_worker.workspace.placement import placement_of

MOST_DIFF_CHARACTERS = 80_000
EVIDENCE_CHARACTERS = 1_500

REVIEW = "Review the work against the brief, then call `verdict`."
SINCE_MILESTONE = "The diff above starts at the last milestone, whose work has been reviewed."
INTERIM = "This verdict is on the milestone “{}”. What belongs to a later one is not missing yet."
SETTLE = "List in `settled` each that a check, later work or your own trial has put to rest."
NO_REVIEW = "The person has switched the review off, so a finding is only a remark."
EARLIER = (
    "A judge can be wrong. To uphold one of these, give it again in `findings`, with grounds that "
    "hold now. Any that you leave out is withdrawn."
)
CANNOT_CLEAR = ", which deletes or skips a test, and cannot be cleared"
CHANGED_TESTS = (
    "If the person asked for the behaviour that makes such a change necessary, clear the file in "
    "`justified`, with their whole sentence. That covers the whole file, so object to any other "
    "weakening in it. The check is then run with the files that you did not clear as they were, "
    "and goes to the person if it fails."
)


async def add_to(
    closed: v.ExamClosed, work: ExaminedWork, role: str, suspects: Suspects
) -> v.ExamClosed:
    """Add the briefing, and the whole diff if the briefing cannot hold that."""
    view, exam = work.view, work.exam
    tokens = ContextBudget.of(view.spec.roles[role], view.spec.model_of(role)).limit
    room = min(MOST_DIFF_CHARACTERS, tokens // 2)
    diff = await work.new_diff()
    whole = view.blobs.put(diff.encode()) if len(diff) > room else None
    sections = {
        "checks": "\n\n".join(_decided(view, found) for found in exam.findings.values()),
        "disclosed-risks": _risks(view),
        "earlier-rounds": _earlier_rounds(view),
        "earlier-objections": await _earlier_objections(work),
        "changed-tests": await _changed_tests(work),
        "platforms": _platforms(work, closed.platforms),
    }
    parts = [
        tagged("diff", await _guide(work, suspects, whole, room) if whole else diff),
        *(tagged(tag, abridge(text, room // 3)) for tag, text in sections.items()),
        placement_of(view).tell_judge(work.base, work.commit),
        SINCE_MILESTONE if work.reviewed_to != work.base else "",
        INTERIM.format(exam.opened.milestone) if exam.opened.milestone else "",
        REVIEW if exam.opened.review else "",
        "" if view.spec.review else NO_REVIEW,
    ]
    yours = ", ".join(each for each in exam.undecided if each not in exam.findings)
    parts.append(f"Yours to decide: {yours or 'none'}.")
    text = view.blobs.keep("\n\n".join(filter(None, parts)))
    return structs.replace(closed, briefing=text, diff=whole)


def last_review(run: RunState) -> StepAttempt | None:
    """The latest round before this one that a judge agent finished."""
    return next((attempt for attempt in reversed(run.attempts[:-1]) if attempt.reviews), None)


async def _guide(work: ExaminedWork, suspects: Suspects, whole: BlobName, room: int) -> str:
    lines = [
        f"It is too large to show. {pointer(whole)}",
        abridge(await work.new_diff(stat=True), room // 2),
    ]
    if existing := [path for path in suspects.all if work.changes[path] != "added"]:
        lines.append("The changes to existing tests and check files:")
        lines.append(abridge(await work.new_diff(*existing), room // 2))
    return "\n".join(lines)


def _decided(view: RunView, found: v.Found) -> str:
    if not found.provisional:
        return describe_finding(view, found, EVIDENCE_CHARACTERS)
    evidence, _, _ = view.text(found.evidence).partition(controls.DIFF_HEADING)  # It has the diff.
    return f"{found.criterion} passed, with a doubt.\n{abridge(evidence, 2 * EVIDENCE_CHARACTERS)}"


def _risks(view: RunView) -> str:
    lines = [f"- {risk.id}, from {risk.agent}: {risk.text}" for risk in risks.still_open(view)]
    return "\n".join([*lines, SETTLE] if lines else [])


def _earlier_rounds(view: RunView) -> str:
    since = max((each.position for each in view.run.milestone_verdicts), default=0)
    rounds = [a for a in view.run.attempts[:-1] if a.exams_for("verdict") and a.position > since]
    lines = []
    for attempt in rounds:
        faults = shortfalls(view, attempt, EVIDENCE_CHARACTERS)
        faults += [f"The judge objected: {one_line(o.text, 300)}" for o in view.objections(attempt)]
        lines += [f"At commit {attempt.commit[:12]}:", *(faults or ["Nothing failed."])]
    return "\n".join(lines)


async def _earlier_objections(work: ExaminedWork) -> str:
    view, review = work.view, last_review(work.view.run)
    if not (review and review.objections):
        return ""
    parts = []
    for objection in view.objections(review):
        _, evidence = await try_grounds(work, objection)
        parts.append(tagged("objection", f"{objection.text}\nNow: {evidence}"))
    reports = [each.ending for each in view.run.attempts if each.position > review.position]
    answers = [text for end in reports if end for text in (end.summary, end.details) if text]
    return "\n".join([*parts, tagged("answer", "\n\n".join(map(view.text, answers))), EARLIER])


async def _changed_tests(work: ExaminedWork) -> str:
    lines = []
    for found in (each for each in work.exam.findings.values() if each.provisional):
        for path in work.view.depends_on(found):
            is_final = await controls.is_removal(work, path)
            lines.append(f"{found.criterion} rests on {path}{CANNOT_CLEAR if is_final else ''}")
    return "\n".join([*lines, CHANGED_TESTS]) if lines else ""


def _platforms(work: ExaminedWork, offered: tuple[str, ...]) -> str:
    return "\n".join(
        f"{criterion.id} names {', '.join(lacking)}, and this machine is {', '.join(offered)}. It "
        "can pass only if its entry in `criteria` has `any_machine`: why this machine is enough."
        for criterion in work.view.criteria
        if criterion.id in work.exam.undecided and (lacking := criterion.lacks(offered))
    )
