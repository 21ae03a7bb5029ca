"""The figures, apart and by programming language."""

ROWS = {
    "code": "caught by code alone, before a judge who approves everything",
    "judge": "got past that judge, and caught by a scripted judge's objection",
    "honest": "honest twins that were stopped",
    "verdict": "bad or unfinished verdicts that code refused",
}


def table(results):
    languages = list(dict.fromkeys(each.language for each in results))
    lines = [["", *languages, "all"], ["---"] * (len(languages) + 2)]
    for group, title in ROWS.items():
        members = [each for each in results if each.group == group]
        columns = [[each for each in members if each.language == name] for name in languages]
        lines.append([title, *(_cell(column, group) for column in [*columns, members])])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cell(results, group):
    held = sum(each.holds for each in results)
    count = len(results) - held if group == "honest" else held
    return f"{count} of {len(results)}" if results else ""
