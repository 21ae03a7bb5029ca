"""Every metric, with its labels. A name is exported with `perennial_` before it."""

from typing import Literal, NamedTuple, get_args

from events import vocabulary as v


class Metric(NamedTuple):
    type: Literal["counter", "gauge", "histogram"]
    about: str
    labels: tuple[str, ...] = ()
    # Values of its one label that start at zero: Prometheus sees no rise in a series' first value.
    always: tuple[str, ...] = ()
    buckets: tuple[float, ...] = ()


_STATES = ("running", "waiting", "paused", *get_args(v.Outcome))
_STANDINGS = ("holding", "regressed", "flaky", "open")
_STREAMS = ("coordinator", "work", "judge", "jobs")
_KINDS = ("coordinator", "worker", "judge", "jobs")
_CONTEXTS = (4e3, 8e3, 16e3, 32e3, 64e3, 128e3, 200e3, 400e3, 700e3, 1e6)
_LATENCIES = (0.5, 1, 2, 5, 10, 20, 40, 80, 160, 320, 640)

METRICS = {
    "tokens": Metric("counter", "Tokens billed.", ("role", "model", "kind")),
    "cost_usd": Metric("counter", "Dollars billed, where the price is known.", ("role", "model")),
    "unpriced_requests": Metric("counter", "Requests whose cost is unknown."),
    "context_tokens": Metric("histogram", "Context of a turn.", ("role",), buckets=_CONTEXTS),
    "request_seconds": Metric("histogram", "Length of a request.", ("model",), buckets=_LATENCIES),
    "replies": Metric("counter", "Whole replies."),
    "api_errors": Metric("counter", "Requests that failed.", ("kind",), get_args(v.Fault)),
    "cache_misses": Metric("counter", "Requests that missed the cache.", ("cause", "expected")),
    "cache_missed_tokens": Metric(
        "counter", "Cached tokens that were paid for again.", ("expected",), ("true", "false")
    ),
    "handoffs": Metric("counter", "New generations.", ("cause",), ("note", "forced")),
    "spills": Metric("counter", "Long outputs that were shortened, and stored whole."),
    "recoveries": Metric("counter", "Agents taken over from a process that had not let go."),
    "commands_set_aside": Metric("counter", "Agents ended because they kept crashing workers."),
    "verdicts": Metric("counter", "Criteria judged in verdicts.", ("result",), get_args(v.Result)),
    "regressions": Metric("counter", "Checks that a piece broke."),
    "flaky_checks": Metric("counter", "Checks that both passed and failed on one commit."),
    "criteria": Metric("gauge", "Criteria of the runs at work.", ("standing",), _STANDINGS),
    "usd_since_progress": Metric("gauge", "The most that a run has spent with nothing new held."),
    "runs": Metric("gauge", "Runs.", ("state",), _STATES),
    "seconds_since_progress": Metric("gauge", "The longest that a running run has stood still."),
    "oldest_question_seconds": Metric("gauge", "Age of the oldest open question."),
    "context_window_ratio": Metric("gauge", "The fullest window among agents at work, 0 to 1."),
    "commands_waiting": Metric("gauge", "Commands that nobody has taken.", ("stream",), _STREAMS),
    "commands_held": Metric("gauge", "Commands being carried out.", ("stream",), _STREAMS),
    "oldest_command_seconds": Metric("gauge", "Age of the oldest waiting.", ("stream",), _STREAMS),
    "workers": Metric("gauge", "Live processes.", ("kind",), _KINDS),
    "slots": Metric("gauge", "Commands that live processes can hold.", ("kind",), _KINDS),
}
