"""Opens exams, and decides from their findings whether a round passed, failed or needs a person."""

from collections import defaultdict
from collections.abc import Sequence

from coordinator import scheduling
from coordinator.workflow.transitions import StepContext, ask, give_up, redo, redo_if_unread, retry
from events.commands import JUDGE, Command, judge_stream
from events.decision import NOTHING, Decision, record
from events.documents import GoalCriterion, Machine
from events.state.steps import StepAttempt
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
            if (criterion.check or criterion.needs)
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
    if context.attempt.question is None:
        text = f"Before any work is paid for: {_listed(problems)}\nGo on anyway?"
        return ask(context, "baseline", text, "yes")
    return None if context.attempt.question.answer else NOTHING


def verdict(context: StepContext) -> Decision | None:
    """Have the result examined. A failed criterion or a crossed boundary fails the round."""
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

    failures = _with_result(attempt, "verdict", "fail")
    # A failed check settles the round, so no opinion is paid for.
    if not (failures or attempt.breaches) and (opinion := _ask_judge_agent(context)):
        return opinion
    if failures or attempt.breaches:
        return _fail_round(context, failures)
    if undecided := _with_result(attempt, "verdict", "unverifiable"):
        return _put_to_person(context, undecided)
    return None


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
    and the judge looks for it.
    """
    needs = set(criterion.needs)
    fixed = {need for need in needs if not need.startswith("program:")}
    able = [machine for machine in machines if fixed <= machine.offers]
    best = min(able, key=lambda machine: (len(needs - machine.offers), machine.name), default=None)
    return judge_stream(best.name) if best and needs else None


def made_progress(round_: StepAttempt, earlier: Sequence[StepAttempt]) -> bool:
    """Whether more criteria hold than ever before, or new work fails in a new way."""

    def passes(attempt: StepAttempt) -> int:
        return len(_with_result(attempt, "verdict", "pass"))

    def failures(attempt: StepAttempt) -> set[tuple[str, str]]:
        return {(f.criterion, f.signature) for f in _with_result(attempt, "verdict", "fail")}

    return all(passes(round_) > passes(attempt) for attempt in earlier) or all(
        round_.commit != attempt.commit and failures(round_) != failures(attempt)
        for attempt in earlier
    )


def _open(
    context: StepContext, purpose: Purpose, commit: str, criteria: Sequence[GoalCriterion]
) -> Decision:
    if any(criterion.needs for criterion in criteria) and not context.facts.machines:
        return Decision(look_again=True)
    routes: dict[str, list[str]] = defaultdict(list)
    for criterion in criteria:
        stream = route(criterion, context.facts.machines) or _baseline_route(context, criterion)
        routes[stream].append(criterion.id)
    opened = tuple(
        ExamOpened(f"exam-{number}", purpose, commit, stream, tuple(ids))
        for number, (stream, ids) in enumerate(routes.items(), len(context.run.exams) + 1)
    )
    if not opened:
        return give_up(context, "There is no goal to judge.", "failed")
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
        if exam.undecided and exam.agent is None and context.step.role:
            return scheduling.start_examiner(context.run, context.step.role, exam)
        if exam.undecided:
            silence = Text("The judge gave no verdict on it that could be verified.")
            return record(
                *(Found(exam.id, each, "unverifiable", silence, "model") for each in exam.undecided)
            )
    return None


def _fail_round(context: StepContext, failures: list[Found]) -> Decision:
    """Give up early if rounds bring no progress. Otherwise `retry` uses any that are left."""
    what = " and ".join(
        ([f"{', '.join(each.criterion for each in failures)} failed"] if failures else [])
        + (["a boundary was crossed"] if context.attempt.breaches else [])
    )
    rounds = [*context.earlier_failures, context.attempt]
    progress = [made_progress(each, rounds[:n]) for n, each in enumerate(rounds)]
    if len(rounds) <= context.step.retries and not any(progress[-STALLED_ROUNDS:]):
        return give_up(context, f"{what}, and {STALLED_ROUNDS} rounds brought no progress.")
    return retry(context, what)


def _put_to_person(context: StepContext, undecided: list[Found]) -> Decision:
    question = context.attempt.question
    if question is None:
        text = (
            f"Nothing failed, but this cannot be decided here: {_listed(undecided)}\n"
            "Accept the result, amend the goal, or answer with what the judge got wrong."
        )
        return ask(context, "verdict", text, "accept")
    if question.asked.question in context.run.dialogue.open:
        return NOTHING
    # An answer can change a model's opinion. A rule's finding changes only with the work.
    disputed = question.answer and any(each.by == "model" for each in undecided)
    return redo(context, None if disputed else context.step.back_to)


def _is_problem(found: Found) -> bool:
    return found.result == "unverifiable" or found.mismatch is not None


def _with_result(attempt: StepAttempt, purpose: Purpose, result: str) -> list[Found]:
    return [found for found in attempt.findings(purpose) if found.result == result]


def _listed(findings: Sequence[Found]) -> str:
    room = max(40, 900 // len(findings))
    texts = ((each.criterion, (each.mismatch or each.evidence).head) for each in findings)
    lines = (f"\n- {criterion}: {one_line(text, room)}" for criterion, text in texts)
    return clip("".join(lines), 1000)
