"""The store that other tests rely on is as strict and as durable as they assume."""

import psutil
import pytest
from obstore.exceptions import GenericError, PermissionDeniedError

from events.store.objects import ObjectStore, StoreUrl
from tests.support.seaweed import SeaweedServer
from tests.support.slow_proxy import SlowProxy


@pytest.fixture
def store(tmp_path):
    with SeaweedServer(tmp_path / "store") as server:
        yield server


def test_the_store_wants_its_keys_stays_on_its_address_and_survives_a_kill(store, monkeypatch):
    with SlowProxy(store, delay=0) as proxy:
        client = store.client(endpoint=proxy.endpoint)
        client.put("name", b"kept")
        assert client.get("name").bytes() == b"kept"
    assert [request.method for request in proxy.requests] == ["PUT", "GET"]

    for stranger in (store.client(secret_access_key="wrong"), store.client(skip_signature=True)):
        with pytest.raises(PermissionDeniedError):
            stranger.get("name")
    sockets = [each for p in store.processes for each in psutil.Process(p.pid).net_connections()]
    assert {end.ip for each in sockets for end in (each.laddr, each.raddr) if end} == {"127.0.0.1"}

    store.kill()
    with pytest.raises(GenericError):
        store.client().get("name")
    store.start()
    assert store.client().get("name").bytes() == b"kept"

    for name, value in store.environment.items():  # The endpoint is among them.
        monkeypatch.setenv(name, value)
    assert ObjectStore(StoreUrl.parse(store.url)).has("name")
