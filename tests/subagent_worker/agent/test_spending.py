"""Whether a request fits the run's limits, given what was spent and reserved."""

import pytest
from msgspec import structs

from events import vocabulary as v
from events.money import Cost, Price, TokenUsage
from subagent_worker.agent.spending import out_of_funds, out_of_time, reserve
from tests.support.story import MODEL, PRICE, Story, dispatched

# At MODEL's prices the context costs $0.02 on a cache miss, and the longest reply $0.08.
CONTEXT, MAX_TOKENS = 10_000, 8_000
IN_FLIGHT = v.Requested("sub-1", 1000, 1000, 0.01)
UNPRICED = structs.replace(MODEL, price=None)


def run_after(*past):
    story = Story().at_work()
    story.then(dispatched(1))
    return story.add(*past).run


def spent(usd=0.0, tokens=0):
    return v.Billed("sub-1", "model", 1.0, TokenUsage(tokens), Cost(input=usd))


CASES = {
    "no limits": ([], MAX_TOKENS),
    "enough money": ([v.LimitsSet(usd=0.11)], MAX_TOKENS),
    "money for a shorter reply": ([v.LimitsSet(usd=0.060005)], 3999),
    "money that was partly spent": ([v.LimitsSet(usd=1.060005), spent(1.0)], 3999),
    "money for too short a reply": ([v.LimitsSet(usd=0.03)], None),
    "no money for the context": ([v.LimitsSet(usd=0.01)], None),
    "tokens for a shorter reply": ([v.LimitsSet(tokens=12_000)], 2000),
    "tokens for the shortest reply": ([v.LimitsSet(tokens=11_024)], 1024),
    "one token fewer": ([v.LimitsSet(tokens=11_024), spent(tokens=1)], None),
    "enough beside another request": ([v.LimitsSet(usd=0.12), IN_FLIGHT], MAX_TOKENS),
    "no shorter reply beside another request": ([v.LimitsSet(usd=0.105), IN_FLIGHT], None),
    "a reservation that came back": ([v.LimitsSet(usd=0.105), IN_FLIGHT, spent()], MAX_TOKENS),
}


@pytest.mark.parametrize(("past", "reply"), CASES.values(), ids=CASES)
def test_the_longest_reply_that_fits_is_reserved(past, reply):
    request = reserve(run_after(past), "lead", MODEL, "5m", CONTEXT, MAX_TOKENS)

    assert (request and request.max_tokens) == reply
    if request:  # The fold must agree that it fits.
        assert run_after(past, request).agents["lead"].reservation == request


@pytest.mark.parametrize(
    ("price", "lifetime", "usd"),
    [
        (PRICE, "5m", 0.10),
        (PRICE, "1h", 0.12),
        (structs.replace(PRICE, cache_write=0), "5m", 0.09),
        (structs.replace(PRICE, above=(CONTEXT - 1, Price(2, 20, 0.2, 4, 8))), "5m", 0.20),
        (None, "5m", 0),
    ],
)
def test_a_reservation_is_the_most_that_the_request_can_cost(price, lifetime, usd):
    model = structs.replace(MODEL, price=price)

    request = reserve(run_after(), "lead", model, lifetime, CONTEXT, MAX_TOKENS)

    assert (request.tokens, request.usd) == (CONTEXT + MAX_TOKENS, pytest.approx(usd))


@pytest.mark.parametrize(
    ("usd", "was_cut_at", "reply"), [(50, 0, 128_000), (1.02, 0, 49_999), (1.02, 40_000, 80_000)]
)
def test_agents_share_a_small_budget_until_one_needs_more(usd, was_cut_at, reply):
    run = run_after(v.LimitsSet(usd=usd))

    assert reserve(run, "lead", MODEL, "5m", CONTEXT, 128_000, was_cut_at).max_tokens == reply


def test_tokens_are_limited_without_a_price():
    run = run_after(v.LimitsSet(tokens=12_000))

    assert reserve(run, "lead", UNPRICED, "5m", CONTEXT, MAX_TOKENS).max_tokens == 2000


def test_a_request_that_only_warms_the_cache_needs_no_room_for_a_reply():
    run = run_after(v.LimitsSet(usd=0.021))

    assert reserve(run, "lead", MODEL, "5m", CONTEXT, 0).tokens == CONTEXT


def test_while_another_request_is_in_flight_the_agent_waits_and_the_run_goes_on():
    waiting = out_of_funds(run_after(v.LimitsSet(usd=0.02), IN_FLIGHT), "lead", CONTEXT, now=100)

    assert (waiting.agent, waiting.on, waiting.until) == ("lead", "budget", 102)


@pytest.mark.parametrize(
    ("limits", "used", "option"),
    [
        (v.LimitsSet(usd=1), "$0.99 of the $1 budget", "--budget"),
        (v.LimitsSet(usd=1, tokens=90_000), "$0.99 of the $1 budget", "--budget"),
        (v.LimitsSet(usd=9, tokens=15_000), "5,000 of 15,000 tokens", "--max-tokens"),
    ],
)
def test_a_pause_names_the_limit_that_was_reached(limits, used, option):
    pause = out_of_funds(run_after(limits, spent(0.99, 5000)), "lead", CONTEXT, now=100)

    assert pause.reason.startswith(used) and option in pause.reason


@pytest.mark.parametrize(
    ("hours", "paused", "elapsed", "is_over"),
    [(None, 0, 1e9, False), (1, 0, 3599, False), (1, 0, 3600, True), (1, 600, 4199, False)],
)
def test_hours_are_counted_without_pauses(hours, paused, elapsed, is_over):
    story = Story().add(v.LimitsSet(hours=hours), v.RunPaused("why"))
    story.now += paused
    story.add(v.RunResumed())

    reason = out_of_time(story.run, story.run.started_at + elapsed)

    assert "--max-hours" in reason if is_over else reason is None
