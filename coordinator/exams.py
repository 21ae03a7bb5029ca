"""Sending criteria to judges, and what their findings mean for the run."""

from collections import defaultdict
from collections.abc import Sequence

from coordinator import scheduling
from coordinator.decision import NOTHING, Decision, record
from coordinator.moves import Place, ask, give_up, hear_out, redo, retry
from events.commands import JUDGE, Command, judge_stream
from events.documents import Criterion, Machine
from events.folds.parts import Visit
from events.text import Text, clip, one_line
from events.vocabulary import Assumed, ExamOpened, Found, Purpose, StopRequested

STALLED_ROUNDS = 2


def baseline(at: Place) -> Decision | None:
    """Try every check on the untouched files, and raise what no judge can decide before work."""
    if not at.visit.exams_for("baseline"):
        untried = [
            criterion
            for criterion in (at.facts.goal.criteria if at.facts.goal else ())
            # After an amendment all are tried again, since `setup` may have changed.
            if (criterion.check or criterion.needs)
            and (criterion.id not in at.run.baseline or at.visit.cause)
        ]
        return _open(at, "baseline", at.run.base, untried) if untried else None
    if _under_way(at):
        return NOTHING
    if at.run.amended > at.visit.position:
        return redo(at)
    problems = list(filter(_is_amiss, at.visit.findings("baseline")))
    if not problems or at.visit.assumed:
        return None
    if at.facts.spec.unattended:
        assumption = f"Going on, though this cannot be decided here: {_listed(problems)}"
        return record(Assumed(Text(clip(assumption, 1200))))
    if at.visit.question is None:
        text = f"Before any work is paid for: {_listed(problems)}\nGo on anyway?"
        return ask(at, "baseline", text, "yes")
    return None if at.visit.question.answer else NOTHING


def verdict(at: Place) -> Decision | None:
    run, visit = at.run, at.visit
    if not visit.exams_for("verdict"):
        return _open(at, "verdict", visit.commit, run.criteria(at.facts.goal))
    if run.amended > visit.position:
        busy = [StopRequested(agent.id) for agent in run.live.values() if not agent.stopping]
        return record(*busy) if _under_way(at) else hear_out(at) or redo(at)
    if _under_way(at):
        return NOTHING
    if back := hear_out(at):
        return back

    failures = _with_result(visit, "verdict", "fail")
    # A failed check settles the round, so no opinion is paid for.
    if not (failures or visit.breaches) and (opinion := _seek_opinion(at)):
        return opinion
    if failures or visit.breaches:
        return _send_back(at, failures)
    if undecided := _with_result(visit, "verdict", "unverifiable"):
        return _put_to_person(at, undecided)
    return None


def probe(at: Place, purpose: Purpose) -> bool | Decision:
    """Whether a step's own command passes on the run's head, or what to do until that is known."""
    if not at.visit.exams_for(purpose):
        return _open(at, purpose, at.run.head, [Criterion(purpose, "")])
    if _under_way(at) and not at.visit.findings(purpose):
        return NOTHING
    return bool(_with_result(at.visit, purpose, "pass"))


def route(criterion: Criterion, machines: Sequence[Machine]) -> str | None:
    """The stream of a machine that offers all that the criterion needs.

    A program may be on the run's PATH without being on the judge's, so it is a preference here,
    and the judge looks for it.
    """
    needs = set(criterion.needs)
    fixed = {need for need in needs if not need.startswith("program:")}
    able = [machine for machine in machines if fixed <= machine.offers]
    best = min(able, key=lambda machine: (len(needs - machine.offers), machine.name), default=None)
    return judge_stream(best.name) if best and needs else None


def made_progress(round_: Visit, earlier: Sequence[Visit]) -> bool:
    """More criteria hold than ever before, or new work fails in a new way."""

    def passes(visit: Visit) -> int:
        return len(_with_result(visit, "verdict", "pass"))

    def failures(visit: Visit) -> set[tuple[str, str]]:
        return {(each.criterion, each.signature) for each in _with_result(visit, "verdict", "fail")}

    return all(passes(round_) > passes(visit) for visit in earlier) or all(
        round_.commit != visit.commit and failures(round_) != failures(visit) for visit in earlier
    )


def _open(at: Place, purpose: Purpose, commit: str, criteria: Sequence[Criterion]) -> Decision:
    if any(criterion.needs for criterion in criteria) and not at.facts.machines:
        return Decision(look_again=True)
    routes: dict[str, list[str]] = defaultdict(list)
    for criterion in criteria:
        stream = route(criterion, at.facts.machines) or _baseline_route(at, criterion)
        routes[stream].append(criterion.id)
    opened = tuple(
        ExamOpened(f"exam-{number}", purpose, commit, stream, tuple(ids))
        for number, (stream, ids) in enumerate(routes.items(), len(at.run.exams) + 1)
    )
    if not opened:
        return give_up(at, "There is no goal to judge.", "failed")
    return Decision(opened, tuple(Command(each.stream, at.run.id, each.exam) for each in opened))


def _baseline_route(at: Place, criterion: Criterion) -> str:
    """A machine that was there at the start is waited for. Any judge can say that none is."""
    streams = [
        exam.opened.stream
        for exam in at.run.exams.values()
        if exam.opened.purpose == "baseline" and criterion.id in exam.opened.criteria
    ]
    return streams[-1] if streams else JUDGE


def _under_way(at: Place) -> bool:
    return bool(at.run.live) or not all(exam.closed for exam in at.visit.exams)


def _seek_opinion(at: Place) -> Decision | None:
    for exam in at.visit.exams_for("verdict"):
        if exam.undecided and exam.agent is None and at.step.role:
            return scheduling.start_examiner(at.run, at.step.role, exam)
        if exam.undecided:
            silence = Text("The judge gave no verdict on it that could be verified.")
            return record(
                *(Found(exam.id, each, "unverifiable", silence, "model") for each in exam.undecided)
            )
    return None


def _send_back(at: Place, failures: list[Found]) -> Decision:
    what = " and ".join(
        ([f"{', '.join(each.criterion for each in failures)} failed"] if failures else [])
        + (["a boundary was crossed"] if at.visit.breaches else [])
    )
    rounds = [*at.earlier_failures, at.visit]
    progress = [made_progress(each, rounds[:n]) for n, each in enumerate(rounds)]
    if len(rounds) <= at.step.retries and not any(progress[-STALLED_ROUNDS:]):
        return give_up(at, f"{what}, and {STALLED_ROUNDS} rounds brought no progress.")
    return retry(at, what)


def _put_to_person(at: Place, undecided: list[Found]) -> Decision:
    question = at.visit.question
    if question is None:
        text = (
            f"Nothing failed, but this cannot be decided here: {_listed(undecided)}\n"
            "Accept the result, amend the goal, or answer with what the judge got wrong."
        )
        return ask(at, "verdict", text, "accept")
    if question.asked.question in at.run.open_questions:
        return NOTHING
    # Words can change a model's opinion. Against a rule, only other work helps.
    disputed = question.answer and any(each.by == "model" for each in undecided)
    return redo(at, None if disputed else at.step.back_to)


def _is_amiss(found: Found) -> bool:
    return found.result == "unverifiable" or found.mismatch is not None


def _with_result(visit: Visit, purpose: Purpose, result: str) -> list[Found]:
    return [found for found in visit.findings(purpose) if found.result == result]


def _listed(findings: Sequence[Found]) -> str:
    room = max(40, 900 // len(findings))
    texts = ((each.criterion, (each.mismatch or each.evidence).head) for each in findings)
    lines = (f"\n- {criterion}: {one_line(text, room)}" for criterion, text in texts)
    return clip("".join(lines), 1000)
