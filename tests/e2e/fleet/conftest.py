import pytest
from aiohttp import web

from tests.e2e.fleet.support import Inbox


@pytest.fixture
async def inbox():
    """A webhook's receiving end."""
    made, app = Inbox(), web.Application()
    app.router.add_post("/", made.receive)
    runner = web.AppRunner(app, shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    made.url = f"http://127.0.0.1:{runner.addresses[0][1]}/"
    yield made
    made.open.set()
    await runner.cleanup()
