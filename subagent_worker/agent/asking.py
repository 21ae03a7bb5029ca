"""One request to the model: reserve, send, record what came of it."""

import random
import time

from events import vocabulary as v
from events.money import Usage
from subagent_worker.agent import spending
from subagent_worker.agent.room import BYTES_PER_TOKEN
from subagent_worker.agent.shift import Interrupted, Shift
from subagent_worker.model import caching
from subagent_worker.model.faults import PASSING, ModelFault, back_off, fault_of_stop, staggered
from subagent_worker.model.prices import price_of_reply
from subagent_worker.model.request import encode, request_body
from subagent_worker.model.stream import Draft

BUDGET_RETRY_SECONDS = 2.0


async def ask_model(shift: Shift) -> None:
    agent, talk = shift.agent, shift.talk
    now = time.time()
    if (held := await shift.kit.throttle.until(shift.model.name)) > now:
        until = now + staggered(held - now, random.random())
        await shift.record(v.Parked(agent.id, "api", "Rate limited", until))
        return
    client = await shift.kit.models.client()
    request = spending.reserve(
        shift.run, agent.id, shift.model, shift.lifetime, talk.tokens, shift.room.max_output
    )
    if request is None:
        await shift.record(*_out_of_funds(shift))
        return
    idle = now - agent.last_request_at
    await shift.record(request)
    if agent.reservation is None:
        return  # Another agent took the room first.

    body, draft, began = _body(shift, request.max_tokens), Draft(), time.monotonic()
    try:
        await shift.kit.confirm_claims()
        async with shift.interruptible():
            await client.stream(body, shift.model, draft)
        fault = fault_of_stop(draft.stop)
    except ModelFault as error:
        fault = error
    except Interrupted:
        fault = ModelFault("interrupted", "The request was cut off on purpose.")
    seconds = time.monotonic() - began

    if fault:
        maybe_billed = draft.message or fault.fault == "interrupted"
        bills = [_bill(shift, draft, seconds)] if maybe_billed else []
        failed = v.RequestFailed(agent.id, fault.fault, fault.detail)
        await shift.record(*bills, failed, *await _after(shift, fault))
    else:
        misses = _misses(shift, draft, idle)
        await shift.record(_bill(shift, draft, seconds), *misses, await _replied(shift, draft))


def warm_at(shift: Shift) -> float | None:
    """When a waiting agent should renew its cached prefix, if that is still worth it."""
    talk = shift.talk
    if not (talk.last_reply and talk.last_reply.cached) or talk.warming_failed:
        return None
    if not caching.worth_warming(shift.model.price, shift.lifetime, talk.warmings):
        return None
    lifetime = caching.SECONDS[shift.lifetime]
    if time.time() >= shift.agent.last_request_at + lifetime:
        return None  # It is gone already.
    return shift.agent.last_request_at + lifetime * caching.WARM_AT


async def keep_warm(shift: Shift) -> float | None:
    """Renew the prefix if that is due, and return when it next will be."""
    due, agent = warm_at(shift), shift.agent
    if due is None or due > time.time():
        return due
    context = shift.talk.last_reply.context if shift.talk.last_reply else 0
    if request := spending.reserve(shift.run, agent.id, shift.model, shift.lifetime, context, 0):
        await shift.record(request)
    if agent.reservation is None:
        return None
    client, draft, began = await shift.kit.models.client(), Draft(), time.monotonic()
    try:
        async with shift.interruptible():
            await client.warm(_body(shift, 0), shift.model, draft)
    except (ModelFault, Interrupted):
        await shift.record(v.Warmed(agent.id, failed=True))
    else:
        await shift.record(_bill(shift, draft, time.monotonic() - began), v.Warmed(agent.id))
    return warm_at(shift)


def _body(shift: Shift, max_tokens: int) -> bytes:
    talk = shift.talk
    return request_body(
        prefix=talk.prefix,
        messages=talk.messages if max_tokens else talk.messages[: talk.end.message + 1],
        # Marking where the last request ended finds its entry, however many blocks came since.
        breakpoints=[spot for spot in (talk.answered, talk.end) if spot],
        lifetime=shift.lifetime,
        model=shift.model,
        effort=shift.role.effort,
        max_tokens=max_tokens,
        previous=talk.last_reply.message if talk.last_reply else None,
    )


def _out_of_funds(shift: Shift) -> list[v.Event]:
    if shift.run.reserved_tokens:  # Most of a reservation comes back with its reply.
        detail = "Other requests have reserved the rest of the budget"
        return [v.Parked(shift.agent.id, "budget", detail, time.time() + BUDGET_RETRY_SECONDS)]
    return [v.RunPaused(spending.limit_reached(shift.run, shift.talk.tokens))]


def _bill(shift: Shift, draft: Draft, seconds: float) -> v.Billed:
    model = str(draft.message.get("model") or shift.model.name)[:200]
    usage = draft.usage or (None if draft.complete else Usage())
    price = price_of_reply(model, shift.model, shift.view.spec)
    cost = price.of(usage) if price and usage else None
    return v.Billed(shift.agent.id, model, round(seconds, 3), usage, cost, not draft.complete)


async def _replied(shift: Shift, draft: Draft) -> v.Replied:
    talk, usage = shift.talk, draft.usage
    reply = encode(draft.reply(talk.tool_ids, talk.turns))
    return v.Replied(
        shift.agent.id,
        await shift.store(reply),
        draft.stop[:60],
        context=usage.context if usage and usage.context else talk.tokens,
        output=usage.output if usage else len(reply) // BYTES_PER_TOKEN,
        characters=len(reply),
        cached=usage.cache_read + usage.cache_write if usage else 0,
        message=str(draft.message.get("id") or "")[:200] or None,
    )


def _misses(shift: Shift, draft: Draft, idle: float) -> list[v.Event]:
    before, usage = shift.talk.last_reply, draft.usage
    if not (before and usage and (tokens := caching.tokens_missed(before.cached, usage))):
        return []
    if idle >= caching.SECONDS[shift.lifetime] or shift.talk.faults:
        cause = "after_fault" if shift.talk.faults else "expired"
        return [v.CacheMissed(shift.agent.id, cause, tokens, expected=True)]
    return [v.CacheMissed(shift.agent.id, (draft.miss_reason or "unknown")[:60], tokens)]


async def _after(shift: Shift, fault: ModelFault) -> list[v.Event]:
    """What follows from a fault. Where nothing does, the next move deals with it."""
    if fault.fault in PASSING:
        now, failures = time.time(), len(shift.talk.faults) + 1
        until = now + back_off(failures, fault.retry_after, random.random())
        if fault.fault == "rate_limit":
            shared = until if fault.retry_after is None else now + fault.retry_after
            await shift.kit.throttle.hold(shift.model.name, shared)
        return [v.Parked(shift.agent.id, "api", fault.detail, until)]
    no_history_to_drop = fault.fault in ("too_long", "history") and shift.talk.turns == 0
    if fault.fault in ("key", "payment", "setting") or no_history_to_drop:
        return [v.RunPaused(fault.detail)]
    if fault.fault == "refusal" and shift.agent.start.parent is None:
        return [v.RunPaused(f"The model refused to go on as {shift.agent.id}. Reword the task.")]
    return []
