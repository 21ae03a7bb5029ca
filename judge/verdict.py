"""The `verdict` tool. Code verifies each thing that the judge hands in before any of it counts."""

import asyncio
from collections import Counter
from itertools import chain

from msgspec import Struct, structs

from events import vocabulary as v
from events.documents import GoalCriterion
from events.review import Justification, Review, ReviewFinding, Settlement
from events.state import risks
from events.state.steps import Exam
from judge import clearing, objections
from judge.attachments import attach
from judge.briefing import last_review
from judge.check_runner import CheckRunner
from judge.rules import checks, citations
from judge.rules.citations import Observation
from judge.work import ExaminedWork
from subagent_worker.context.briefing import Briefing
from subagent_worker.context.conversation import Conversation, ToolCall, whole_output
from subagent_worker.refusal import Refused
from subagent_worker.tools.report import submit
from subagent_worker.tools.tool import ToolContext, ToolResult, tool

MOST_FINDINGS = MOST_FILES = 20
NOTHING_MISSING = "The judge reviewed the work with these messages at hand, and did not object."


class Ruling(Struct):
    id: str
    result: v.Result
    evidence: str
    any_machine: str | None = None
    files: list[str] = []


class ProposedFinding(Struct):
    text: str
    check: str | None = None
    path: str | None = None
    quote: str | None = None


class Verdict(Struct):
    """Give your verdict. This ends your work. `criteria`: those that are yours to decide, with
    any `files` to keep as evidence. `findings`: one with a `check` that fails on the result, or a
    `quote` from the diff of `path`, sends the work back; one with neither is a remark for the
    person. `justified`: changed tests, each with the person's whole sentence that calls for it.
    `settled`: the id of each `risk` that no longer stands, and `by` what."""

    criteria: list[Ruling] = []
    findings: list[ProposedFinding] = []
    justified: list[Justification] = []
    settled: list[Settlement] = []


@tool(submits="verdict")
async def verdict(args: Verdict, context: ToolContext) -> ToolResult:
    view, exam_id = context.view, context.agent.start.exam
    if exam_id is None:
        raise Refused("Only the role of a verdict step can give a verdict.")
    exam = view.run.exams[exam_id]
    runner = CheckRunner.of(view, context.workspace.host, asyncio.Event())
    work = await ExaminedWork.load(view, exam, runner)
    calls = await _finished_calls(context)

    attached, unreadable = await _attachments(args, context, exam)
    complaints = [*_malformed(args, work), *_unsupported(args, context, exam, calls), *unreadable]
    async with context.waiting():
        cleared, unjustified = await clearing.clear(work, args.justified)
    # A justification that fails only leaves the test to the person, so it is sent back just once.
    if not any(call.tool == context.call.tool for call, _ in calls):
        complaints += unjustified
    if complaints:
        raise Refused(
            "\n- ".join(["Correct all of this, and give the verdict again:", *complaints])
        )

    async with context.waiting():
        findings = await _findings(args, work)
    still_open = {risk.id for risk in risks.still_open(view)}
    settled = tuple(each for each in args.settled if each.risk in still_open)
    review = Review(findings, tuple(dict.fromkeys(chain(*cleared.values()))), settled)
    rulings = {ruling.id: ruling for ruling in args.criteria}
    if not review.objections:
        rulings = {id_: Ruling(id_, "pass", NOTHING_MISSING) for id_ in _optional(work)} | rulings
    found = [
        _result(work, criterion, rulings.get(criterion.id), cleared.get(criterion.id))
        for criterion in view.criteria
        if criterion.id in exam.undecided and criterion.id in {*rulings, *exam.findings}
    ]
    signature = checks.signature("\n".join(sorted(each.evidence for each in review.objections)))
    reviewed = v.Reviewed(exam.id, view.blobs.save(review), len(review.objections), signature)
    return await submit(context, *attached, *found, reviewed)


def _optional(work: ExaminedWork) -> list[str]:
    """The criterion of the person's messages needs no ruling, since the review covers them."""
    return [each.id for each in work.view.criteria if each.origin == "messages"]


def _malformed(args: Verdict, work: ExaminedWork) -> list[str]:
    exam, counts = work.exam, Counter(ruling.id for ruling in args.criteria)
    counts |= Counter(_optional(work))
    unclear = [each for each in exam.undecided if each not in exam.findings and counts[each] != 1]
    has_nul = any("\0" in (each.check or "") for each in args.findings)
    problems = {
        f"Give exactly one result for each of: {', '.join(unclear)}.": unclear,
        f"Give the {MOST_FINDINGS} findings that matter most.": args.findings[MOST_FINDINGS:],
        "A check cannot contain a NUL character.": has_nul,
    }
    return [complaint for complaint, applies in problems.items() if applies]


def _unsupported(
    args: Verdict, context: ToolContext, exam: Exam, calls: list[tuple[ToolCall, v.ToolFinished]]
) -> list[str]:
    """A complaint for each citation, in the evidence for a pass, that cannot be verified."""
    view = context.view
    seen = [Observation("", view.text(exam.closed.briefing if exam.closed else None))]
    for call, finished in calls:
        if not finished.refused:
            output = whole_output(finished, view.blobs)
            seen.append(Observation(call.subject, output, finished.failed))
    shown = Briefing(view, context.agent).text()
    return [
        f"The evidence for {ruling.id} cannot be verified: {problem}. Cite exactly what you saw, "
        "or call it unverifiable."
        for ruling in args.criteria
        if ruling.result == "pass"
        and ruling.id in exam.undecided
        and ruling.id not in exam.findings
        for problem in citations.evidence_problems(ruling.evidence, shown, seen)
    ]


async def _attachments(
    args: Verdict, context: ToolContext, exam: Exam
) -> tuple[list[v.Attached], list[str]]:
    """The files to keep with criteria, and a complaint about each that cannot be kept."""
    attached, complaints = [], []
    for ruling in (each for each in args.criteria if each.id in exam.opened.criteria):
        for name in ruling.files[:MOST_FILES]:
            workspace, blobs = await context.workspace.ready(), context.view.blobs
            try:
                file = await asyncio.to_thread(attach, workspace, blobs, exam.id, ruling.id, name)
                attached.append(file)
            except Refused as refusal:
                complaints.append(str(refusal))
    return attached, complaints


async def _findings(args: Verdict, work: ExaminedWork) -> tuple[ReviewFinding, ...]:
    proposed = (ReviewFinding(f.text, False, f.check, f.path, f.quote) for f in args.findings)
    findings = await objections.weigh(work, dict.fromkeys(proposed))
    earlier = work.view.objections(last_review(work.view.run))
    return (*findings, *await objections.withdrawn(work, earlier, findings))


def _result(
    work: ExaminedWork,
    criterion: GoalCriterion,
    ruling: Ruling | None,
    cleared: list[Justification] | None,
) -> v.Found:
    """The final result for a criterion that was left to the judge, wholly or in part."""
    view, exam = work.view, work.exam
    lacking = criterion.lacks(exam.closed.platforms if exam.closed else ())
    is_waived = lacking and ruling and ruling.result == "pass"
    reason = (ruling.any_machine or "").strip() if ruling and is_waived else ""
    waiver = view.blobs.keep(reason) if reason else None
    if found := exam.findings.get(criterion.id):  # Its check passed, with a doubt.
        found = structs.replace(found, provisional=False, any_machine=waiver)
        if (lacking and not waiver) or (found.depends_on and not cleared):
            return found
        lines = [f"The judge cleared {each.path}, quoting: {each.quote}" for each in cleared or ()]
        lines += [f"The judge waived {', '.join(lacking)}: {reason}"] if waiver else []
        evidence = "\n".join([*lines, "Before that:", view.text(found.evidence)])
        return structs.replace(found, result="pass", by="model", evidence=view.blobs.keep(evidence))
    assert ruling, "A verdict that leaves out a criterion is refused."
    result, evidence = ruling.result, ruling.evidence
    if result == "pass" and lacking and not waiver:
        why = f"It names {', '.join(lacking)}, and was judged on another machine."
        result, evidence = "unverifiable", f"{why}\n{evidence}"
    kept, signature = view.blobs.keep(evidence), work.commit[:12]
    return v.Found(exam.id, criterion.id, result, kept, "model", signature, any_machine=waiver)


async def _finished_calls(context: ToolContext) -> list[tuple[ToolCall, v.ToolFinished]]:
    """The agent's calls with their results, in every generation."""
    replay, calls = Conversation(0, context.view.blobs.get), []
    for entry in await context.view.log.read(context.run.id, agent=context.agent.id):
        replay.apply(entry)
        if isinstance(entry.event, v.ToolFinished):
            calls.append(replay.history[-1])
    return calls
