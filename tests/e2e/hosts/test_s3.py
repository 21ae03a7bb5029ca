"""Against a real S3 server, which can be slow, refuse us, or be away."""

from dataclasses import replace

import pytest

from events import vocabulary as v
from events.errors import InputError
from events.store.objects import ObjectStore, StoreUrl
from events.store.spool import spool_key
from ops.runs import status
from tests.e2e.hosts.support import SHORT_LEASE, Gate, destroy, saved
from tests.support.machine import eventually
from tests.support.scripts import bash, play, report, write
from tests.support.seaweed import SeaweedServer
from tests.support.world import World


def url_of(server):
    login = f"{server.access_key}:{server.secret_key}"
    return f"s3://{login}@{server.bucket}/team?endpoint={server.endpoint}&region={server.region}"


async def test_a_run_waits_out_an_outage_and_loses_nothing_with_a_host(tmp_path, monkeypatch):
    reads, writes = Gate(bash("cat a")), Gate(write("b"))
    script = play(subagent=[write("a"), reads, writes, write("c"), report()])
    with SeaweedServer(tmp_path / "s3") as server:
        async with World(tmp_path, monkeypatch, url_of(server)) as fleet:
            fleet.setenv(PERENNIAL_LEASE_SECONDS=SHORT_LEASE)
            fleet.serve(script)
            await fleet.spawn("worker", host="first")
            view = await fleet.start(None, "cat a b c", solo=True, flags={"review": "false"})
            await reads.reached()
            await saved(fleet, view)

            server.kill()
            reads.is_open = True
            await writes.reached()  # Its reply and its result are in Redis alone.
            await saved(fleet, view)
            await destroy(fleet, "first")
            await fleet.spawn("worker", host="second")
            await eventually(lambda: _is_waiting(fleet, view))
            server.start()
            writes.is_open = True

            assert (await fleet.settle(view)).run.state == "achieved"
            assert writes.requests[-1].results[0].text == "made" and len(reads.requests) == 1
            assert not await fleet.events(view, v.RunPaused)
            assert not await fleet.session.log.redis.exists(spool_key(view.run.id))

        good = StoreUrl.parse(url_of(server))
        wrong_key = replace(good, options=good.options | {"secret_access_key": "not-the-secret"})
        with pytest.raises(
            InputError, match=r"s3://perennial/team refused.*credentials"
        ) as refusal:
            ObjectStore(wrong_key).put("a", b"")
        assert "not-the-secret" not in str(refusal.value)


async def _is_waiting(fleet, view):
    await view.refresh()
    return view.run.state == "waiting" and "does not answer" in status.reason(view)
