"""Opens exams, and decides from their findings whether a round passed, failed or needs a person."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec import structs

from coordinator import scheduling
from coordinator.workflow.transitions import StepContext, ask, give_up, redo, redo_if_unread, retry
from events.commands import JUDGE, Command, judge_stream
from events.decision import NOTHING, Decision, record
from events.documents import GoalCriterion, Machine
from events.state.steps import Exam, StepAttempt
from events.text import Text, clip, one_line
from events.vocabulary import Assumed, ExamOpened, Found, Purpose, StopRequested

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
    if _under_way(context):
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
        return _open(context, "verdict", attempt.commit, context.facts.criteria(run))
    if run.documents.amended > attempt.position:
        busy = [StopRequested(agent.id) for agent in run.agents.live.values() if not agent.stopping]
        return record(*busy) if _under_way(context) else redo_if_unread(context) or redo(context)
    if _under_way(context):
        return NOTHING
    if back := redo_if_unread(context):
        return back

    if _faults(attempt):  # A failed check settles the round, so no opinion is paid for.
        return _fail_round(context)
    if opinion := _ask_judge_agent(context):
        return opinion
    undecided = _with_result(attempt, "verdict", "unverifiable")
    is_unreviewed = any(exam.awaits_review for exam in attempt.exams)
    return _put_to_person(context, undecided, is_unreviewed) if undecided or is_unreviewed else None


def probe(context: StepContext, purpose: Purpose) -> bool | Decision:
    """Run a step's `when` or `gate`. Return whether it passed, or a `Decision` until then."""
    if not context.attempt.exams_for(purpose):
        return _open(context, purpose, context.run.branch.head, [GoalCriterion(purpose, "")])
    if _under_way(context) and not context.attempt.findings(purpose):
        return NOTHING
    return bool(_with_result(context.attempt, purpose, "pass"))


def route(criterion: GoalCriterion, machines: Sequence[Machine]) -> str | None:
    """The stream of a machine that offers all that the criterion needs.

    A program may be on the run's PATH without being on the judge's, so it is a preference here,
    and the judge looks for it. So is a platform that is only mentioned, which the judge may waive.
    """
    needs = {*criterion.needs, *criterion.mentions}
    fixed = {need for need in needs - {*criterion.mentions} if not need.startswith("program:")}
    able = [machine for machine in machines if fixed <= machine.offers]
    best = min(able, key=lambda machine: (len(needs - machine.offers), machine.name), default=None)
    return judge_stream(best.name) if best and needs else None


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
    needed = {each.id: route(each, context.facts.machines) for each in criteria}
    # A judge agent that must work on some machine also decides what any machine could.
    agents = next(filter(None, (needed[each.id] for each in criteria if not each.command)), JUDGE)
    routes: dict[str, list[str]] = defaultdict(list)
    for criterion in criteria:
        anywhere = _baseline_route(context, criterion) if criterion.command else agents
        routes[needed[criterion.id] or anywhere].append(criterion.id)
    # The work is reviewed once, if possible by an agent that has a criterion to decide anyway.
    is_reviewed = purpose == "verdict" and context.facts.spec.review and context.step.role
    first = min(criteria, key=lambda criterion: bool(criterion.command)).id if is_reviewed else None
    opened = tuple(
        ExamOpened(f"exam-{number}", purpose, commit, stream, tuple(ids), first in ids)
        for number, (stream, ids) in enumerate(routes.items(), len(context.run.exams) + 1)
    )
    return Decision(opened, tuple(Command(e.stream, context.run.id, e.exam) for e in opened))


def _baseline_route(context: StepContext, criterion: GoalCriterion) -> str:
    """The judge stream that ran this criterion's baseline, or else the shared one."""
    streams = [
        exam.opened.stream
        for exam in context.run.exams.values()
        if exam.opened.purpose == "baseline" and criterion.id in exam.opened.criteria
    ]
    return streams[-1] if streams else JUDGE


def _under_way(context: StepContext) -> bool:
    return bool(context.run.agents.live) or not all(exam.closed for exam in context.attempt.exams)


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
    for agent, breach in list(context.run.agents.breaches.items())[-1:]:
        parts.append(f"the work of {agent} was handed back ({one_line(breach.head, 300)})")
    what, rounds = " and ".join(parts), [*context.earlier_failures, attempt]
    progress = [made_progress(each, rounds[:n]) for n, each in enumerate(rounds)]
    if len(rounds) <= context.step.retries and not any(progress[-STALLED_ROUNDS:]):
        return give_up(context, f"{what}, and {STALLED_ROUNDS} rounds brought no progress.")
    return retry(context, what)


def _put_to_person(context: StepContext, undecided: list[Found], is_unreviewed: bool) -> Decision:
    question = context.attempt.question
    if question is None:
        doubts = ["the judge's review did not finish"] if is_unreviewed else []
        doubts += [f"this cannot be decided here: {_listed(undecided)}"] if undecided else []
        text = (
            f"Nothing failed, but {', and '.join(doubts)}\n"
            "Accept the result, amend the goal, or answer with what the judge got wrong."
        )
        return ask(context, "verdict", text, "accept")
    if question.asked.question in context.run.dialogue.open:
        return NOTHING
    # An answer can change a model's opinion. A rule's finding changes only with the work.
    is_opinion = is_unreviewed or any(each.by == "model" for each in undecided)
    return redo(context, None if question.answer and is_opinion else context.step.back_to)


def _is_problem(found: Found) -> bool:
    return found.result == "unverifiable" or found.mismatch is not None


def _with_result(attempt: StepAttempt, purpose: Purpose, result: str) -> list[Found]:
    return [found for found in attempt.findings(purpose) if found.result == result]


def _listed(findings: Sequence[Found]) -> str:
    room = max(40, 900 // len(findings))
    texts = ((each.criterion, (each.mismatch or each.evidence).head) for each in findings)
    lines = (f"\n- {criterion}: {one_line(text, room)}" for criterion, text in texts)
    return clip("".join(lines), 1000)
