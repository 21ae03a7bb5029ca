"""`perennial serve` as a real process."""

import json
import socket
from subprocess import PIPE
from threading import Event
from urllib.request import ProxyHandler, build_opener

from events.store.home import Home
from ops.stack.locks import ProcessLocks
from tests.support.machine import PATIENCE, wait_for
from tests.support.scripts import after, play, report

fetch = build_opener(ProxyHandler({})).open


def announced(server):
    url, _, token = server.stdout.readline().split()[-1].partition("/?token=")
    return url, token


def test_it_starts_the_store_gives_way_to_a_taken_port_and_keeps_its_token(shell):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        first = shell.spawn("perennial", "serve", stdout=PIPE, env=shell.env | {"PORT": port})
        assert first.stdout.readline() == f"Port {port} is taken, so a free one is used.\n"
        refused = shell.perennial("serve", "--port", port)
    assert (refused.returncode, refused.stderr.count("\n")) == (2, 1)
    assert "--port" in refused.stderr

    url, token = announced(first)
    with fetch(f"{url}/api/runs/events?token={token}") as stream:
        assert stream.readline() + stream.readline() == b"retry: 1000\ndata: []\n"
        first.terminate()
        assert first.wait(PATIENCE) == 0

    second = shell.spawn("perennial", "serve", stdout=PIPE, env=shell.env | {"PORT": port})
    assert announced(second) == (f"http://127.0.0.1:{port}", token)
    assert (shell.home / "web-token").stat().st_mode & 0o077 == 0


def test_under_honcho_it_waits_for_redis(shell):
    environment = shell.env | {"PORT": "0", "HONCHO_PROCESS_NAME": "web.1"}
    server = shell.spawn("perennial", "serve", stdout=PIPE, stderr=PIPE, env=environment)
    assert "Waiting for Redis" in server.stderr.readline()

    shell.spawn("perennial", "redis")

    url, token = announced(server)
    with fetch(f"{url}/api/runs?token={token}") as response:
        assert response.read() == b"[]"


def test_after_down_a_run_is_stalled_and_resume_starts_the_stack_again(shell):
    gate = Event()
    shell.serve(play(lead=[after(gate, report())]))
    order = ("Wait", "--no-clarify", "--rounds", "1", "--check", "false", "--detach")
    run = shell.json("run", *order)["id"]
    wait_for(lambda: shell.api.requests)
    queued = shell.json("run", *order, "--after", run)["id"]
    shell.perennial("down")
    url, token = announced(shell.spawn("perennial", "serve", "--port", "0", stdout=PIPE))

    def ask(body=None):
        with fetch(f"{url}/api/runs/{run}?token={token}", body) as response:
            return json.load(response)

    assert "Resume it" in ask()["stalled"]
    assert "resume" in ask()["actions"]
    ask(b'{"do": "pause"}')  # It must not set the queue to work.
    assert ask()["state"] == "paused" and not ProcessLocks(Home(shell.home)).services.holder()
    assert "Resume it" in shell.json("status", queued)["stalled"]
    shell.perennial("down")
    gate.set()
    assert ask(b'{"do": "resume"}') == {"notices": []}
    wait_for(lambda: ask()["state"] == "not_achieved")
