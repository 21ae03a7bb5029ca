"""The list of runs, and who may see what, in a real browser."""

from playwright.async_api import expect

from events import vocabulary as v
from ops.runs import steering
from ops.testing import call
from tests.e2e.web.support import button, fits_a_phone, state, tab
from tests.support.runs import ENDED, add_run
from tests.support.scripts import play

HIDE = """() => {
  Object.defineProperty(document, "hidden", { value: true });
  document.dispatchEvent(new Event("visibilitychange"));
}"""


async def test_what_needs_the_person_comes_first_and_filters_are_kept(world, site, page):
    view = await world.run(play(lead=[call("ask", question="Well?")]), "false")
    await add_run(world.session.log, "newer", v.RunClosing("cancelled", ""), ENDED)
    await add_run(world.session.log, "short", v.RunEnded("failed", "No.", published=False))
    await page.goto(site.address_of())
    rows = page.locator("a.row strong")

    await expect(rows).to_have_text(["Task short", "Make it so", "Task newer"])
    await expect(page.get_by_role("region", name="Needs you")).to_contain_text("Well?")
    for name, value, title in (
        ("Repository", str(world.project), "Make it so"),
        ("State", "cancelled", "Task newer"),
        ("Owner", view.run.started_by, "Make it so"),
    ):
        await page.get_by_label(name).select_option(value)
        await page.reload()
        await expect(rows).to_have_text([title])
        await page.get_by_label(name).select_option("")
    assert await fits_a_phone(page)

    await page.goto(f"{site.url}/?token=outdated")
    await expect(page).to_have_title("(2) perennial")
    assert "token" not in page.url
    await page.evaluate(HIDE)
    await steering.cancel(view)
    await expect(page).to_have_title("(1) perennial")


async def test_a_read_only_link_shows_one_run_and_offers_nothing(world, site, page):
    view = await world.run(play(lead=[call("ask", question="Well?", options=["Yes"])]), "false")
    await page.goto(site.address_of(view))
    await button(page, "Share").click()
    link = await page.get_by_label("Read-only link").input_value()
    await page.evaluate("localStorage.clear()")

    await page.goto(link)

    await expect(page.locator(".question")).to_contain_text("Well?")
    await expect(page.locator("main").get_by_role("button")).to_have_count(0)
    await tab(page, "Agents").click()
    await page.reload()
    await expect(page.get_by_role("log")).to_contain_text("Well?")
    await steering.pause(view)
    await expect(state(page)).to_have_text("paused")
    await expect(page.locator("main").get_by_role("button")).to_have_text(["Search"])
    await page.goto(site.url)
    await expect(page.locator("main")).to_contain_text("`perennial serve` printed")
