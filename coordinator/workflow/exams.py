"""Opens exams, and decides from their findings whether a round passed, failed or needs a person."""

from collections.abc import Sequence

from msgspec import structs

from coordinator import routing, scheduling
from coordinator.workflow import syncing
from coordinator.workflow.transitions import StepContext, ask, give_up, redo, redo_if_unread, retry
from events.decision import NOTHING, Decision, record
from events.documents import GoalCriterion
from events.state.steps import Exam, StepAttempt
from events.text import Text, clip, one_line
from events.vocabulary import Assumed, Found, Purpose, StopRequested

STALLED_ROUNDS = 2


def baseline(context: StepContext) -> Decision | None:
    """Run every check on the untouched files, and tell the person what cannot be decided here."""
    if not context.attempt.exams_for("baseline"):
        untried = [
            criterion
            for criterion in (context.facts.goal.criteria if context.facts.goal else ())
            # After an amendment all are tried again, since `setup` may have changed.
            if (criterion.command or criterion.needs)
            and (criterion.id not in context.run.exams.baseline or context.attempt.cause)
        ]
        return _open(context, "baseline", context.run.branch.base, untried) if untried else None
    if context.is_under_way:
        return NOTHING
    if context.run.documents.amended > context.attempt.position:
        return redo(context)
    problems = list(filter(_is_problem, context.attempt.findings("baseline")))
    if not problems or context.attempt.assumed:
        return None
    if context.facts.spec.unattended:
        assumption = f"Going on, though this cannot be decided here: {_listed(problems)}"
        return record(Assumed(Text(clip(assumption, 1200))))
    question = context.attempt.question
    if question and (question.answer is None or question.answer.agreed):
        return None if question.answer else NOTHING
    again = "That was not a plain yes, so no work has started. " if question else ""
    text = f"{again}Before any work is paid for: {_listed(problems)}\nGo on anyway?"
    return ask(context, "baseline", text, "yes")


def verdict(context: StepContext) -> Decision | None:
    """Have the result examined. A failed criterion, a breach or an objection fails the round."""
    run, attempt = context.run, context.attempt
    if not attempt.exams_for("verdict"):
        if any(each.opened.commit == attempt.commit for each in run.checks.head_exams.values()):
            return NOTHING  # The verdict will use its results.
        due = context.roadmap.due
        return _baseline_again(context) or _open(context, "verdict", attempt.commit, due)
    if run.documents.amended > attempt.position:
        busy = [StopRequested(agent.id) for agent in run.agents.live.values() if not agent.stopping]
        return record(*busy) if context.is_under_way else redo_if_unread(context) or redo(context)
    if context.is_under_way:
        return NOTHING
    if back := redo_if_unread(context):
        return back

    if _faults(attempt):  # A failed check settles the round, so no opinion is paid for.
        return _fail_round(context)
    if opinion := syncing.carry_over(context) or _ask_judge_agent(context):
        return opinion
    undecided = _with_result(attempt, "verdict", "unverifiable")
    return _put_to_person(context, undecided) if undecided or attempt.is_unreviewed else None


def probe(context: StepContext, purpose: Purpose) -> bool | Decision:
    """Run a step's `when` or `gate`. Return whether it passed, or a `Decision` until then."""
    if not context.attempt.exams_for(purpose):
        return _open(context, purpose, context.run.branch.head, [GoalCriterion(purpose, "")])
    if context.is_under_way and not context.attempt.findings(purpose):
        return NOTHING
    return bool(_with_result(context.attempt, purpose, "pass"))


def made_progress(round_: StepAttempt, earlier: Sequence[StepAttempt]) -> bool:
    """Whether more criteria hold than ever before, or new work fails in a new way."""

    def passes(attempt: StepAttempt) -> int:
        return len(_with_result(attempt, "verdict", "pass"))

    return all(passes(round_) > passes(attempt) for attempt in earlier) or all(
        round_.commit != attempt.commit and _faults(round_) != _faults(attempt)
        for attempt in earlier
    )


def _open(
    context: StepContext, purpose: Purpose, commit: str, criteria: Sequence[GoalCriterion]
) -> Decision:
    if not criteria:
        return give_up(context, "There is no goal to judge.", "failed")
    if any(each.needs or each.mentions for each in criteria) and not context.facts.machines:
        return Decision(look_again=True)
    streams = routing.streams_for(context.run, criteria, context.facts.machines)
    if purpose != "verdict":
        return routing.open_exams(context.run, purpose, commit, streams)
    is_reviewed = context.facts.spec.review and context.step.role
    review = routing.review_stream(criteria, streams) if is_reviewed else None
    return routing.open_exams(
        context.run, purpose, commit, streams, review, context.roadmap.interim
    )


def _baseline_again(context: StepContext) -> Decision | None:
    """Run the baseline again if a sync has moved the base, since controls compare with it."""
    exams, base = context.run.exams, context.run.branch.base
    if context.attempt.exams_for("baseline"):
        return NOTHING if context.is_under_way else None
    tried = (each for each in context.roadmap.due if each.command and each.id in exams.baseline)
    stale = [each for each in tried if exams.commit_of(exams.baseline[each.id]) != base]
    return _open(context, "baseline", base, stale) if stale else None


def _ask_judge_agent(context: StepContext) -> Decision | None:
    for exam in context.attempt.exams_for("verdict"):
        if (exam.undecided or exam.awaits_review) and exam.agent is None and context.step.role:
            return scheduling.start_examiner(context.run, context.step.role, exam)
        if exam.undecided:
            return record(*(_left_undecided(exam, criterion) for criterion in exam.undecided))
    return None


def _left_undecided(exam: Exam, criterion: str) -> Found:
    if found := exam.findings.get(criterion):
        return structs.replace(found, provisional=False)
    silence = Text("The judge gave no verdict on it that could be verified.")
    return Found(exam.id, criterion, "unverifiable", silence, "model")


def _faults(attempt: StepAttempt) -> set[tuple[str, str]]:
    """All that fails a round, each with a signature of how it fails."""
    faults = {(each.criterion, each.signature) for each in _with_result(attempt, "verdict", "fail")}
    faults |= {("review", each.signature) for each in attempt.reviews if each.objections}
    return faults | ({("boundary", attempt.breach.head)} if attempt.breach else set())


def _fail_round(context: StepContext) -> Decision:
    """Give up early if rounds bring no progress. Otherwise `retry` uses any that are left."""
    attempt, parts = context.attempt, []
    if failures := _with_result(attempt, "verdict", "fail"):
        parts.append(f"{', '.join(each.criterion for each in failures)} failed")
    if attempt.objections:
        parts.append("the judge objected")
    if attempt.breach:
        parts.append(one_line(attempt.breach.head, 300))
    if handed_back := list(context.run.agents.breaches.items()):
        agent, breach = handed_back[-1]
        parts.append(f"the work of {agent} was handed back ({one_line(breach.head, 300)})")
    what, rounds = " and ".join(parts), [*context.earlier_failures, attempt]
    progress = [made_progress(each, rounds[:n]) for n, each in enumerate(rounds)]
    if len(rounds) <= context.step.retries and not any(progress[-STALLED_ROUNDS:]):
        return give_up(context, f"{what}, and {STALLED_ROUNDS} rounds brought no progress.")
    return retry(context, what)


def _put_to_person(context: StepContext, undecided: list[Found]) -> Decision | None:
    attempt, question = context.attempt, context.attempt.question
    doubts = ["the judge's review did not finish"] if attempt.is_unreviewed else []
    doubts += [f"this cannot be decided here: {_listed(undecided)}"] if undecided else []
    standing = f"Nothing failed, but {', and '.join(doubts)}"
    if attempt.milestone and _may_wait_for_last_verdict(context, undecided):
        text = f"Going on after the milestone “{attempt.milestone}”. {standing}"
        return None if attempt.assumed else record(Assumed(Text(clip(text, 1400))))
    if question is None:
        what = f"the milestone “{attempt.milestone}”" if attempt.milestone else "the result"
        choices = f"Accept {what}, amend the goal, or answer with what the judge got wrong."
        return ask(context, "verdict", f"{standing}\n{choices}", "accept")
    if question.asked.question in context.run.dialogue.open:
        return NOTHING
    if question.answer and question.answer.agreed:
        return None
    # An answer can change a model's opinion. A rule's finding changes only with the work.
    is_opinion = attempt.is_unreviewed or any(each.by == "model" for each in undecided)
    return redo(context, None if question.answer and is_opinion else context.step.back_to)


def _may_wait_for_last_verdict(context: StepContext, undecided: list[Found]) -> bool:
    """Whether the work may go on past a milestone that leaves a doubt.

    The last verdict decides everything again. So the work stops only if the person is there to ask,
    and has not heard of the doubt before.
    """
    run = context.run
    known = {id_ for id_, found in run.exams.baseline.items() if found.result == "unverifiable"}
    is_known = all(
        each.criterion in known or each.criterion in run.checks.flaky for each in undecided
    )
    return context.facts.spec.unattended or (is_known and not context.attempt.is_unreviewed)


def _is_problem(found: Found) -> bool:
    return found.result == "unverifiable" or found.mismatch is not None


def _with_result(attempt: StepAttempt, purpose: Purpose, result: str) -> list[Found]:
    return [found for found in attempt.findings(purpose) if found.result == result]


def _listed(findings: Sequence[Found]) -> str:
    room = max(40, 900 // len(findings))
    texts = ((each.criterion, (each.mismatch or each.evidence).head) for each in findings)
    lines = (f"\n- {criterion}: {one_line(text, room)}" for criterion, text in texts)
    return clip("".join(lines), 1000)
