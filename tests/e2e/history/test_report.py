"""The report of a large run can be read, and accounts for all of it."""

import re
from html import escape

import pytest
from msgspec import structs

from events import vocabulary as v
from events.money import Cost, TokenUsage
from events.text import Text
from ops.forge.description import criteria_table
from ops.reports import html
from ops.reports.markdown import markdown
from ops.runs import outcome, status, steering
from ops.runs.syncing import sync
from ops.testing import call
from tests.support.scripts import bash, dispatch, play, report, write

GENERATE = """\
printf '# Writes gen/ from the schema\\n' > $PERENNIAL_WORKBENCH/generate.sh
for n in $(seq 318); do mkdir -p gen/$((n % 3)); echo $n > gen/$((n % 3))/$n.txt; done
mv old.txt new.txt; printf '\\0' > image.bin"""
GOAL = [
    {"text": "It is generated", "check": "test -d gen", "milestone": "Generator"},
    {"text": "It is printed", "check": "cat printed", "milestone": "Printer"},
]


def sections(written):
    return dict(each.split("\n", 1) for each in written.split("\n## ")[1:])


async def test_a_large_run_fits_and_every_part_of_it_is_accounted_for(world):
    world.files({"old.txt": "It keeps its content.\n"})
    risks = [f"Risk number {n}" for n in range(120)]
    script = play(
        clarifier=[call("submit_brief", goal="Both", acceptance=[], boundaries=[], assumptions=[])],
        planner=[call("submit_goal", criteria=GOAL)],
        lead=[
            dispatch("generate"),
            report("The generator works.", handover="- gen/ comes from the schema.\n- No YAML."),
            report("Too early."),
            [call("note", text="Tabs, not spaces."), dispatch("print")],
            report("The printer works.", handover=["No YAML."]),
        ],
        generate=[bash(GENERATE), report(risks=risks, handover=["A regex was too slow."])],
        print=[[write("printed"), report()]],
    )
    view = await world.run(script, clarify=True, unattended=True)
    world.files({"theirs": "Later, on main.\n"})
    await sync(world.session, view)
    await world.settle(view)
    for process in world.processes:
        await process.kill()
    bill = v.Billed("lead", "model", 1.0, TokenUsage(10), Cost(input=0.25))
    for n in range(60):
        asked = v.RunReopened(), v.Said(Text(f"Follow-up number {n}"))
        await view.append(*asked, bill, v.RunEnded("cancelled", "", published=False))

    written, shown = await markdown(view), status.status(view)

    found = sections(written)
    assert len(written.splitlines()) <= 100
    first, *_, last = found
    assert (first, last) == ("Not proved", "For whoever takes over")
    assert "gen/0/: 106 files, +106 -0" in found["What changed: 321 files, +319 -0"]
    story = found["The whole run"]
    assert re.search(r"Milestone “Generator”: achieved, \$0.\d\d, 1 piece\n", story)
    assert re.search(r"Milestone “Printer”: achieved, \$0.\d\d, 1 piece, 1 failed round\n", story)
    assert "The generator works." in story and "Round 1 of 3: c2 failed." in story
    assert "Sync: achieved, $0.00, 1 piece" in story
    assert "Follow-up “Follow-up number 0”: cancelled, $0.25" in story
    left = 60 - story.count("Follow-up number")
    assert f"… and {left} more ({left} follow-ups, ${left / 4:.2f}): `perennial status" in story
    assert f"… and {120 - found['Open risks'].count('Risk number')} more" in found["Open risks"]

    costs = [each["usage"]["cost_usd"] for each in shown["parts"]]
    assert sum(costs) == pytest.approx(shown["usage"]["cost_usd"])
    accounts = [each["account"] for each in shown["parts"][:3]]
    assert accounts == ["The generator works.", "The printer works.", ""]
    (script_item,) = (each for each in shown["handover"] if "generate.sh" in each)
    assert [each for each in shown["handover"] if each != script_item] == [
        "No YAML.",
        "Noted by lead: Tabs, not spaces.",
        "gen/ comes from the schema.",
        "A regex was too slow.",
    ]
    assert "generate.sh: Writes gen/ from the schema" in found["For whoever takes over"]
    kept = outcome.attachment(view.run, re.search("[0-9a-f]{32}", script_item)[0])
    assert view.blobs.get(kept.content) == b"# Writes gen/ from the schema\n"

    await html.write(view)
    page = view.files.html_report.read_text()
    assert view.files.markdown_report.read_text() == written
    for whole in (*risks, "Follow-up number 59", "gen/2/317.txt"):
        assert escape(whole) in page

    cut_off = structs.replace(bill, partial=True)
    await view.append(*asked, cut_off, v.RunEnded("cancelled", "", published=False))
    story = sections(await markdown(view))["The whole run"]
    assert "follow-ups, at least $" in story and story.count("at least") == 1


async def test_a_run_that_stops_short_leads_with_what_it_needs_and_still_leaves_a_note(world):
    script = play(
        lead=[
            [call("note", text="The parser is next."), dispatch("maker"), dispatch("quitter")],
            report(),
            call("ask", question="Some background. " * 30 + "Which port?", options=["80", "8080"]),
        ],
        maker=[[write("made"), report()]],
        quitter=["I cannot do it."],
    )
    failing = "seq 500; echo 'No port is set'; false"
    view = await world.run(script, "test -f made", failing)

    written = await markdown(view)

    found, (_, failed) = sections(written), status.status(view)["criteria"]
    assert list(found)[:3] == ["Needs you", "Not proved", "Proved"]
    assert "Criteria: 1 failed, 1 proved." in written
    assert "Which port? (80 / 8080)" in found["Needs you"]
    assert f"perennial answer {view.run.id} TEXT" in found["Needs you"]
    assert "No port is set\n" in found["Not proved"] and "earlier lines]" in found["Not proved"]
    assert failed["attachments"][0]["id"] in found["Not proved"]
    note = found["For whoever takes over"]
    assert "Not finished: sub-2 (quitter)." in note and "The parser is next." in note


async def test_a_broken_criterion_a_stall_a_limit_and_a_cancel_are_told_as_they_are(world):
    script = play(
        lead=[dispatch("breaker"), call("ask", question="Go on?")],
        breaker=[[bash("rm README.md"), report()]],
    )
    view = await world.run(script, "cat README.md")
    await world.until(view, lambda run: run.checks.regressions)

    stalled = await markdown(view, "Nobody works on it.")
    await view.append(v.RunPaused("The budget is spent. Raise it with --budget."))
    paused = sections(await markdown(view))
    await steering.cancel(view)

    broken = status.status(view)["criteria"][0]
    output = outcome.attachment(view.run, broken["failure"]["output"])
    assert b"No such file" in view.blobs.get(output.content)
    assert "| ❌&nbsp;c1 |" in criteria_table([broken | {"result": "pass"}])
    assert "**stalled**" in stalled and "Nobody works on it." in sections(stalled)["Needs you"]
    assert "c1: fail (held before the work; broken by sub-1 (breaker))" in paused["Not proved"]
    assert "No such file" in paused["Not proved"]
    assert f"perennial resume {view.run.id} --budget MORE" in paused["Needs you"]
    assert "The run ended." not in await markdown(view)
