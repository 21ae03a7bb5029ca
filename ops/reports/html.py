"""A finished run's reports: Markdown, and one HTML file that needs nothing else."""

from collections.abc import Iterable
from html import escape
from pathlib import Path
from string import Template

from events.state.view import RunView
from events.store.blobs import write_durably
from events.text import abridge
from ops.reports import markdown
from ops.reports.analysis.figures import analyze
from ops.reports.analysis.text import as_text
from ops.reports.numbers import duration, spending
from ops.runs import status, work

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
        "Criteria": "".join(
            f'<h3 class="{each["result"]}">{escape(each["id"])}: {each["result"]}</h3>'
            f"<p>{escape(each['text'])}</p>{_block(each['evidence'])}"
            for each in shown["criteria"]
        ),
        "Open risks": _list(shown["risks"]),
        "Assumptions": _list(shown["assumptions"]),
        "What changed": _diff(abridge(patch.decode(errors="replace"), DIFF_CHARACTERS)),
        "Figures": _block(as_text(await analyze(view))),
    }
    return Template(Path(__file__).with_name("report.html").read_text()).substitute(
        title=escape(run.title),
        run=escape(run.id),
        state=run.state,
        reason=escape(shown["reason"]),
        cost=f"{spending(run.budget.tally)}, in {duration(shown['seconds'])}",
        sections="\n".join(f"<h2>{title}</h2>{body}" for title, body in sections.items() if body),
    )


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
