"""Reservations and bills, as every process folds them."""

import pytest

from events import vocabulary as v
from events.money import Cost, TokenUsage
from events.text import Text
from tests.support.story import Story, dispatched

FIRST, SECOND = v.Requested("sub-1", 10, 600, 0.6), v.Requested("lead", 10, 600, 0.6)


def run_after(*past):
    story = Story().at_work()
    story.then(dispatched(1))
    return story.add(*past).run


def holders(run):
    return [agent.id for agent in run.agents.values() if agent.reservation]


@pytest.mark.parametrize("limits", [v.LimitsSet(usd=1), v.LimitsSet(tokens=1000)])
@pytest.mark.parametrize("race", [(FIRST, SECOND), (SECOND, FIRST)])
def test_of_two_requests_that_race_for_the_last_money_the_earlier_gets_it(limits, race):
    run = run_after(limits, *race)

    assert holders(run) == [race[0].agent]
    assert (run.budget.reserved_usd, run.budget.reserved_tokens) == (0.6, 600)


@pytest.mark.parametrize("limits", [v.LimitsSet(), v.LimitsSet(usd=1.2, tokens=1200)])
def test_both_get_it_if_there_is_enough(limits):
    assert holders(run_after(limits, FIRST, SECOND)) == ["lead", "sub-1"]


def billed(usage=None, cost=None, partial=False):
    return v.Billed("sub-1", "model", 1.0, usage, cost, partial)


USAGE, COST = TokenUsage(input=100), Cost(input=0.1)
# What follows the first request, the dollars and tokens left, and whether the bill may be higher.
CASES = {
    "nothing": ([], 0.4, 400, False),
    "the same request again": (FIRST, 0.4, 400, False),
    "a request that lost, and failed": (
        [SECOND, v.RequestFailed("lead", "server", "")],
        0.4,
        400,
        False,
    ),
    "a bill": (billed(USAGE, COST), 0.9, 900, False),
    "a bill for a broken stream": (billed(USAGE, COST, partial=True), 0.9, 900, True),
    "a bill without a price": (billed(USAGE), 0.4, 900, False),
    "a bill without usage": (billed(), 0.4, 400, False),
    "a fault": (v.RequestFailed("sub-1", "server", ""), 1, 1000, False),
    "the agent's end": (v.AgentEnded("sub-1", "stopped", Text("")), 1, 1000, False),
    "a takeover": (v.Claimed("sub-1", "another worker"), 1, 1000, True),
}


@pytest.mark.parametrize(("later", "usd", "tokens", "lower_bound"), CASES.values(), ids=CASES)
def test_what_is_left_after_a_request(later, usd, tokens, lower_bound):
    budget = run_after(v.LimitsSet(1, 1000), FIRST, later).budget

    assert (budget.usd_left, budget.tokens_left) == (pytest.approx(usd), tokens)
    assert budget.tally.lower_bound == lower_bound


def test_a_reply_without_usage_does_not_count_for_all_the_room_that_it_had():
    budget = run_after(v.Requested("sub-1", 128_000, 128_000, 2.56), billed()).budget

    assert (budget.usd_used, budget.tokens_used) == (pytest.approx(0.64), 32_000)


def test_reservations_leave_no_rounding_error_behind():
    requests = [v.Requested("lead", 1, 1, 0.1), v.Requested("sub-1", 1, 1, 0.2)]
    faults = [v.RequestFailed(each.agent, "server", "") for each in requests]

    assert run_after(v.LimitsSet(usd=1), requests, faults).budget.reserved_usd == 0
