"""Reserving the most that a request can cost, so that limits hold across all workers."""

from events.money import MILLION
from events.spec import Lifetime, Model
from events.state.run import RunState
from events.vocabulary import Requested
from subagent_worker.model.caching import write_rate

SMALLEST_REPLY = 1024


def reserve(
    run: RunState, agent: str, model: Model, lifetime: Lifetime, context: int, max_tokens: int
) -> Requested | None:
    """The request that fits, as if it missed the cache. None if there is no room for one.

    The last agent at work may have a shorter reply, so that a small budget can still be used.
    """
    input_usd = output_rate = 0.0
    if model.price:
        price = model.price.at(context)
        input_usd = context * max(price.input, write_rate(price, lifetime)) / MILLION
        output_rate = price.output / MILLION
    usd_left = run.usd_left - input_usd
    fits = min(run.tokens_left - context, usd_left / output_rate - 1 if output_rate else max_tokens)
    least = max_tokens if run.reserved_tokens else min(max_tokens, SMALLEST_REPLY)
    if usd_left < 0 or fits < least:
        return None
    reply = int(min(max_tokens, fits))
    return Requested(agent, reply, context + reply, input_usd + reply * output_rate)


def limit_reached(run: RunState, context: int) -> str:
    if run.tokens_left < context + SMALLEST_REPLY:
        return (
            f"{run.tally.tokens:,} of {run.limits.tokens:,} tokens are used, and the next request "
            "could pass the limit. Raise it with --max-tokens."
        )
    return (
        f"${run.tally.known_usd:.2f} of the ${run.limits.usd:g} budget is spent, and the next "
        "request could pass it. Raise it with --budget."
    )
