"""One request to the model: reserve its cost, send it, and record the reply or the retry."""

import random
import time

from events import vocabulary as v
from events.money import TokenUsage
from subagent_worker.agent import spending
from subagent_worker.agent.session import AgentSession, Interrupted
from subagent_worker.context.budget import BYTES_PER_TOKEN
from subagent_worker.model import caching, faults
from subagent_worker.model.faults import ModelFault, back_off, fault_of_stop, staggered
from subagent_worker.model.prices import price_of_reply
from subagent_worker.model.request import encode, request_body
from subagent_worker.model.stream import PartialReply


async def ask_model(session: AgentSession) -> None:
    agent, conversation = session.agent, session.conversation
    now = time.time()
    if (held := await session.services.throttle.until(session.model.name)) > now:
        until = now + staggered(held - now, random.random())
        await session.record(v.Parked(agent.id, "api", "Rate limited", until))
        return
    client = await session.services.models.client()
    request = _reserve(session, conversation.tokens, session.context_budget.max_output)
    if request is None:
        await session.record(spending.out_of_funds(session.run, agent.id, conversation.tokens, now))
        return
    idle = now - agent.last_request_at
    await session.record(request)
    if agent.reservation is None:
        return  # Another agent reserved the remaining budget first.

    body, draft, began = _body(session, request.max_tokens), PartialReply(), time.monotonic()
    try:
        await session.services.confirm_claims()
        async with session.interruptible():
            await client.stream(body, session.model, draft)
        fault = fault_of_stop(draft.stop)
    except ModelFault as error:
        fault = error
    except Interrupted:
        fault = ModelFault("interrupted", "The request was cut off on purpose.")
    seconds = time.monotonic() - began

    if fault:
        maybe_billed = draft.message or fault.fault == "interrupted"
        bills = [_bill(session, draft, seconds)] if maybe_billed else []
        failed = v.RequestFailed(agent.id, fault.fault, fault.detail)
        await session.record(*bills, failed, *await _retry_or_pause(session, fault))
    else:
        bill, misses = _bill(session, draft, seconds), _misses(session, draft, idle)
        await session.record(bill, *misses, await _replied(session, draft))


def warm_at(session: AgentSession) -> float | None:
    """When a waiting agent should renew its cached prefix, if that is still worth it."""
    conversation, reply = session.conversation, session.conversation.last_reply
    if not (reply and reply.cached) or conversation.warming_failed:
        return None
    if not caching.worth_warming(session.model.price, session.lifetime, conversation.warmings):
        return None
    lifetime = caching.SECONDS[session.lifetime]
    if time.time() >= session.agent.last_request_at + lifetime:
        return None  # It is gone already.
    return session.agent.last_request_at + lifetime * caching.WARM_AT


async def keep_warm(session: AgentSession) -> float | None:
    """Renew the prefix if that is due, and return when it next will be."""
    due, agent = warm_at(session), session.agent
    if due is None or due > time.time():
        return due
    context = session.conversation.last_reply.context if session.conversation.last_reply else 0
    if request := _reserve(session, context, 0):
        await session.record(request)
    if agent.reservation is None:
        return None
    client, draft, began = await session.services.models.client(), PartialReply(), time.monotonic()
    try:
        async with session.interruptible():
            await client.warm(_body(session, 0), session.model, draft)
    except (ModelFault, Interrupted):
        await session.record(v.Warmed(agent.id, failed=True))
    else:
        await session.record(_bill(session, draft, time.monotonic() - began), v.Warmed(agent.id))
    return warm_at(session)


def _reserve(session: AgentSession, context: int, max_tokens: int) -> v.Requested | None:
    agent, model = session.agent.id, session.model
    return spending.reserve(session.run, agent, model, session.lifetime, context, max_tokens)


def _body(session: AgentSession, max_tokens: int) -> bytes:
    conversation = session.conversation
    return request_body(
        prefix=conversation.prefix,
        messages=conversation.messages
        if max_tokens
        else conversation.messages[: conversation.end.message + 1],
        # A breakpoint at the previous request's end lets the API find its cache entry.
        breakpoints=[spot for spot in (conversation.answered, conversation.end) if spot],
        lifetime=session.lifetime,
        model=session.model,
        effort=session.role.effort,
        max_tokens=max_tokens,
        previous=conversation.last_reply.message if conversation.last_reply else None,
    )


def _bill(session: AgentSession, draft: PartialReply, seconds: float) -> v.Billed:
    model = str(draft.message.get("model") or session.model.name)[:200]
    usage = draft.usage or (None if draft.complete else TokenUsage())
    price = price_of_reply(model, session.model, session.view.spec)
    cost = price.of(usage) if price and usage else None
    return v.Billed(session.agent.id, model, round(seconds, 3), usage, cost, not draft.complete)


async def _replied(session: AgentSession, draft: PartialReply) -> v.Replied:
    conversation, usage = session.conversation, draft.usage
    reply = encode(draft.reply(conversation.tool_ids, conversation.turns))
    return v.Replied(
        session.agent.id,
        await session.store(reply),
        draft.stop[:60],
        context=usage.context if usage and usage.context else conversation.tokens,
        output=usage.output if usage else len(reply) // BYTES_PER_TOKEN,
        characters=len(reply),
        cached=usage.cache_read + usage.cache_write if usage else 0,
        message=str(draft.message.get("id") or "")[:200] or None,
    )


def _misses(session: AgentSession, draft: PartialReply, idle: float) -> list[v.Event]:
    before, usage = session.conversation.last_reply, draft.usage
    if not (before and usage and (tokens := caching.tokens_missed(before.cached, usage))):
        return []
    if idle >= caching.SECONDS[session.lifetime] or session.conversation.faults:
        cause = "after_fault" if session.conversation.faults else "expired"
        return [v.CacheMissed(session.agent.id, cause, tokens, expected=True)]
    return [v.CacheMissed(session.agent.id, (draft.miss_reason or "unknown")[:60], tokens)]


async def _retry_or_pause(session: AgentSession, fault: ModelFault) -> list[v.Event]:
    """After a transient fault such as a 529, park until the retry. There is no limit on tries.

    A fault that needs a person pauses the run. Any other is left to `next_move`.
    """
    if fault.fault in faults.TRANSIENT:
        now, failures = time.time(), len(session.conversation.faults) + 1
        until = now + back_off(failures, fault.retry_after, random.random())
        if fault.fault == "rate_limit":
            shared = until if fault.retry_after is None else now + fault.retry_after
            await session.services.throttle.hold(session.model.name, shared)
        return [v.Parked(session.agent.id, "api", fault.detail, until)]
    no_history_to_drop = fault.fault in ("too_long", "history") and session.conversation.turns == 0
    if fault.fault in faults.NEEDS_PERSON or no_history_to_drop:
        return [v.RunPaused(fault.detail)]
    if fault.fault == "refusal" and session.agent.kind != "subagent":
        return [v.RunPaused(f"The model refused to go on as {session.agent.id}. Reword the task.")]
    return []
