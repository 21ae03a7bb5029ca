"""A finished run's reports: Markdown, and one HTML file that needs nothing else."""

from base64 import b64encode
from collections.abc import Iterable
from html import escape
from pathlib import Path
from string import Template

from events.state.view import RunView
from events.store.durable import write_durably
from events.text import abridge
from ops.reports import markdown, wording
from ops.reports.analysis.figures import analyze
from ops.reports.analysis.text import as_text
from ops.reports.numbers import duration, spending
from ops.runs import status, work
from ops.runs.outcome import Json

DIFF_CHARACTERS = 500_000


async def write(view: RunView) -> None:
    text = await markdown.markdown(view)
    write_durably(view.files.root / "report.md", text.encode(errors="replace"))
    write_durably(view.files.html_report, (await page(view)).encode(errors="replace"))


async def page(view: RunView) -> str:
    shown, run = status.status(view), view.run
    patch = await work.diff(view) if view.files.repository.exists() else b""
    sections = {
        "The agents' own account": _block(shown["result"]),
        "Milestones": _list(wording.milestones(view)),
        "Work that remains": _list(shown["remaining_work"]),
        "Criteria": "".join(_criterion(view, each) for each in shown["criteria"]),
        "Findings": "".join(
            f"<p>{escape(wording.finding(each))}</p>{_block(each['evidence'])}"
            for each in shown["findings"]
        ),
        **{title: _list(lines) for title, lines in wording.caveats(shown).items()},
        "What changed": _diff(abridge(patch.decode(errors="replace"), DIFF_CHARACTERS)),
        "Figures": _block(as_text(await analyze(view))),
    }
    return Template(Path(__file__).with_name("report.html").read_text()).substitute(
        title=escape(run.title),
        run=escape(run.id),
        state=run.state,
        reason=escape(f"{shown['reason']} {wording.proved_and_left(shown)}".strip()),
        cost=f"{spending(run.budget.tally)}, in {duration(shown['seconds'])}",
        sections="\n".join(f"<h2>{title}</h2>{body}" for title, body in sections.items() if body),
    )


def _criterion(view: RunView, shown: Json) -> str:
    title = escape(f"{shown['id']}: {shown['result']}{wording.qualifiers(shown)}")
    parts = [f'<h3 class="{shown["result"]}">{title}</h3><p>{escape(shown["text"])}</p>']
    parts.append(_block(shown["evidence"]))
    for each in shown["attachments"]:
        name, content = escape(each["name"]), view.blobs.get(each["id"])
        if each["media_type"] != "text/plain":
            data = f"{each['media_type']};base64,{b64encode(content).decode()}"
            parts.append(f'<img alt="{name}" src="data:{data}">')
        elif text := _block(abridge(content.decode(errors="replace"), DIFF_CHARACTERS)):
            parts.append(f"<details><summary>{name}</summary>{text}</details>")
    return "".join(parts)


def _block(text: str) -> str:
    return f"<pre>{escape(text)}</pre>" if text.strip() else ""


def _list(items: Iterable[str]) -> str:
    rows = "".join(f"<li>{escape(item)}</li>" for item in items)
    return rows and f"<ul>{rows}</ul>"


def _diff(patch: str) -> str:
    tags = {"+": "ins", "-": "del"}
    lines = [
        f"<{tag}>{escape(line)}</{tag}>" if (tag := tags.get(line[:1])) else escape(line)
        for line in patch.splitlines()
    ]
    return "<pre>{}</pre>".format("\n".join(lines)) if lines else ""
