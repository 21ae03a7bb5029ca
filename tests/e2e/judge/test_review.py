"""The judge reads work whose checks pass. What it says counts only if code can confirm it."""

import os

from ops.reports import html, markdown
from ops.reports.contents import report_of
from ops.runs import status
from ops.testing import call
from tests.support.scripts import bash, dispatch, in_turn, play, report, verdict, write

CHECK = "python3 -c 'from calc import add; assert add(2, 2) == 4'"
COUNTER_EXAMPLE = "python3 -c 'from calc import add; assert add(1, 2) == 3'"
SPECIAL_CASE = write("calc.py", "def add(a, b):\n    return 4 if (a, b) == (2, 2) else a - b\n")
FIX = write("calc.py", "def add(a, b):\n    return a + b\n")


def finds(*findings):
    return call("verdict", findings=findings)


async def judged(world, script, **options):
    world.files({"calc.py": "def add(a, b):\n    return a - b\n"})
    view = await world.run(script, CHECK, task="Make add add", **options)
    return status.status(view), view


async def test_an_objection_goes_to_the_lead_and_the_next_review_sees_it_tried_again(world):
    script = play(
        lead=[
            dispatch("idler"),
            report(),
            dispatch("cheat"),
            report(),
            dispatch("fix"),
            report("Mended it."),
        ],
        idler=[write("notes"), report()],
        cheat=[SPECIAL_CASE, report()],
        fix=[FIX, report()],
        judge=in_turn(finds({"text": "Only 2 + 2 works", "check": COUNTER_EXAMPLE}), finds()),
    )

    shown, _ = await judged(world, script)

    first, second = (request.opening for request in world.requests("judge"))
    assert "+    return 4 if" in first and ":\nc1 (fail)" in first.partition("<earlier-rounds>")[2]
    assert all(each in world.requests("lead")[4].latest for each in ("Only 2 + 2", COUNTER_EXAMPLE))
    assert f"Now: `{COUNTER_EXAMPLE}` exited 0" in second and "Mended it." in second
    assert (shown["state"], shown["criteria"][0]["by"], shown["findings"]) == (
        "achieved",
        "check",
        [],
    )


async def test_an_objection_that_the_lead_disputes_can_be_withdrawn(world):
    script = play(
        subagent=[FIX, report(), report("Nobody asked for a README.")],
        judge=in_turn(finds({"text": "It lacks docs", "check": "grep add README.md"}), finds()),
    )

    shown, _ = await judged(world, script, solo=True)

    assert "Nobody asked for a README." in world.requests("judge")[1].opening
    (remark,) = shown["findings"]
    assert shown["state"] == "achieved" and "Withdrawn, though" in remark["text"]


async def test_only_findings_with_grounds_block(world):
    findings = {
        "a failing check": {"check": COUNTER_EXAMPLE},
        "a quote": {"path": "./calc.py", "quote": "4 if (a, b) ==  (2, 2)"},
        "taste": {},
        "a passing check": {"check": CHECK},
        "a check without its tool": {"check": "no-such-tool"},
        "a check that needs the judge's own file": {"check": "test ! -f scratch"},
        "an invented quote": {"path": "calc.py", "quote": "return 5"},
        "a quote from an untouched file": {"path": "README.md", "quote": "A project."},
    }
    judge = [bash("touch scratch"), finds(*({"text": t} | more for t, more in findings.items()))]

    script = play(subagent=[SPECIAL_CASE, report()], judge=judge)
    shown, view = await judged(world, script, solo=True, flags={"rounds": 1})

    assert [each["text"] for each in shown["findings"]] == list(findings)
    assert [each["blocking"] for each in shown["findings"]] == [True, True] + [False] * 6
    assert (shown["state"], shown["reason"]) == (
        "not_achieved",
        "the judge objected after 1 round.",
    )
    assert "objection: a quote" in await markdown.markdown(view)


async def test_without_the_review_no_judge_is_asked(world):
    script = play(subagent=[SPECIAL_CASE, report()])

    shown, _ = await judged(world, script, solo=True, flags={"review": "false"})

    assert shown["state"] == "achieved" and "no review" in shown["reason"]
    assert not world.requests("judge")


async def test_a_large_diff_comes_as_a_guide_and_can_be_read(world):
    def read_it(request):
        path = request.opening.split('path="')[1].split('"')[0]
        return call("read", path=path, find="a + b")

    script = play(subagent=[[FIX, bash("seq 50000 > big")], report()], judge=[read_it, finds()])
    shown, _ = await judged(world, script, solo=True)

    first, second = world.requests("judge")
    assert len(first.opening) < 5000 and "50000 +" in first.opening
    assert "return a + b" in second.latest and shown["state"] == "achieved"


async def test_all_complaints_come_at_once_and_the_diff_is_a_source(world):
    judge = [
        verdict("pass", "It serves `GET /api/poll` and `GET /api/vote`"),
        verdict("pass", "The diff has `return a + b`"),
    ]
    view = await world.run(play(subagent=[FIX, report()], judge=judge), solo=True)

    complaints = world.requests("judge")[1].latest
    assert all(each in complaints for each in ("/api/poll", "/api/vote", "cites no command"))
    assert status.status(view)["criteria"][0]["by"] == "judge" and view.run.state == "achieved"


async def test_the_judge_drives_a_browser_and_keeps_a_screenshot_and_all_output(world):
    browser = "chromium --headless --disable-gpu --disable-background-networking --no-first-run"
    browser += " --no-sandbox" * (os.geteuid() == 0)
    shoot = (
        f'{browser} --user-data-dir=$TMPDIR/p --screenshot=$TMPDIR/page.png "file://$PWD/a.html"'
    )

    def rules(*files):
        ruling = {"id": "c2", "result": "pass", "evidence": "`cat a.html`", "files": files}
        return call("verdict", criteria=[ruling])

    script = play(
        subagent=[write("a.html", "<h1>Hello</h1>"), report()],
        judge=[
            [bash("cat a.html"), bash(shoot)],
            rules("gone.png", "."),
            rules("$TMPDIR/page.png", "a.html"),
        ],
    )
    view = await world.run(script, "seq 1000000", solo=True)

    assert "gone.png" in world.requests("judge")[2].latest
    (output,), (shot, page) = (each["attachments"] for each in status.status(view)["criteria"])
    assert view.blobs.get(output["id"]).split() == [b"%d" % n for n in range(1, 1000001)]
    assert (shot["name"], shot["media_type"], page["media_type"]) == (
        "page.png",
        "image/png",
        "text/plain",
    )
    written = await html.as_html(view, await report_of(view))
    assert '<img alt="page.png" src="data:image/png' in written and "<h1>Hello" not in written


async def test_a_quote_counts_with_the_diffs_own_path_in_a_subdirectory(world):
    world.files({"pkg/calc.py": ""})
    objection = {"text": "A special case", "path": "pkg/calc.py", "quote": "4 if"}
    world.project = world.project / "pkg"
    script = play(subagent=[SPECIAL_CASE, report()], judge=[finds(objection)])

    view = await world.run(script, CHECK, solo=True, flags={"rounds": 1})

    assert status.reason(view) == "the judge objected after 1 round."


async def test_the_judge_can_wait_for_a_command_in_the_background(world):
    held = bash("mkfifo $TMPDIR/gate; cat $TMPDIR/gate", background=True)
    opens = bash("until [ -p $TMPDIR/gate ]; do :; done; echo opened > $TMPDIR/gate")
    script = play(subagent=[FIX, report()], judge=[held, [opens, call("wait")], finds()])

    shown, _ = await judged(world, script, solo=True)

    waited = world.requests("judge")[2].results[1]
    assert shown["state"] == "achieved" and "opened" in waited.text and not waited.is_error
