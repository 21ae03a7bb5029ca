"""Enforces a run's limits on money, tokens and time, and pauses the run at one.

Each request first reserves the most that it can cost, so limits hold across all workers.
"""

from math import inf

from events.money import MILLION
from events.spec import Lifetime, Model
from events.state.run import RunState
from events.store.daily import DailyRoom
from events.vocabulary import Parked, Requested, RunPaused
from subagent_worker.model.caching import write_rate

SMALLEST_REPLY = 1024
SMALLEST_SHARE = 8192  # An agent waits for other requests to end, rather than take less.
RETRY_SECONDS = 2.0
NO_DAILY_BUDGET = DailyRoom(inf, 0, 0)


def reserve(
    run: RunState,
    agent: str,
    model: Model,
    lifetime: Lifetime,
    context: int,
    max_tokens: int,
    was_cut_at: int = 0,
    daily: DailyRoom = NO_DAILY_BUDGET,
) -> Requested | None:
    """A request that fits the budget even on a cache miss, or None if none does.

    `max_tokens` is lowered to the agent's share of what is left, so that a small budget still lets
    agents work side by side. After a reply that was cut off, the share is twice that reply.
    """
    input_usd = output_rate = 0.0
    if model.price:
        price = model.price.at(context)
        input_usd = context * max(price.input, write_rate(price, lifetime)) / MILLION
        output_rate = price.output / MILLION
    usd_left = min(run.budget.usd_left, daily.left) - input_usd
    tokens_left = run.budget.tokens_left - context
    fits = min(tokens_left, usd_left / output_rate - 1 if output_rate else inf)
    share = max(SMALLEST_SHARE, 2 * was_cut_at, fits / len(run.agents.live))
    wanted = min(max_tokens, share)
    least = wanted if run.budget.reserved_tokens or daily.reserved else min(wanted, SMALLEST_REPLY)
    if usd_left < 0 or fits < least:
        return None
    reply = int(min(wanted, fits))
    return Requested(agent, reply, context + reply, input_usd + reply * output_rate)


def out_of_funds(run: RunState, agent: str, context: int, now: float) -> Parked | RunPaused:
    """What happens when `reserve` finds no room: a short wait, or a pause of the whole run."""
    budget = run.budget
    if budget.reserved_tokens:  # Most of a reservation comes back with its reply.
        detail = "Other requests have reserved the rest of the budget"
        return Parked(agent, "budget", detail, now + RETRY_SECONDS)
    if budget.tokens_left < context + SMALLEST_REPLY:
        return RunPaused(
            f"{budget.tokens_used:,} of {budget.limits.tokens:,} tokens are used, and the next "
            "request could pass the limit. Raise it with --max-tokens."
        )
    estimate = " (in part an estimate, for replies of unknown cost)" if budget.unbilled_usd else ""
    return RunPaused(
        f"${budget.usd_used:.2f} of the ${budget.limits.usd:g} budget is spent{estimate}, and the "
        "next request could pass it. Raise it with --budget."
    )


def out_of_daily_funds(
    agent: str, budget: float, room: DailyRoom, now: float
) -> Parked | RunPaused:
    """What happens when the daily budget has no room: the agent waits, if that can help."""
    if room.reserved:
        detail = "Other requests have reserved the rest of the daily budget"
        return Parked(agent, "budget", detail, now + RETRY_SECONDS)
    fix = "Raise it with `perennial resume --daily-budget`"
    if not room.frees_at:
        return RunPaused(f"One request could pass the daily budget of ${budget:g}. {fix}.")
    spent = f"All runs have spent ${budget - room.left:.2f} of ${budget:g} in the last 24 hours"
    return Parked(
        agent, "api", f"{spent}, which is the daily budget. {fix}, or wait", room.frees_at
    )


def out_of_time(run: RunState, now: float) -> str | None:
    """The reason to pause, if the run has used up its hours."""
    hours = run.budget.limits.hours
    if hours is None or run.seconds(now) < hours * 3600:
        return None
    return f"It has run for {hours:g} hours. Raise that with --max-hours."
