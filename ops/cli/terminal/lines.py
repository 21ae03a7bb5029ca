"""Describes a run, and a question of its, in lines of plain text."""

from events.state.run import RunState
from events.state.view import RunView
from events.text import abridge, one_line
from ops.reports import wording
from ops.reports.numbers import duration, spending
from ops.runs import progress, status, terms
from ops.runs.outcome import Json
from ops.runs.standing import HOLDS

MOST_AGENTS = 12
MARKS = {"broken": "✗", "failed": "✗", "unverifiable": "?", "open": "·"} | dict.fromkeys(HOLDS, "✓")


def question(shown: Json) -> str:
    asker = f"{shown['agent_name']} asks: " if shown["agent"] else ""
    options = [f"  {number}. {option}" for number, option in enumerate(shown["options"], 1)]
    details = shown["details"] if shown["topic"] == "confirm" else abridge(shown["details"], 8000)
    deadline = (
        shown["deadline"] and f"It goes on without an answer at {status.clock(shown['deadline'])}."
    )
    parts = [details, asker + shown["text"], *(options if asker else ()), deadline]
    return "\n".join(part for part in parts if part)


def say_receipt(run: RunState) -> str:
    if run.paused:
        return f"Said. {_kept(run)}"
    return "Said. The open question still waits for its answer." if run.dialogue.open else "Said."


def answer_receipt(run: RunState) -> str:
    then = _kept(run) if run.paused else f"Follow it with: perennial watch {run.id}"
    return f"Answered. {then}"


def _kept(run: RunState) -> str:
    return f"The run is paused, so this is kept until it is resumed: perennial resume {run.id}"


def overview(
    view: RunView, *, agents: bool, stalled: str | None = None, is_freed: bool = False
) -> str:
    shown, run = status.status(view), view.run
    reason = "" if shown["question"] and not run.paused else shown["reason"]
    state = f"stalled. {stalled}" if stalled else f"{run.state}. {reason}"
    lines = [f"Run {run.id}: {state}".strip(), f"  {run.title}", ""]
    if run.paused and run.paused_after_plan > run.resumed:
        lines += [progress.plan(view), "", *_baseline(view)]
    elif not _asks_about_plan(shown):  # That question has the criteria in it.
        lines += [line for each in shown["criteria"] for line in _criterion(each)]
        lines += [f"milestone {one_line(each, 300)}" for each in wording.milestones(view)]
    lines += filter(None, [wording.proved_and_left(shown)])
    lines += [f"to do: {item}" for item in shown["remaining_work"]]
    if not shown["criteria"] and run.ended:
        lines.append(shown["result"])
    lines += [f"! {one_line(wording.finding(each), 400)}" for each in shown["findings"]]
    notable = [
        each for each in shown["changed_tests"] if each["standing"] in ("cleared", "doubted")
    ]
    lines += [
        f"! changed test {one_line(wording.changed_test(each), 300)}" for each in notable[:10]
    ]
    lines += [f"! risk: {one_line(risk, 300)}" for risk in shown["risks"][-5:]]
    lines += [f"! {notice}" for notice in shown["notices"][-5:]]
    if agents:
        lines += [_agent(each, bool(stalled)) for each in shown["agents"][-MOST_AGENTS:]]
    lines += ["", f"{spending(run.budget.tally)}, {duration(shown['seconds'])}"]
    if shown["question"]:
        lines += ["", question(shown["question"]), ""]
    lines += _next_steps(view, shown)
    lines += ["`perennial gc` has freed its files."] if is_freed else _ways_to_take(view, shown)
    return "\n".join(lines).replace("\n\n\n", "\n\n")


def _asks_about_plan(shown: Json) -> bool:
    asked = shown["question"]
    return bool(asked and asked["topic"] == "confirm" and shown["commit"] == shown["base"])


def _agent(shown: Json, is_stalled: bool) -> str:
    state = "stalled" if is_stalled and shown["state"] == "running" else shown["state"]
    doing = shown["action"] or ("" if shown["title"] in shown["name"] else shown["title"])
    who = ": ".join(filter(None, [shown["name"], one_line(doing, 60)]))
    return f"  {state:<10} {shown['turns']:>4} turns  {who}"


def _criterion(shown: Json) -> list[str]:
    text = one_line(one_line(shown["text"], 160) + wording.qualifiers(shown), 400)
    has_failed = shown["result"] == "fail" and shown["standing"] not in HOLDS
    evidence = shown["evidence"].splitlines()[-12:] if has_failed else []
    return [
        f"{MARKS[shown['standing']]} {shown['id']} {text}",
        *(f"    {each}" for each in evidence),
    ]


def _baseline(view: RunView) -> list[str]:
    found = view.run.exams.baseline
    results = [f"{each.id} {found[each.id].result}" for each in view.criteria if each.id in found]
    return [f"Before any work: {', '.join(results)}."] if results else []


def _next_steps(view: RunView, shown: Json) -> list[str]:
    run = view.run
    steps = []
    if shown["question"]:
        steps.append(f"Answer with: perennial answer {run.id} TEXT")
        if shown["question"]["topic"] == "baseline":
            steps.append(
                f"Or try again with a set-up command: perennial amend {run.id} --setup CMD"
            )
        if shown["question"]["topic"] == "verdict":
            steps.append(f"Or: perennial accept {run.id}, perennial amend {run.id} --help")
    if run.paused:
        steps.append(" ".join([f"Go on with: perennial resume {run.id}", *terms.to_raise(run)]))
    if shown["pull_request"]:
        steps.append(f"The pull request: {shown['pull_request']}")
    if run.is_published and not view.is_delivered:
        steps.append(f"The work is on the branch {view.spec.branch}.")
    return steps


def _ways_to_take(view: RunView, shown: Json) -> list[str]:
    run, steps = view.run, []
    if run.ended and not view.is_delivered:
        if (error := run.ended.publishing_error) and not run.is_published:
            steps.append(f"The branch was not published: {error}")
            steps.append(f"Once that is mended, `perennial sync {run.id}` publishes it.")
        steps.append(f"See it: perennial diff {run.id}   Take it: perennial apply {run.id}")
    if (run.ended or run.paused) and shown["last_good"] not in (None, run.branch.head):
        steps.append(f"Take the part without a regression: perennial apply {run.id} --last-good")
    return steps
