"""A real browser, and the server inside the test's own event loop."""

import shutil
import socket
from contextlib import asynccontextmanager
from functools import partial

from playwright.async_api import async_playwright, expect

from ops.settings import load
from ops.web import address
from ops.web.guard import Guard
from ops.web.server import run_web
from tests.support.world import Process

TOKEN = "the-token"
OFFLINE = (
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)


@asynccontextmanager
async def chromium():
    path = shutil.which("chromium")
    assert path, "Install Chromium, and put it on PATH as `chromium`."
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=path, args=OFFLINE)
        yield browser
        await browser.close()


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def tab(page, name):
    return page.get_by_role("navigation", name="Parts of the run").get_by_role("link", name=name)


def state(page):
    return page.locator("header .badge")


def notice(page):
    return page.get_by_role("alert")


async def double_click(target, effect):
    """With the second click where the first was, once the first has had its `effect`."""
    await expect(target).to_be_enabled()
    box, mouse = await target.bounding_box(), target.page.mouse
    await mouse.click(box["x"] + 5, box["y"] + 5)
    await effect
    await mouse.down(click_count=2)
    await mouse.up(click_count=2)


async def fits_a_phone(page):
    await page.set_viewport_size({"width": 360, "height": 700})
    return await page.evaluate("document.documentElement.scrollWidth") == 360


class Site:
    def __init__(self, world):
        self._world, self._port = world, 0

    def start(self, *, loopback=True):
        """A second start takes the same port. `loopback` is only what the guard is told."""
        listener = socket.create_server(("127.0.0.1", self._port))
        self._port, self.url = listener.getsockname()[1], address.url_of(listener)
        main = partial(run_web, listener, Guard(TOKEN, frozenset({"localhost"}), loopback))
        self._process = Process("web", load(self._world.project), main)

    async def stop(self):
        await self._process.drain()

    async def restart(self, **options):
        await self.stop()
        self.start(**options)

    def address_of(self, view=None):
        return f"{self.url}/?token={TOKEN}#/" + (f"runs/{view.run.id}" if view else "")
