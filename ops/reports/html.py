"""A finished run's reports: Markdown, and one HTML file that needs nothing else.

The page shows what the Markdown does. All that the Markdown leaves out is on it too, folded.
"""

import re
from base64 import b64encode
from html import escape
from pathlib import Path
from string import Template

from events.state.view import RunView
from events.store.durable import write_durably
from events.text import abridge
from ops.reports import markdown
from ops.reports.analysis.figures import analyze
from ops.reports.analysis.text import as_text
from ops.reports.contents import report_of
from ops.reports.layout import ReportItem, ReportSection, RunReport
from ops.runs import work
from ops.runs.outcome import Json

DIFF_CHARACTERS = 500_000
LINE_CHARACTERS = 240


async def write(view: RunView) -> None:
    report, files = await report_of(view), view.files
    files.root.mkdir(parents=True, exist_ok=True)
    for path, content in (
        (files.markdown_report, markdown.as_markdown(report)),
        (files.html_report, await as_html(view, report)),
    ):
        write_durably(path, content.encode(errors="replace"))
        files.upload(path)


async def as_html(view: RunView, report: RunReport) -> str:
    is_freed = await work.is_freed(view)
    stat = b"" if is_freed else await work.diff(view, stat=True)
    patch = b"" if is_freed else await work.diff(view)
    counts = markdown.shown_counts(report)
    sections = [_section(view, *each) for each in zip(report.sections, counts, strict=True)]
    appendix = [
        _folded("Every changed file", _block(stat.decode(errors="replace"))),
        _folded("The diff", _diff(abridge(patch.decode(errors="replace"), DIFF_CHARACTERS))),
        _folded("Figures", _block(as_text(await analyze(view)))),
    ]
    return Template(Path(__file__).with_name("report.html").read_text()).substitute(
        title=escape(report.title),
        run=escape(report.run),
        state=report.state,
        reason=escape(report.reason),
        figures=escape(report.figures),
        sections="\n".join(sections),
        appendix="\n".join(appendix),
    )


def _section(view: RunView, section: ReportSection, shown: int) -> str:
    rows = [f'<li class="{each.result}">{_item(view, each)}</li>' for each in section.items]
    rest = f"<ul>{''.join(rows[shown:])}</ul>" if rows[shown:] else ""
    more = _folded(section.left_out(shown), rest)
    return f"<h2>{escape(section.title)}</h2><ul>{''.join(rows[:shown])}</ul>{more}"


def _item(view: RunView, item: ReportItem) -> str:
    is_long = len(item.text) > LINE_CHARACTERS
    line = f"{item.text[:LINE_CHARACTERS]}…" if is_long else item.text
    parts = [
        f"<p>{escape(item.text)}</p>" if is_long else "",
        _block(item.evidence),
        *(_attachment(view, each) for each in item.attachments),
    ]
    note = f"<small>{_inline(item.note)}</small>" if item.note else ""
    return (_folded(line, "".join(parts)) or f"<div>{_inline(line)}</div>") + note


def _attachment(view: RunView, shown: Json) -> str:
    content = view.blobs.get(shown["id"])
    if shown["media_type"] != "text/plain":
        data = f"{shown['media_type']};base64,{b64encode(content).decode()}"
        return f'<img alt="{escape(shown["name"])}" src="data:{data}">'
    text = abridge(content.decode(errors="replace"), DIFF_CHARACTERS)
    return _folded(f"{shown['name']} ({shown['id']})", _block(text))


def _folded(summary: str, body: str) -> str:
    return f"<details><summary>{_inline(summary)}</summary>{body}</details>" if body else ""


def _inline(text: str) -> str:
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text))


def _block(text: str) -> str:
    return f"<pre>{escape(text)}</pre>" if text.strip() else ""


def _diff(patch: str) -> str:
    tags = {"+": "ins", "-": "del"}
    lines = [
        f"<{tag}>{escape(line)}</{tag}>" if (tag := tags.get(line[:1])) else escape(line)
        for line in patch.splitlines()
    ]
    return "<pre>{}</pre>".format("\n".join(lines)) if lines else ""
