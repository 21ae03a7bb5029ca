"""Steering a run from the page, in a real browser."""

from playwright.async_api import expect

from events import vocabulary as v
from events.documents import Brief
from ops.runs import steering
from ops.testing import Reply, call
from tests.e2e.web.support import button, double_click, notice, state
from tests.support.scripts import dispatch, play, report, write


def words_of(view):
    return [each.text.head for each in view.run.dialogue.words]


async def test_each_action_does_what_was_seen_and_meant_and_only_once(world, site, page):
    script = play(
        lead=[[dispatch("first"), dispatch("second"), dispatch("third")], report()],
        first=[call("ask", question="Drop it?", options=["Yes", "No"]), report()],
        second=[call("ask", question="Keep it?", options=["Yes", "No"]), report()],
        third=[call("ask", question="How many?", options=["4", "8", "16"]), report()],
    )
    view = await world.start(script, "false")
    await world.until(view, lambda run: len(run.dialogue.open) == 3)
    await page.goto(site.address_of(view))
    cards = page.locator(".question")

    third = cards.filter(has_text="Question from sub-3 (third)")
    await third.get_by_label("Your answer").fill("2")
    await third.get_by_label("Your answer").press("Enter")
    await expect(cards).to_have_count(2)
    # The second click lands on the next question's Yes, which has moved under the pointer.
    await double_click(button(cards.first, "Yes"), expect(cards).to_have_count(1))
    await double_click(button(page, "Pause"), expect(state(page)).to_have_text("paused"))
    await page.get_by_label("Message to whoever").fill("Keep it plain")
    await button(page, "Say").click()
    await expect(notice(page)).to_contain_text("Kept until the run is resumed")

    await page.reload()
    await expect(page.locator(".banner", has_text="Paused by the person")).to_be_visible()
    await expect(cards).to_have_count(1)
    latest = page.locator(".activity li").first
    await expect(latest).to_contain_text("Saidnot read yetKeep it plain")
    await view.refresh()
    assert (words_of(view), view.run.state) == (["2", "Yes", "Keep it plain"], "paused")

    await cards.get_by_label("Your answer").fill("Half written")
    await steering.answer(world.session, view, "No")
    await expect(cards).to_contain_text("closed before you had sent your answer")
    await expect(cards).to_contain_text("Half written")
    await button(page, "Cancel").click()
    await expect(state(page)).to_have_text("cancelled")


async def test_a_question_takes_no_click_that_was_aimed_at_the_one_before(world, site, page):
    asks = [call("ask", question=text, options=["Yes", "No"]) for text in ("Keep?", "Delete?")]
    view, posts = await world.run(play(lead=[*asks, report()]), "false"), []
    page.on("request", lambda sent: sent.method == "POST" and posts.append(sent.post_data_json))
    await page.clock.install(time=0)
    await page.goto(site.address_of(view))
    await expect(button(page, "Yes")).to_be_enabled()
    await page.clock.pause_at(3600)

    await steering.answer(world.session, view, "Yes")
    await expect(page.locator(".question")).to_contain_text("Delete?")
    await button(page, "Yes").click(force=True)
    await page.clock.resume()
    await button(page, "No").click()

    await expect(notice(page)).to_contain_text("Answered")
    assert [each["text"] for each in posts] == ["No"]


async def test_a_stale_page_is_refused_and_keeps_what_was_typed(world, site, page):
    view = await world.run(play(lead=[call("ask", question="Well?")]), "false")
    await page.goto(site.address_of(view))
    await page.get_by_label("Message to whoever").fill("Go left")
    await page.reload()
    await expect(page.get_by_label("Message to whoever")).to_have_value("Go left")
    await page.route("**/events?*", lambda route: route.abort())
    await site.stop()
    await expect(page.get_by_role("status")).to_contain_text("not connected")
    await steering.say(world.session, view, "Go right")
    site.start()

    await button(page, "Say").click()

    await expect(notice(page)).to_contain_text("has changed since the page showed it")
    await expect(page.locator(".activity")).to_contain_text("Go right")
    await page.unroute("**/events?*")
    await expect(page.get_by_role("status")).to_have_text("connected")
    await button(page, "Say").click()
    await expect(page.get_by_label("Message to whoever")).to_have_value("")
    await view.refresh()
    assert words_of(view) == ["Go right", "Go left"]


async def test_the_limit_that_paused_it_is_raised_and_a_stall_is_shown(world, site, page):
    script = play(lead=[Reply(report(), usage=None)])
    view = await world.run(script, "false", flags={"max_tokens": 1100, "rounds": 1})
    await page.goto(site.address_of(view))
    field = page.locator(".banner").get_by_role("textbox")

    await field.fill("200.000")
    await button(page, "Resume").click()
    await expect(notice(page)).to_contain_text("Use a whole number")
    await page.reload()
    await expect(field).to_have_value("200.000")
    await world.process("worker").drain()
    await field.fill("200,000")
    await button(page, "Resume").click()

    await expect(state(page)).to_have_text("stalled")
    await expect(page.get_by_text("no worker is up")).to_be_visible()
    await expect(button(page, "Resume")).to_be_visible()
    await view.refresh()
    assert view.run.budget.limits == v.LimitsSet(50, 200_000)
    assert await world.events(view, v.Respecified) == []

    await world.spawn("worker")
    await button(page, "Accept").click()
    await expect(state(page)).to_have_text("accepted")
    await expect(page.locator(".criteria .badge")).to_have_text("failed")
    await expect(page.locator(".totals div", has_text="Cost")).to_contain_text("unknown")


async def test_a_run_is_started_amended_followed_up_and_synced(world, site, page):
    script = play(
        lead=[call("ask", question="Now?"), dispatch("maker"), report()],
        maker=[[write("a.txt"), report()]],
    )
    world.serve(script)
    for kind in ("coordinator", "worker", "judge"):
        await world.spawn(kind)
    await site.restart()  # With the key.
    await page.goto(site.address_of())

    await button(page, "New run").click()
    await page.get_by_label("Task").fill("Make a.txt")
    await page.get_by_label("Checks").fill("false\n\ntest -f a.txt")
    await page.get_by_label("Agree on a brief").uncheck()
    await page.get_by_label("Project folder").fill("nowhere")
    await button(page, "Start").click()
    await expect(notice(page)).to_contain_text("has no folder 'nowhere'")
    await page.reload()
    await button(page, "New run").click()
    await expect(page.get_by_label("Project folder")).to_have_value("nowhere")
    await expect(page.get_by_label("Agree on a brief")).not_to_be_checked()
    await page.get_by_label("Project folder").fill(str(world.project))
    await button(page, "Start").dblclick()
    await expect(page.locator(".question")).to_contain_text("Now?")
    assert await page.evaluate("sessionStorage.length") == 0

    (run,) = await world.session.log.runs()
    view = await world.session.find(run)
    await button(page, "Amend").click()
    await page.get_by_label("Add checks").fill("test -s a.txt")
    await steering.amend(world.session, view, checks=("test -e a.txt",))
    await expect(page.locator(".criteria")).to_contain_text("test -e a.txt")
    await button(page, "Amend the run").click()
    await expect(notice(page)).to_contain_text("has changed since the page showed it")
    await page.keyboard.press("Escape")
    await button(page, "Amend").click()
    await expect(page.get_by_label("Add checks")).to_have_value("test -s a.txt")
    await page.get_by_label("`false`").check()
    await page.get_by_label("`test -e a.txt`").check()
    await button(page, "Amend the run").click()
    await expect(page.locator(".activity li", has_text="were amended")).to_have_count(2)
    await page.get_by_label("Your answer").fill("Yes")
    await button(page, "Answer").click()
    await expect(state(page)).to_have_text("achieved")
    await expect(page.locator(".criterion code")).to_have_text(["test -f a.txt", "test -s a.txt"])

    world.files({"newer.txt": "Mine.\n"})
    await page.reload()
    await expect(page.get_by_text("main has 1 commit that this run has not seen")).to_be_visible()
    await button(page, "Sync now").focus()
    for _ in range(3):  # Held down, it opens the dialog and goes no further.
        await page.keyboard.down("Enter")
    await page.keyboard.up("Enter")
    await button(page, "Merge and judge again").click()
    await expect(page.locator(".activity li", has_text="Ended: achieved")).to_have_count(2)
    await expect(page.get_by_text("has not seen")).to_have_count(0)

    await page.get_by_label("What else should it do?").fill("Now make it blue")
    await button(page, "Follow up").click()
    await expect(page.locator(".criteria")).to_contain_text("Now make it blue")
    await view.refresh()
    assert (len(view.run.follow_ups), world.result(view, "newer.txt")) == (1, "Mine.\n")


async def test_an_edit_of_the_brief_outlasts_anothers_amendment_and_is_shown_beside_it(
    world, site, page
):
    view = await world.run(play(lead=[call("ask", question="Well?")]), "false")
    await steering.pause(view)
    await page.goto(site.address_of(view))
    await button(page, "Amend").click()
    await page.locator("dialog textarea").first.fill("Mine")

    await steering.amend(world.session, view, brief=Brief("Theirs"))
    await page.reload()
    await button(page, "Amend").click()

    await expect(page.locator("dialog textarea").first).to_have_value("Mine")
    await expect(page.locator("dialog pre")).to_have_text("## Goal\nTheirs")
