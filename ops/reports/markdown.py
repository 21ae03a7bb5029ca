"""A run's short report, in Markdown."""

import re
from collections.abc import Iterable

from events.state.view import RunView
from events.text import abridge
from ops.reports import wording
from ops.reports.numbers import duration, spending
from ops.runs import status, work
from ops.runs.outcome import Json
from subagent_worker.workspace.host import repository_of

EVIDENCE_CHARACTERS = 1500


async def markdown(view: RunView) -> str:
    shown, run = status.status(view), view.run
    stat = b"" if await work.is_freed(view) else await work.diff(view, stat=True)
    commits = [
        f"- {_plain(merge.title)} (`{merge.commit[:8]}`)" for merge in run.branch.merges[-50:]
    ]
    sections = {
        "What changed": "\n\n".join(
            filter(None, ["\n".join(commits), fenced(stat.decode(errors="replace"))])
        )
        or "Nothing.",
        "Taken from your working tree": _list(
            work.taken_from_working_tree(repository_of(view).origin)
        ),
        "The agents' own account": fenced(shown["result"]),
        "Milestones": _list(wording.milestones(view)),
        "Work that remains": _list(shown["remaining_work"]),
        "Criteria": "\n\n".join(map(_criterion, shown["criteria"])),
        "Findings": "\n\n".join(map(_finding, shown["findings"])),
        **{title: _list(lines) for title, lines in wording.caveats(shown).items()},
        "Cost": f"{spending(run.budget.tally)}, in {duration(shown['seconds'])}.",
    }
    reason = _plain(f"{shown['reason']} {wording.proved_and_left(shown)}")
    head = f"# {_plain(run.title)}\n\nRun `{run.id}`: **{run.state}**. {reason}"
    body = [f"## {title}\n\n{text}" for title, text in sections.items() if text]
    return "\n\n".join([head.strip(), *body]) + "\n"


def _criterion(shown: Json) -> str:
    kept = ", ".join(f"{each['name']} (`{each['id']}`)" for each in shown["attachments"])
    parts = [
        "### " + _plain(f"{shown['id']}: {shown['result']}{wording.qualifiers(shown)}"),
        _plain(shown["text"]),
        fenced(abridge(shown["evidence"], EVIDENCE_CHARACTERS)),
        _plain(f"Attachments: {kept}") if kept else "",
    ]
    return "\n\n".join(filter(None, parts))


def _finding(shown: Json) -> str:
    evidence = fenced(abridge(shown["evidence"], EVIDENCE_CHARACTERS))
    return f"{_plain(wording.finding(shown))}\n\n{evidence}".strip()


def _list(items: Iterable[str]) -> str:
    return "\n".join(f"- {_plain(item)}" for item in items)


def _plain(text: str) -> str:
    """Escape Markdown, so that no link, image or tag in a model's text takes effect."""
    return re.sub(r"([\\\[\]<>#|])", r"\\\1", " ".join(text.split()))


def fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`+", text))])
    return f"{fence}\n{text.rstrip()}\n{fence}" if text.strip() else ""
