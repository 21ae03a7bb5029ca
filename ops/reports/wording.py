"""The phrases in which the terminal and the reports describe a verdict's JSON."""

from ops.runs.outcome import Json

_STANDINGS = {
    "foreseen": "foreseen",
    "cleared": "cleared by the judge, quoting “{quote}”",
    "doubted": "a pass rests on it, and only you can clear it",
    "harmless": "no pass rests on it",
}


def qualifiers(criterion: Json) -> str:
    """What limits a criterion's result, in brackets."""
    notes = {
        "held before the work": criterion["guard"],
        "judged, not proved": (criterion["result"], criterion["by"]) == ("pass", "judge"),
        f"platform waived: {criterion['any_machine']}": criterion["any_machine"],
    }
    said = "; ".join(note for note, applies in notes.items() if applies)
    return f" ({said})" if said else ""


def finding(shown: Json) -> str:
    return f"{'objection' if shown['blocking'] else 'remark'}: {shown['text']}"


def changed_test(shown: Json) -> str:
    return f"{shown['path']} ({shown['status']}): {_STANDINGS[shown['standing']].format(**shown)}"
