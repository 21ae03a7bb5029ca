"""The server, as a script or another site meets it."""

import json

from events.text import Text
from events.vocabulary import AgentEnded, AgentStarted, Dispatched, RunStarted
from ops.runs import steering
from ops.testing import call
from ops.web.payloads import thinned
from tests.support.machine import eventually
from tests.support.scripts import play, report


async def next_message(response):
    fields = {}
    while "data" not in fields:
        line = await response.content.readline()
        assert line, "The stream ended."
        name, _, value = line.decode().partition(": ")
        fields[name] = value.strip()
    return fields.get("id"), json.loads(fields["data"])


async def status_of(client, path, **headers):
    async with client.get(path, headers=headers) as response:
        return response.status


async def test_the_token_the_host_and_the_origin_are_checked(site, client):
    assert await status_of(client, "/api/runs") == 200
    assert await status_of(client, "/api/runs", Origin=site.url) == 200
    assert await status_of(client, "/api/runs", Host="localhost:9000") == 200  # A tunnel.
    for token in ("", "Bearer wrong", "Bearer é"):
        assert await status_of(client, "/api/runs", Authorization=token) == 401
    for origin in ("http://other.example", "http://127.0.0.1:1", "null"):
        assert await status_of(client, "/api/runs", Origin=origin) == 403
    for path in ("/", "/api/runs", "/metrics"):
        assert await status_of(client, path, Host="other.example") == 403
    async with client.get("/") as response:
        assert "default-src 'none'" in response.headers["Content-Security-Policy"]


async def test_metrics_need_no_token_and_off_loopback_take_any_name(site, client):
    assert await status_of(client, "/metrics", Authorization="") == 200
    await site.stop()
    site.start(loopback=False)

    async with client.get("/metrics", headers={"Authorization": "", "Host": "web:7420"}) as scrape:
        assert "perennial_runs" in await scrape.text()
    assert await status_of(client, "/api/runs", Host="web:7420") == 403
    assert await status_of(client, "/api/runs", Host="192.0.2.7:7420") == 200


async def test_a_stream_resumes_with_only_what_changed(world, client):
    view = await world.run(play(lead=[call("ask", question="Well?")]), "false")
    await world.until(view, lambda run: run.agents["lead"].parked)
    await world.process("coordinator").drain()
    path = f"/api/runs/{view.run.id}/events"
    await view.append(
        Dispatched("lead", "1-1", "late", "Late", Text("Late")),
        AgentStarted("late", "subagent", "Late", "seat", "work", parent="lead"),
    )
    async with client.get(path) as response:
        last, whole = await next_message(response)
    await view.append(AgentEnded("late", "failed", Text("No.")))

    async with client.get(path, headers={"Last-Event-ID": last}) as response:
        _, missed = await next_message(response)

    assert [agent["id"] for agent in whole["agents"]] == ["lead", "late"]
    assert [(agent["id"], agent["state"]) for agent in missed["agents"]] == [("late", "failed")]


async def test_bad_requests_get_one_line_and_reach_no_file(world, client):
    view = await world.run(play(lead=[report()]), "false", flags={"rounds": 1})
    run = f"/api/runs/{view.run.id}"

    for path in (
        "/api/runs/..%2Fredis",
        f"{run}/agents/nobody",
        f"{run}/agents/lead/spills/{view.run.documents.spec}",
        f"{run}/agents/lead/spills/..%2F..%2F..%2Fweb-token",
        "/static/..%2Fguard.py",
    ):
        assert await status_of(client, path) == 404
    assert await status_of(client, f"{run}/agents/lead?before=-1") == 400
    for body, words in (("{", "Send JSON"), ('{"do": "x"}', "'x'"), ('{"do": "pause"}', "ended")):
        async with client.post(run, data=body) as response:
            assert (response.status, words in await response.text()) == (400, True)


async def test_the_list_follows_changes_and_outlives_archiving_and_damage(world, site, client):
    view = await world.run(play(lead=[report("Tried.")]), "false", flags={"rounds": 1})
    log = world.session.log
    async with client.get("/api/runs/events") as response:
        _, before = await next_message(response)
        await steering.accept(world.session, view)
        _, after = await next_message(response)
    assert [run["state"] for run in before + after] == ["not_achieved", "accepted"]

    await eventually(lambda: log.archive(view.run.id))
    await world.process("coordinator").drain()
    await log.append("damaged", [RunStarted(1, "Lost", "0" * 32, "")], seen=0)
    await site.stop()
    site.start()

    async with client.get("/api/runs") as response:
        assert [run["state"] for run in await response.json()] == ["unreadable", "accepted"]
    async with client.get(f"/api/runs/{view.run.id}/agents/lead") as response:
        assert (await response.json())["items"][-1]["text"] == "Tried."


async def test_an_outage_of_redis_is_named_and_survived(world, client):
    assert await status_of(client, "/api/runs") == 200
    world.redis.kill()
    assert await status_of(client, "/api/runs") == 503
    world.redis.start()
    assert await status_of(client, "/api/runs") == 200


def test_a_thinned_curve_keeps_every_peak_and_drop():
    points = [(turn, turn % 997, 0) for turn in range(1, 10_000)]

    kept = thinned(points, 100)

    assert len(kept) <= 102
    assert {point for point in points if point[1] in (0, 996)} <= set(kept)
