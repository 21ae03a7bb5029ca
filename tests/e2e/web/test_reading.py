"""Reading a run in a real browser: its outcome, its changes and its transcripts."""

import re

from PIL import Image
from playwright.async_api import expect

from ops.testing import call, thinking
from tests.e2e.web.support import button, fits_a_phone, state, tab
from tests.support.scripts import bash, dispatch, in_turn, play, report, write

MARKUP = "<img src=x><b id=made>bold</b>"
LONG_FAILURE = r"seq 30000 | sed 's/^15000$/\x1b[31mFAILED\x1b[0m here/'; test -f README.md"


def with_a_picture(world):
    Image.new("RGB", (40, 30), "blue").save(world.project / "shot.png")
    world.files({})


async def width_of(image):
    await image.scroll_into_view_if_needed()
    return await image.evaluate("(image) => image.decode().then(() => image.naturalWidth)")


async def test_a_run_opens_on_what_is_proved_and_what_is_not(world, site, page):
    with_a_picture(world)
    criteria = [
        {"text": "It is blue", "milestone": f"Looks {MARKUP}"},
        {"text": "It is made", "check": "test -f made", "milestone": f"Looks {MARKUP}"},
        {"text": "It still works", "check": LONG_FAILURE, "milestone": "Works"},
    ]
    seen = {"id": "c1", "result": "pass", "evidence": "I read `shot.png`."}
    remark = {"text": f"Dark {MARKUP}"}
    script = play(
        clarifier=[
            call("submit_brief", goal=MARKUP, acceptance=[], boundaries=[], assumptions=["Blue"])
        ],
        planner=[call("submit_goal", criteria=criteria)],
        lead=[
            dispatch("maker"),
            report(risks="Not tried on Windows"),
            [call("todo", items=["Mend it"]), dispatch("breaker")],
            call("ask", question="Go on?"),
        ],
        maker=[[write("made"), report()]],
        breaker=[[bash("rm README.md"), report()]],
        judge=[
            call("read", path="shot.png"),
            call("verdict", criteria=[seen | {"files": ["shot.png"]}], findings=[remark]),
        ],
    )
    view = await world.start(script, task=MARKUP, clarify=True)
    await page.emulate_media(color_scheme="dark")
    await page.goto(site.address_of(view))
    await expect(page.locator(".question")).to_contain_text("It still works")
    await page.get_by_label("Your answer").fill("Yes, go ahead")
    await page.get_by_label("Your answer").press("Enter")

    rows = page.locator(".criterion")
    await expect(rows.locator(".badge")).to_have_text(["broken", "judged", "proved"])
    await expect(rows.nth(1)).to_contain_text("by the judge")
    await expect(rows.nth(2)).to_contain_text("by its check")
    await expect(page.locator(".totals")).to_contain_text("Proved1 of 3")
    for text in (f"Looks {MARKUP}", "Mend it", "Not tried on Windows", "Broken by sub-2 (breaker)"):
        await expect(page.get_by_text(text).first).to_be_visible()
    await expect(page.get_by_role("img", name="2 of 3 criteria hold after $")).to_be_visible()
    await expect(page.locator(".chart .drop")).to_have_count(1)

    await rows.nth(1).locator("summary").press("Enter")
    assert await width_of(page.get_by_role("img", name="shot.png")) == 40
    await expect(rows.first).not_to_contain_text("FAILED here")
    await rows.first.get_by_text("whole output of the failure").click()
    await rows.first.get_by_role("searchbox").fill("failed here")
    await rows.first.get_by_role("searchbox").press("Enter")
    await expect(rows.first.locator(".match")).to_have_text("line 15000FAILED here")
    await expect(rows.first.locator(".pages .colour-1")).to_have_text("FAILED")
    await expect(page.locator("#made")).to_have_count(0)
    background = await page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert max(map(int, re.findall(r"\d+", background))) < 40
    assert await fits_a_phone(page)


async def test_the_work_is_reviewed_and_a_comment_follows_it_up(world, site, page):
    lines = "".join(f"line {n}\n" for n in range(20))
    world.files({"old.txt": lines, "gone.txt": "Gone.\n", "tool.sh": "true\n"})
    script = play(
        lead=[[dispatch("mover"), dispatch("remover"), dispatch("grower")], report()],
        mover=[[bash(f"mv old.txt new.txt; echo '{MARKUP}' >> new.txt"), report("Moved it.")]],
        remover=[[bash("rm gone.txt; chmod +x tool.sh"), report(risks="It may be missed")]],
        grower=[[bash("seq 400000 > big.txt"), report()]],
    )
    view = await world.run(script, "test -f big.txt", flags={"review": "false"})
    await page.goto(site.address_of(view))

    await tab(page, "Changes").press("Enter")
    await expect(page.locator(".files h2")).to_have_text("4 files+400,001 \N{MINUS SIGN}1")
    await expect(page.locator(".file > summary")).to_have_text(
        [
            re.compile(r"big.txtadded\+400,000 .0by sub-3 \(grower\)"),
            re.compile(r"gone.txtdeleted\+0 .1by sub-2 \(remover\)"),
            re.compile(r"old.txt → new.txtrenamed\+1 .0by sub-1 \(mover\)"),
            re.compile(r"tool.shregular → executable\+0 .0by sub-2 \(remover\)"),
        ]
    )
    await page.get_by_role("navigation", name="Files").get_by_text("big.txt").click()
    await button(page, "Show more lines").click()
    last = page.locator(".file").first.locator("tr").last
    await expect(last).to_have_text(re.compile(r"^\s*1999\s+\+\s+1999\s*$"))

    await page.get_by_label("Filter files").fill("OLD")
    await page.reload()
    await expect(page.locator(".file > summary code")).to_have_text(["old.txt → new.txt"])
    await page.get_by_role("link", name="sub-1 (mover)").click()
    await page.reload()
    await expect(page.locator(".account")).to_contain_text("The account of sub-1 (mover)Moved it.")
    await expect(page.locator(".d2h-ins .d2h-code-line-ctn")).to_have_text(MARKUP)
    assert await fits_a_phone(page)

    await button(page, "Comment on line 20").focus()
    for keys in ("Enter", "A", "Tab", "Tab", "Enter", "ArrowDown", "Enter", "B"):
        await page.keyboard.press(keys)
    await page.reload()
    await expect(page.get_by_text("2 comments not sent yet")).to_be_visible()
    await button(page, "Comment on line 21").click()
    await page.keyboard.press("Enter")
    await expect(page.get_by_text("1 comment not sent yet")).to_be_visible()
    await world.until(view, lambda run: run.follow_ups)
    piece = next(each.commit for each in view.run.branch.merges if each.agent == "sub-1")
    assert view.run.follow_up.head == f"B\n(About line 21 of new.txt in commit {piece[:12]}.)"


async def test_transcripts_are_named_searched_and_kept_in_the_address(world, site, page):
    with_a_picture(world)
    notes = [call("note", text=f"Fact {n}") for n in range(31)]
    looking = [thinking("It may be blue."), call("read", path="shot.png"), bash(LONG_FAILURE)]
    script = play(
        lead=[
            dispatch("looker"),
            [MARKUP, *notes],
            *(call("note", text=f"More {n}") for n in range(20)),
            [call("dispatch", agent="sub-1", title="Ask", brief="Again."), dispatch("last")],
        ],
        looker=in_turn(
            looking,
            [bash(r"printf '\033[32mgreen\033[0m'"), call("handoff", summary="Half-way.")],
            report(),
            bash("sleep 600"),
        ),
    )
    view = await world.start(script, "false", flags={"parallel": 1})
    await page.goto(site.address_of(view))
    await tab(page, "Agents").click()
    lanes, log = page.get_by_role("option"), page.get_by_role("log")

    await expect(lanes.locator(".name")).to_contain_text(["lead", "sub-1 (Ask)", "sub-3 (last)"])
    await expect(lanes.last).to_contain_text("queued")
    await page.reload()
    await button(page, "Show earlier").click()
    await expect(log.locator(".said")).to_contain_text(MARKUP)
    await expect(log.locator(".gist", has_text="Fact")).to_have_count(31)

    await page.get_by_role("listbox").press("ArrowDown")
    await expect(page.get_by_role("heading", name="sub-1 (Ask)")).to_be_visible()
    await expect(page.get_by_label("Message to sub-1 (Ask)")).to_be_visible()
    await expect(log.locator(".thinking")).to_contain_text("It may be blue.")
    await expect(page.locator(".lane .handoff, path.handoff")).to_have_count(2)
    assert await width_of(log.get_by_role("img")) == 40
    await log.locator("summary", has_text="printf").first.press("Enter")
    await expect(log.locator(".colour-2")).to_have_text("green")

    await lanes.first.click()
    await page.get_by_label("Search transcripts").fill("failed here")
    await page.get_by_label("Search transcripts").press("Enter")
    await page.get_by_role("link", name="sub-1 (Ask) · result").click()
    await page.reload()
    await expect(log.locator(".found .match")).to_have_text("line 15000FAILED here")
    assert await fits_a_phone(page)

    await site.stop()
    await lanes.first.click()
    await expect(log).to_have_text(re.compile("^The server does not answer"))
    site.start()
    await expect(log).to_contain_text("More")
    await expect(state(page)).to_have_text("running")
