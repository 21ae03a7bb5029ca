"""A host that joins has yet to see that the store is the one that its Redis belongs to."""

import asyncio

from events.store.home import Home
from events.store.objects import ObjectStore, StoreUnavailableError
from ops.stack import service
from tests.support.scripts import in_turn


async def test_a_new_host_waits_out_an_outage_of_the_store(fleet, monkeypatch):
    answers = in_turn(False, True)

    def has(store, key):
        if not answers(key):
            raise StoreUnavailableError("The store does not answer.")
        return True

    monkeypatch.setattr(ObjectStore, "has", has)
    monkeypatch.setattr(service, "STORE_RETRY_SECONDS", 0)
    home = Home(fleet.folder / "new", fleet.session.config.home.store)

    assert await service.wait_for_servers(fleet.redis.url, home, asyncio.Event())
