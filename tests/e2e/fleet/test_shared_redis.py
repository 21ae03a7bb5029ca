"""Real processes around a Redis on TCP, as on several hosts."""

import json
import subprocess

import pytest

from tests.e2e.fleet.support import free_port
from tests.support.machine import RedisServer, wait_for
from tests.support.scripts import play, report, write

SCRIPT = play(subagent=[write("a"), report()])
RUN = ("run", "Make a", "--no-clarify", "--solo", "--check", "test -f a")


@pytest.fixture
def tcp(tmp_path):
    port = str(free_port())
    with RedisServer(tmp_path / "tcp", "--bind", "127.0.0.1", "--port", port):
        yield f"redis://:redis-password@127.0.0.1:{port}"


@pytest.fixture
def tls(tmp_path):
    port, key, certificate = str(free_port()), tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*request.split(), *names], check=True, capture_output=True)
    files = ["--tls-cert-file", certificate, "--tls-key-file", key, "--tls-auth-clients", "no"]
    with RedisServer(tmp_path / "tls", "--bind", "127.0.0.1", "--tls-port", port, *files):
        yield f"rediss://:redis-password@127.0.0.1:{port}?ssl_ca_certs={certificate}"


def test_a_whole_run_with_its_jobs_and_json_logs(tls, shell):
    shell.env |= {"PERENNIAL_REDIS_URL": tls, "PERENNIAL_LOG_FORMAT": "json"}
    shell.serve(SCRIPT)
    logs = shell.folder / "logs"
    with logs.open("a") as log:
        for kind in ("coordinator", "worker", "judge", "jobs"):
            shell.spawn("perennial", kind, stderr=log)

    shown = shell.json(*RUN)
    wait_for(lambda: "tidy" in logs.read_text(), "the jobs")

    assert shown["state"] == "achieved"
    assert shell.json("analyze", "last")["usage"] == shown["usage"]
    assert [each["result"] for each in shell.json("gc")] == ["freed"]
    lines = [json.loads(line) for line in logs.read_text().splitlines()]
    assert {line["run"] for line in lines if "run" in line} == {shown["id"]}
    assert "redis-password" not in logs.read_text()


def test_a_log_line_about_an_agent_names_it_and_its_run(shell):
    code = (
        "import logging; from ops.stack import logs; logs.configure('worker', 'json');"
        "logging.getLogger('ops').info('two\\nlines', extra={'run': 'r1', 'agent': 'sub-1'})"
    )

    line = json.loads(shell.spawn("python", "-c", code, stderr=subprocess.PIPE).stderr.read())

    assert (line["run"], line["agent"], line["message"]) == ("r1", "sub-1", "two\nlines")


def test_a_certificate_that_is_not_trusted_is_refused(tls, shell):
    done = shell.perennial("list", PERENNIAL_REDIS_URL=tls.partition("?")[0])

    assert done.returncode == 2 and "certificate verify failed" in done.stderr


def test_a_wrong_password_is_named_but_not_shown(tcp, shell):
    done = shell.perennial("list", PERENNIAL_REDIS_URL=tcp.replace("redis-password", "hunter2"))

    assert done.returncode == 2 and "refused us" in done.stderr and "hunter2" not in done.stderr


def test_a_redis_without_a_password_is_refused_unless_allowed(tmp_path, shell):
    port = str(free_port())
    shell.env["PERENNIAL_REDIS_URL"] = f"redis://127.0.0.1:{port}"
    with RedisServer(tmp_path / "open", "--bind", "127.0.0.1", "--port", port, "--requirepass", ""):
        refused = shell.perennial("coordinator")
        allowed = shell.perennial("list", PERENNIAL_ALLOW_OPEN_REDIS="1")

    assert refused.returncode == 2 and "has no password" in refused.stderr
    assert allowed.returncode == 0


def test_a_process_from_another_home_says_so_and_takes_no_work(tcp, shell):
    shell.env["PERENNIAL_REDIS_URL"] = tcp
    assert shell.json("list") == []

    done = shell.perennial("worker", PERENNIAL_HOME=str(shell.folder / "elsewhere"))

    assert done.returncode == 2 and f"first seen at {shell.home}" in done.stderr
