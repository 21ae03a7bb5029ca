"""The phrases in which the terminal and the reports describe a verdict's JSON."""

from events.state.view import RunView
from events.text import one_line
from judge.rules.counts import failed_tests
from ops.reports.numbers import dollars
from ops.runs import progress
from ops.runs.outcome import Json

_STANDINGS = {
    "foreseen": "foreseen",
    "cleared": "cleared by the judge, quoting “{quote}”",
    "doubted": "a pass rests on it, and only you can clear it",
    "harmless": "no pass rests on it",
}


def result_now(criterion: Json) -> str:
    """What its check has shown since the verdict comes before what the verdict said."""
    since = {"broken": "fail", "failed": "fail", "holding": "pending"}
    return since.get(criterion["standing"]) or str(criterion["result"])


def qualifiers(criterion: Json) -> str:
    """What limits a criterion's result, in brackets."""
    merge = criterion["regression"] or {}
    notes = {
        "held before the work": criterion["guard"],
        "judged, not proved": criterion["standing"] == "judged",
        "as judged before the sync": criterion["judged_on"],
        "flaky": criterion["flaky"],
        f"broken by {merge.get('agent_name')}": merge,
        "holds as last checked": criterion["standing"] == "holding",
        f"platform waived: {criterion['any_machine']}": criterion["any_machine"],
    }
    said = "; ".join(note for note, applies in notes.items() if applies)
    return f" ({said})" if said else ""


def cause(evidence: str, is_prose: bool = False) -> str:
    """The tests that failed, or else the last thing that the check printed."""
    last_line = evidence.strip().rpartition("\n")[2]
    return one_line(evidence if is_prose else ", ".join(failed_tests(evidence)) or last_line, 200)


def finding(shown: Json) -> str:
    return f"{'objection' if shown['blocking'] else 'remark'}: {shown['text']}"


def changed_test(shown: Json) -> str:
    return f"{shown['path']} ({shown['status']}): {_STANDINGS[shown['standing']].format(**shown)}"


def milestones(view: RunView) -> list[str]:
    """A line for each, unless the whole job is one."""
    lines = [
        f"{each.title}: {each.state}, {dollars(each.tally)} ({', '.join(each.criteria)})"
        for each in progress.milestones(view)
    ]
    return lines if len(lines) > 1 else []


def proved_and_left(shown: Json) -> str:
    """For a run that has stopped short of its goal."""
    ids: dict[str, list[str]] = {"Proved": [], "Judged to hold": [], "Left": []}
    kinds = {"proved": "Proved", "judged": "Judged to hold"}
    for each in shown["criteria"]:
        ids[kinds.get(each["standing"], "Left")].append(each["id"])
    has_stopped = shown["state"] not in ("running", "waiting")
    if not (has_stopped and ids["Left"] and shown["commit"] != shown["base"]):
        return ""
    return " ".join(f"{kind}: {', '.join(these)}." for kind, these in ids.items() if these)
