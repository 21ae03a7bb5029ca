"""The source of grafana/dashboards. With the dev group: `python -m ops.metrics.dashboards`."""

from pathlib import Path
from typing import NamedTuple

from grafana_foundation_sdk.builders import common, dashboard, prometheus, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.dashboard import DataSourceRef

FOLDER = Path(__file__).with_name("grafana") / "dashboards"


class Chart(NamedTuple):
    title: str
    query: str
    unit: str = "short"


def _level(metric: str, by: str = "") -> str:
    """Every server exports the whole fleet's figures, so they are combined with max."""
    return f"max by ({by}) (perennial_{metric})"


def _rate(metric: str, by: str = "") -> str:
    return f"sum by ({by}) (max without (instance) (rate(perennial_{metric}[$__rate_interval])))"


def _hourly(metric: str, by: str = "") -> str:
    return f"3600 * {_rate(metric, by)}"


def _quantile(share: float, metric: str, by: str) -> str:
    return f"histogram_quantile({share}, {_rate(f'{metric}_bucket', f'le, {by}')})"


_READS = _rate('tokens_total{kind="cache_read"}', "role")
_INPUT = _rate('tokens_total{kind!="output"}', "role")

DASHBOARDS = {
    ("fleet", "Fleet"): [
        Chart("Runs", _level("runs", "state")),
        Chart("Live processes", _level("workers", "kind")),
        Chart("Commands waiting", _level("commands_waiting", "stream")),
        Chart("Oldest waiting command", _level("oldest_command_seconds", "stream"), "s"),
        Chart("Commands being carried out", _level("commands_held", "stream")),
        Chart("Slots", _level("slots", "kind")),
        Chart("Longest time without progress", _level("seconds_since_progress"), "s"),
        Chart("Oldest open question", _level("oldest_question_seconds"), "s"),
        Chart("Request time, 95th percentile", _quantile(0.95, "request_seconds", "model"), "s"),
        Chart("API errors an hour", _hourly("api_errors_total", "kind")),
        Chart("Criteria judged an hour", _hourly("verdicts_total", "result")),
        Chart("Recoveries an hour", _hourly("recoveries_total")),
        Chart("Commands set aside an hour", _hourly("commands_set_aside_total")),
        Chart("Replies an hour", _hourly("replies_total")),
        Chart("Criteria of the runs at work", _level("criteria", "standing")),
        Chart("Most spent without progress", _level("usd_since_progress"), "currencyUSD"),
        Chart("Regressions an hour", _hourly("regressions_total")),
        Chart("Flaky checks an hour", _hourly("flaky_checks_total")),
    ],
    ("cost", "Tokens, cache and cost"): [
        Chart("Cost an hour, by role", _hourly("cost_usd_total", "role"), "currencyUSD"),
        Chart("Cost an hour, by model", _hourly("cost_usd_total", "model"), "currencyUSD"),
        Chart("Cost so far", f"sum({_level('cost_usd_total', 'role, model')})", "currencyUSD"),
        Chart("Requests of unknown cost an hour", _hourly("unpriced_requests_total")),
        Chart("Tokens a second", _rate("tokens_total", "kind")),
        Chart("Cache hits", f"{_READS} / {_INPUT}", "percentunit"),
        Chart("Cache misses an hour", _hourly("cache_misses_total", "cause")),
        Chart("Tokens paid for again an hour", _hourly("cache_missed_tokens_total", "expected")),
        Chart("Context, 95th percentile", _quantile(0.95, "context_tokens", "role")),
        Chart("Fullest window", _level("context_window_ratio"), "percentunit"),
        Chart("Handoffs an hour", _hourly("handoffs_total", "cause")),
        Chart("Spills an hour", _hourly("spills_total")),
    ],
}


def rendered() -> dict[Path, str]:
    files = {}
    for (name, title), charts in DASHBOARDS.items():
        board = dashboard.Dashboard(title).uid(f"perennial-{name}").tags(["perennial"])
        board.time("now-6h", "now").refresh("30s")
        for number, chart in enumerate(charts, 1):
            board.with_panel(_panel(chart).id(number))
        files[FOLDER / f"{name}.json"] = JSONEncoder(indent=1).encode(board.build()) + "\n"
    return files


def _panel(chart: Chart) -> timeseries.Panel:
    query = prometheus.Dataquery().expr(chart.query).legend_format("__auto").ref_id("A")
    return (
        timeseries.Panel()
        .title(chart.title)
        .datasource(DataSourceRef(type_val="prometheus", uid="prometheus"))
        .with_target(query)
        .legend(common.VizLegendOptions().show_legend(True))
        .unit(chart.unit)
        .min(0)
        .span(12)
        .height(7)
    )


if __name__ == "__main__":
    for path, text in rendered().items():
        path.write_text(text)
