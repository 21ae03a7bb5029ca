import aiohttp
import pytest
from playwright.async_api import expect

from tests.e2e.web.support import TOKEN, Site, chromium
from tests.support.machine import PATIENCE

expect.set_options(timeout=PATIENCE * 1000)


@pytest.fixture
async def site(world):
    made = Site(world)
    made.start()
    yield made
    await made.stop()


@pytest.fixture
async def client(site):
    headers = {"Authorization": f"Bearer {TOKEN}"}
    async with aiohttp.ClientSession(site.url, headers=headers) as made:
        yield made


@pytest.fixture
async def page(site):
    async with chromium() as browser:
        made, errors = await browser.new_page(), []
        made.set_default_timeout(PATIENCE * 1000)
        made.on("pageerror", lambda error: errors.append(error.message))
        made.on("console", lambda line: "Security Policy" in line.text and errors.append(line.text))
        made.on("dialog", lambda dialog: dialog.accept())
        made.on("request", lambda sent: sent.url.startswith(site.url) or errors.append(sent.url))
        yield made
        assert errors == []
