"""The page in a real browser, on real runs."""

from playwright.async_api import expect

from events import vocabulary as v
from ops.testing import Reply, call
from tests.support.scripts import bash, dispatch, in_turn, play, report, write

MARKUP = "<img src=x><b id=made>bold</b>"


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def state(page):
    return page.locator("header .badge")


async def test_a_finished_run_can_be_read_by_keyboard_and_on_a_phone(world, site, page):
    turns = [bash("seq 30000"), write("a.txt", MARKUP), call("handoff", summary="Half-way.")]
    script = play(
        lead=[dispatch("counting is yours"), [MARKUP, report(MARKUP)]],
        counting=in_turn(*turns, report("Counted.")),
    )
    view = await world.run(script, "cat a.txt", task=MARKUP)

    await page.goto(site.address_of())
    await page.get_by_role("link", name=view.run.id).press("Enter")
    await expect(state(page)).to_have_text("achieved")
    await expect(page.get_by_role("log")).to_contain_text(MARKUP)
    await page.locator(".criteria summary").press("Enter")
    await expect(page.locator(".criteria pre").last).to_contain_text(MARKUP)
    output = await page.get_by_role("link", name="output").get_attribute("href")
    assert await page.evaluate("(url) => fetch(url).then((got) => got.text())", output) == MARKUP
    assert "token" not in page.url

    await page.get_by_role("listbox").press("ArrowDown")
    await expect(page.get_by_role("option", selected=True)).to_contain_text("counting")
    await expect(page.locator(".lane .handoff, path.handoff")).to_have_count(2)
    await page.locator("summary", has_text="seq 30000").press("Enter")
    await page.get_by_role("button", name="Show all").press("Enter")
    pages = page.locator(".spill")
    for shown in (1, 2, 3):
        await expect(pages).to_have_count(shown)
        await button(page, "Show more").press("Enter")
    await expect(pages).to_have_count(4)
    assert "\n".join(map(str, range(1, 30001))) in "".join(await pages.all_text_contents())

    await button(page, "Diff").press("Enter")
    await expect(page.locator(".diff div.added")).to_have_text(f"+{MARKUP}")
    await expect(page.locator("main img, #made")).to_have_count(0)
    await page.set_viewport_size({"width": 360, "height": 700})
    assert await page.evaluate("document.documentElement.scrollWidth") == 360


async def test_a_live_run_is_steered_across_a_restart_of_the_server(world, site, page):
    ask = call("ask", question="Which colour?", options=["red", "blue"])
    script = play(lead=[ask, call("ask", question="Which shade?")])
    view = await world.start(script, "false")
    await page.goto(site.address_of(view))

    await button(page, "blue").click()
    await expect(page.locator(".question")).to_contain_text("Which shade?")
    await button(page, "Pause").click()
    await expect(state(page)).to_have_text("paused")
    await page.get_by_label("Message").fill("Keep it plain")

    await site.stop()
    await expect(page.get_by_role("status")).to_have_text("reconnecting")
    site.start()
    await expect(page.get_by_role("status")).to_have_text("live")

    await page.get_by_label("Message").press("Enter")
    await expect(page.get_by_label("Message")).to_have_value("")
    await page.get_by_label("New budget").fill("$75")
    await button(page, "Resume").click()
    await button(page, "Pause").wait_for()
    await button(page, "Cancel").click()
    await expect(state(page)).to_have_text("cancelled")
    await expect(page.get_by_role("option")).to_contain_text("stopped")
    await expect(page.locator(".item.opening")).to_have_count(1)
    await view.refresh()
    assert [words.text.head for words in view.run.dialogue.words] == ["blue", "Keep it plain"]
    assert view.run.budget.limits.usd == 75
    assert await world.events(view, v.Respecified) == []


async def test_accepted_is_not_achieved_and_unknown_cost_is_not_zero(world, site, page):
    view = await world.run(play(lead=[Reply(report(), usage=None)]), "false", flags={"rounds": 1})
    await page.goto(site.address_of(view))

    await button(page, "Accept").click()

    await expect(state(page)).to_have_text("accepted")
    await expect(page.locator(".criteria .badge")).to_have_text("fail")
    await expect(page.locator(".totals b").first).to_have_text("unknown")
    await page.get_by_role("link", name="perennial").click()
    await expect(page.locator("a.row .badge")).to_have_text("accepted")
    await expect(page.locator("a.row")).to_contain_text("unknown")


async def test_milestones_the_work_that_remains_and_a_regression_are_shown(world, site, page):
    criteria = [
        {"text": name, "check": f"test -f {name}", "milestone": f"{name} {MARKUP}"}
        for name in ("a", "b")
    ]
    script = play(
        clarifier=[call("submit_brief", goal="Two", acceptance=[], boundaries=[], assumptions=[])],
        planner=[call("submit_goal", criteria=criteria)],
        lead=[[call("todo", items=["Mend it"]), dispatch("breaker")], report()],
        breaker=[[bash("rm README.md"), report()]],
    )
    options = {"clarify": True, "unattended": True, "flags": {"rounds": 1}}
    await page.goto(site.address_of(await world.run(script, "test -f README.md", **options)))

    for text in (f"b {MARKUP}: pending", "Mend it", "Broken by sub-1: breaker"):
        await expect(page.get_by_text(text).first).to_be_visible()


async def test_a_long_transcript_is_paged_and_a_refusal_keeps_the_words(world, site, page):
    notes = [call("note", text=f"Fact {n}") for n in range(40)]
    view = await world.run(play(lead=[*notes, call("ask", question="More?")]), "false")
    await page.goto(f"{site.url}/#/runs/{view.run.id}")
    await expect(page.locator("main")).to_contain_text("`perennial serve` printed")
    await page.goto(site.address_of(view))

    await button(page, "Show earlier").click()

    await expect(page.locator(".call .gist")).to_have_text(
        [*(f"Fact {n}" for n in range(40)), "More?"]
    )
    await button(page, "Pause").click()
    await page.get_by_label("New budget").fill("plenty")
    await button(page, "Resume").click()
    await expect(page.get_by_role("alert")).to_contain_text("Use a number above 0")
    await expect(page.get_by_label("New budget")).to_have_value("plenty")
