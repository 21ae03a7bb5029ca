"""The server, as a script or another site meets it."""

import asyncio
import json

from events.text import Text
from events.vocabulary import AgentEnded, AgentStarted, Dispatched, RunStarted
from ops.gc import free
from ops.reports.analysis.figures import analyze
from ops.runs import forking, steering, work
from ops.testing import call
from tests.support.machine import eventually
from tests.support.runs import add_run
from tests.support.scripts import dispatch, play, report, verdict, write


async def next_message(response):
    fields = {}
    while "data" not in fields:
        line = await response.content.readline()
        assert line, "The stream ended."
        name, _, value = line.decode().partition(": ")
        fields[name] = value.strip()
    return fields.get("id"), json.loads(fields["data"])


async def json_of(client, path):
    async with client.get(path) as response:
        return await response.json()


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
    await site.restart(loopback=False)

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
        f"{run}/agents/lead/images/1-1",
        f"{run}/outputs/{view.run.documents.spec}",
        f"{run}/work/{view.run.branch.head}/0",
        "/static/..%2Fguard.py",
    ):
        assert await status_of(client, path) == 404
    for path in ("agents/lead?before=-1", "search", "work/--output=x", "pieces/HEAD"):
        assert await status_of(client, f"{run}/{path}") == 400
    for body, words in (("{", "Send JSON"), ('{"do": "x"}', "'x'"), ('{"do": "pause"}', "ended")):
        async with client.post(run, data=body) as response:
            assert (response.status, words in await response.text()) == (400, True)


async def test_a_reading_token_opens_one_run_and_changes_nothing(world, client):
    for run in ("mine", "other"):
        await add_run(world.session.log, run)
    token = (await json_of(client, "/api/runs/mine/link"))["token"]
    reader = {"Authorization": f"Bearer {token}"}

    assert await status_of(client, "/api/runs/mine", **reader) == 200
    for path in ("/api/runs", "/api/runs/events", "/api/runs/other", "/api/runs/other/link"):
        assert await status_of(client, path, **reader) == 401
    for path, status in (("/api/runs/mine", 403), ("/api/runs", 401)):
        async with client.post(path, json={"do": "cancel"}, headers=reader) as response:
            assert response.status == status


async def test_a_request_that_is_sent_twice_at_once_counts_once(world, site, client):
    ask = call("ask", question="How many?", options=["4", "8", "16"])
    view = await world.run(play(lead=[ask]), "false")
    path, start = f"/api/runs/{view.run.id}", {"key": "k", "task": "More", "clarify": False}

    async def twice(path, body):
        replies = await asyncio.gather(*(client.post(path, json=body) for _ in range(2)))
        return sorted(each.status for each in replies)

    seen = (await json_of(client, path))["position"]
    assert await twice(path, {"do": "say", "text": "Once", "seen": seen}) == [200, 409]
    await client.post(path, json={"do": "answer", "text": "2"})  # Not literal, so it picks.
    await view.refresh()
    assert [each.text.head for each in view.run.dialogue.words] == ["Once", "8"]

    await site.restart()  # With the key.
    assert await twice("/api/runs", start | {"directory": str(world.project)}) == [200, 200]
    assert len(await world.session.log.runs()) == 2


async def test_the_time_line_and_the_curve_count_only_the_runs_own_work(world, client):
    script = play(lead=[dispatch("maker"), report()], maker=[[write("a.txt"), report()]])
    view = await world.run(script, "test -f a.txt", flags={"review": "false"})
    before = await json_of(client, f"/api/runs/{view.run.id}")
    await work.apply(view)
    fork = await world.settle(await forking.fork(world.session, view, None, None))

    after = await json_of(client, f"/api/runs/{view.run.id}")
    lead = await json_of(client, f"/api/runs/{fork.run.id}/agents/lead")

    assert after["position"] > before["position"]
    assert after["axis"] == before["axis"]
    analyzed = (await analyze(fork))["main_thread"]["context_curve"]
    assert [tokens for _, tokens, _ in lead["curve"]["points"]] == analyzed != []


async def test_the_chart_ends_as_the_criteria_stand_and_a_freed_run_offers_nothing(world, client):
    script = play(
        lead=[dispatch("maker"), report()],
        maker=[[write("a.txt"), report()]],
        judge=[verdict("pass", "The diff has `diff --git`", "c1")],
    )
    view = await world.run(script)
    path = f"/api/runs/{view.run.id}"
    for process in world.processes:
        await process.kill()

    await client.post(path, json={"do": "follow_up", "text": "More"})
    reopened = await json_of(client, path)
    await steering.cancel(view)
    await free(view, force=True)
    freed = await json_of(client, path)

    assert [held for _, _, held in reopened["holdings"]] == [1, 0]
    assert set(reopened["standings"]) == {"open"}
    assert (freed["is_freed"], freed["actions"]) == (True, [])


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
    await site.restart()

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
