"""A real browser, and the server inside the test's own event loop."""

import shutil
import socket
from contextlib import asynccontextmanager
from functools import partial

from playwright.async_api import async_playwright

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


class Site:
    def __init__(self, world):
        self._world, self._port = world, 0

    def start(self, *, loopback=True):
        """A second start takes the same port. `loopback` is only what the guard is told."""
        listener = socket.create_server(("127.0.0.1", self._port))
        self._port, self.url = listener.getsockname()[1], address.url_of(listener)
        main = partial(run_web, listener, Guard(TOKEN, frozenset({"localhost"}), loopback))
        self._process = Process("web", self._world.session.config, main)

    async def stop(self):
        await self._process.drain()

    def address_of(self, view=None):
        return f"{self.url}/?token={TOKEN}#/" + (f"runs/{view.run.id}" if view else "")
