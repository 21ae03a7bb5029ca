"""The rules and dashboards, against a real Prometheus and a real Alertmanager on loopback."""

import json
import re
import subprocess
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import aiohttp
import pytest

from ops.jobs.process import run_jobs
from ops.metrics import dashboards
from ops.metrics.catalog import METRICS
from ops.stack.supervisor import PERENNIAL
from ops.testing import Reply, call
from tests.e2e.fleet.support import free_port
from tests.support.machine import eventually
from tests.support.scripts import bash, play

CONFIG = dashboards.FOLDER.parents[1] / "prometheus"
RULES = (CONFIG / "alerts.yml").read_text()

# For each alert: its series while all is well, and while it must fire. A step is a minute.
CASES = {
    "UnexpectedCacheMisses": {'cache_missed_tokens_total{expected="false"}': ("0+1000", "0+9000")},
    "SpendTooFast": {'cost_usd_total{role="lead",model="m"}': ("0+1", "0+2")},
    "SpendWithoutProgress": {"usd_since_progress{}": ("20+0", "0+1")},
    "ContextNearWindow": {"context_window_ratio{}": ("0.8+0", "0.95+0")},
    "RunStalled": {"seconds_since_progress{}": ("600+0", "0+60")},
    "NoWorker": {'workers{kind="worker"}': ("1+0", "0+0")},
    "QueueGrowing": {
        'oldest_command_seconds{stream="work"}': ("300+0", "300+0"),
        'commands_waiting{stream="work"}': ("100-1", "0+1"),
    },
    "ApiFailing": {
        'api_errors_total{kind="overloaded"}': ("0+2", "0+2"),
        'api_errors_total{kind="interrupted"}': ("0+9", "0+0"),
        "replies_total{}": ("0+10", "0+0"),
    },
    "QuestionUnanswered": {"oldest_question_seconds{}": ("0+60", "3000+60")},
    "CommandSetAside": {"commands_set_aside_total{}": ("3+0", "0x35 1+0")},
    "MetricsDown": {'workers{kind="worker"}': ("1+0", "1 stale _")},
}


@pytest.mark.parametrize("alert", re.findall(r"- alert: Perennial(\w+)", RULES))
def test_an_alert_fires_only_when_it_should_however_many_servers_report(alert, tmp_path):
    def case(firing):
        series = [
            {
                "series": f"perennial_{name}".replace("{", f'{{instance="{server}",'),
                "values": f"{values[firing]}x45",
            }
            for name, values in CASES[alert].items()
            for server in "ab"
        ]
        query = f'count(ALERTS{{alertname="Perennial{alert}",alertstate="firing"}}) or vector(0)'
        expected = {"expr": query, "eval_time": "45m", "exp_samples": [{"value": firing}]}
        return {"interval": "1m", "input_series": series, "promql_expr_test": [expected]}

    suite = {"rule_files": [str(CONFIG / "alerts.yml")], "tests": [case(0), case(1)]}
    (tmp_path / "suite.yml").write_text(json.dumps(suite))

    done = subprocess.run(
        ["promtool", "test", "rules", tmp_path / "suite.yml"], capture_output=True
    )

    assert done.returncode == 0, done.stderr.decode()


def test_every_alert_has_a_runbook_and_everything_is_in_the_manual():
    manual = (Path(__file__).parents[3] / "docs" / "monitoring.md").read_text()

    assert RULES.count("runbook:") == RULES.count("- alert:") == len(CASES)
    assert [name for name in (*CASES, *METRICS) if f"`{name}" not in manual] == []


def test_the_dashboards_are_what_their_source_gives():
    assert {path: path.read_text() for path in dashboards.FOLDER.iterdir()} == dashboards.rendered()


@pytest.fixture
def prometheus(world, inbox, tmp_path):
    """The shipped configuration, with local addresses and no patience. Returns its address."""
    web, manager, own = (f"127.0.0.1:{free_port()}" for _ in range(3))
    replacements = {
        "web:7420": web,
        "alertmanager:9093": manager,
        "15s": "250ms",
        r"for: \d+m": "for: 0s",
        "group_wait: 30s": "group_wait: 0s\n  group_interval: 1s",
        "# webhook_configs.*": f"webhook_configs: [{{url: '{inbox.url}'}}]",
    }
    for path in CONFIG.iterdir():
        text = path.read_text()
        for old, new in replacements.items():
            text = re.sub(old, new, text)
        (tmp_path / path.name).write_text(text)
    commands = [
        [*PERENNIAL, "serve", "--port", web.partition(":")[2]],
        f"prometheus-alertmanager --config.file=alertmanager.yml --storage.path=alerts "
        f"--web.listen-address={manager} --cluster.listen-address=".split(),
        f"prometheus --config.file=prometheus.yml --storage.tsdb.path=series "
        f"--web.listen-address={own} --rules.alert.resend-delay=1s".split(),
    ]
    with ExitStack() as processes:
        for command in commands:
            process = processes.enter_context(subprocess.Popen(command, cwd=tmp_path))
            processes.callback(process.kill)
        yield own


async def query(prometheus, expression):
    with suppress(aiohttp.ClientConnectionError):
        url = f"http://{prometheus}/api/v1/query"
        async with aiohttp.request("GET", url, params={"query": expression}) as reply:
            if reply.status != 503:  # It is still starting.
                answer = await reply.json()
                assert answer["status"] == "success", answer
                return [each for each in answer["data"]["result"] if each["value"][1] != "NaN"]
    return []


async def test_every_panel_shows_a_live_run_and_killing_the_workers_raises_an_alert(
    world, inbox, prometheus
):
    def turn(request):
        if request.turn == 0:
            return call("read", path="README.md")
        forgotten = {"cache_read_input_tokens": 0}
        return Reply(bash(f"echo {request.turn}"), usage=forgotten, delay=0.5)

    def alerts():
        sent = [each for message in inbox.received for each in message["alerts"]]
        return [a for a in sent if (a["labels"].get("kind"), a["status"]) == ("worker", "firing")]

    world.setenv(PERENNIAL_LEASE_SECONDS=3)
    await world.spawn("jobs", run_jobs)
    world.serve(play(subagent=turn), cache_minimum=1)
    await world.start(None, "false", solo=True)

    for path in dashboards.FOLDER.iterdir():
        for panel in json.loads(path.read_text())["panels"]:
            expression = panel["targets"][0]["expr"].replace("$__rate_interval", "1m")
            await eventually(partial(query, prometheus, expression), panel["title"])
    assert await query(prometheus, 'perennial_runs{state="running"} == 1')
    await eventually(partial(query, prometheus, 'absent(ALERTS{kind="worker"})'))

    inbox.received.clear()
    await world.process("worker").kill()

    alert, *_ = await eventually(alerts, "the alert")
    assert alert["labels"] == {
        "alertname": "PerennialNoWorker",
        "kind": "worker",
        "severity": "critical",
    }
    assert "`perennial worker`" in alert["annotations"]["runbook"]
