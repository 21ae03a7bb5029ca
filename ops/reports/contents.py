"""What a run's report says, in the order in which its reader needs it."""

import asyncio
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from events.money import Tally
from events.state.branch import SYNC
from events.state.view import RunView
from events.text import one_line
from ops.reports import changes, wording
from ops.reports.changes import ChangeTotal
from ops.reports.layout import ReportItem, ReportSection, RunReport
from ops.reports.numbers import counted, dollars, duration, spending
from ops.runs import lag, status, terms, work
from ops.runs.outcome import Json
from ops.runs.standing import STANDINGS
from subagent_worker.workspace.host import repository_of

CHANGE_ROWS = 8
_WORDS = {"open": "not yet judged", "holding": "holding so far", "judged": "judged to hold"}
_KINDS = {"task": "The task", "follow_up": "Follow-up", "sync": "Sync"}


async def report_of(view: RunView, stalled: str | None = None) -> RunReport:
    shown, run = status.status(view), view.run
    everything = f"perennial status {run.id} --json"

    def section(title: str, most: int, items: Iterable[ReportItem | str]) -> ReportSection:
        listed = [ReportItem(each) if isinstance(each, str) else each for each in items]
        return ReportSection(title, listed, most, everything)

    criteria = sorted(shown["criteria"], key=lambda each: STANDINGS.index(each["standing"]))
    findings = sorted(shown["findings"], key=lambda each: not each["blocking"])
    tests = sorted(shown["changed_tests"], key=lambda each: each["standing"] != "doubted")
    files = await changes.by_file(view)
    behind = None if files is None else await asyncio.to_thread(lag.behind, view)
    alerts = filter(None, [stalled, behind and behind.sentence(run.id)])
    sections = [
        section("Needs you", 20, [*alerts, *_needs(view, shown, files is None)]),
        section("Not proved", 20, (_criterion(c) for c in criteria if c["standing"] != "proved")),
        section(
            "Findings", 8, (ReportItem(wording.finding(f), "", f["evidence"]) for f in findings)
        ),
        section("Open risks", 10, _lines(reversed(shown["risks"]))),
        section("Changed tests", 6, map(wording.changed_test, tests)),
        section("Work that remains", 6, shown["remaining_work"]),
        section("Proved", 10, (_criterion(c) for c in criteria if c["standing"] == "proved")),
        _parts(view, shown, everything),
        _changes(files, run.id),
        section("Pieces, newest first", 5, _pieces(shown)),
        section("The agents' last account", 5, _lines([shown["result"]])),
        section("Assumptions and notices", 8, _background(view, shown)),
        section("For whoever takes over", 14, shown["handover"] or ["The agents left no note."]),
    ]
    held = Counter(each["standing"] for each in criteria)
    tally = ", ".join(f"{number} {_WORDS.get(each, each)}" for each, number in held.items())
    figures = f"Cost: {spending(run.budget.tally)}, in {duration(shown['seconds'])}."
    return RunReport(
        run.title,
        run.id,
        "stalled" if stalled else run.state,
        "" if shown["question"] and not run.paused else shown["reason"],
        f"Criteria: {tally}. {figures}" if tally else figures,
        [each for each in sections if each.items],
    )


def _needs(view: RunView, shown: Json, is_freed: bool) -> Iterator[ReportItem]:
    run = view.run

    def do(what: str, command: str, *arguments: str) -> ReportItem:
        return ReportItem(what, f"`{' '.join(['perennial', command, run.id, *arguments])}`")

    for each in shown["questions"]:
        options = f" ({' / '.join(each['options'])})" if each["options"] else ""
        asker = each["agent_name"] or "The run"
        yield do(f"{asker} asks: {_both_ends(each['text'])}{options}", "answer", "TEXT")
    if run.paused:
        yield do("It is paused. Go on once the cause is gone.", "resume", *terms.to_raise(run))
    if run.active and run.queued and run.queued.needs_person:
        yield ReportItem(run.queued.reason)
    if run.state in ("not_achieved", "failed") and not is_freed:
        yield do("It stopped short of its goal. Say how to go on.", "resume", "TEXT")
    if (run.ended or run.paused) and not (view.is_delivered or is_freed):
        if shown["last_good"] not in (None, run.branch.head) and not run.succeeded:
            yield do("The work up to its last good commit can be taken.", "apply", "--last-good")
        elif run.succeeded:
            yield do("Take the work, unless you have merged its branch.", "apply")
        if run.ended and run.ended.publishing_error and not run.is_published:
            yield do(f"The branch was not published: {run.ended.publishing_error}", "sync")
    if shown["pull_request"]:
        yield ReportItem(f"Review the pull request: {shown['pull_request']}")


def _criterion(shown: Json) -> ReportItem:
    result, failure = wording.result_now(shown), shown["failure"]
    evidence, attachments = shown["evidence"], shown["attachments"]
    if failure or result != shown["result"]:  # The verdict's evidence is out of date.
        evidence, attachments = failure["evidence"] if failure else "", []
    is_prose = shown["by"] != "check" and not failure
    return ReportItem(
        f"{shown['id']}: {result}{wording.qualifiers(shown)}: {shown['text']}",
        wording.cause(evidence, is_prose) if evidence and (is_prose or result != "pass") else "",
        evidence,
        attachments,
        result,
    )


def _both_ends(text: str) -> str:
    """A long question often ends with what is asked."""
    words = " ".join(text.split())
    return words if len(words) <= 120 else f"{words[:40]} … {words[-77:]}"


def _parts(view: RunView, shown: Json, command: str) -> ReportSection:
    """Each part with its cost, then the milestones after the current one."""
    tallies = [part.tally for part in view.run.parts]
    items = [_part(each, tally) for each, tally in zip(shown["parts"], tallies, strict=True)]
    items += [ReportItem(f"Milestone “{title}”: pending") for title in view.roadmap.remaining[1:]]

    def sum_up(start: int) -> str:
        kinds = Counter(
            "milestone" if each["milestone"] else each["kind"].replace("_", "-")
            for each in shown["parts"][start:]
        )
        named = [counted(number, kind) for kind, number in kinds.items()]
        return ", ".join([*named, dollars(Tally.of(tallies[start:]))]) if named else ""

    return ReportSection("The whole run", items, 30, command, sum_up)


def _part(shown: Json, tally: Tally) -> ReportItem:
    name = _KINDS[shown["kind"]]
    if shown["kind"] == "follow_up":
        name += f" “{one_line(shown['request'], 50)}”"
    if shown["milestone"]:
        before = "Milestone" if shown["kind"] == "task" else f"{name}, milestone"
        name = f"{before} “{one_line(shown['milestone'], 50)}”"
    failed = shown["failed_rounds"]
    facts = [shown["state"], dollars(tally), counted(len(shown["pieces"]), "piece")]
    facts += [counted(len(failed), "failed round")] if failed else []
    story = " ".join([*shown["account"].split(), *failed])
    return ReportItem(f"{name}: {', '.join(facts)}", evidence=story)


def _pieces(shown: Json) -> Iterator[str]:
    for part in reversed(shown["parts"]):
        for each in reversed(part["pieces"]):
            who, title = each["agent_name"], each["title"]
            said = who if title in who else title if who == SYNC else f"{title}, by {who}"
            yield f"`{each['commit'][:8]}` {said}"


def _changes(files: Sequence[ChangeTotal] | None, run: str) -> ReportSection:
    command = f"perennial diff {run} --stat"
    if not files:
        why = "Nothing." if files is not None else "`perennial gc` has freed the run's files."
        return ReportSection("What changed", [ReportItem(why)], 1, command)
    rows = changes.summed_up(files, CHANGE_ROWS)
    return ReportSection(
        f"What changed: {changes.total('', files).amounts}",
        [ReportItem(f"{_path(r.path)}: {r.amounts if r.files > 1 else r.lines}") for r in rows],
        CHANGE_ROWS,
        command,
        lambda start: changes.total("", rows[start:]).amounts,
    )


def _path(path: str) -> str:
    """The end of a long one, so that the figures after it are not cut off."""
    return "At the top" if path == "*" else path if len(path) <= 70 else f"…{path[-69:]}"


def _background(view: RunView, shown: Json) -> Iterator[str]:
    yield from shown["notices"]
    yield from (f"Assumed: {each}" for each in reversed(shown["assumptions"]))
    yield from work.taken_from_working_tree(repository_of(view).origin)
    yield from (f"Boundary: {each}" for each in shown["boundaries"])
    yield from ("Settled by {by}: {text}".format(**each) for each in shown["settled_risks"])


def _lines(texts: Iterable[str]) -> Iterator[str]:
    for text in texts:
        yield from (line.strip().removeprefix("- ") for line in text.splitlines() if line.strip())
