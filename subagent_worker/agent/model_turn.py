"""One request to the model: reserve its cost, send it, and record the reply or the retry."""

import random
import time
from functools import partial

from msgspec import structs

from events import clock
from events import vocabulary as v
from events.money import TokenUsage
from events.store import daily
from subagent_worker.agent import spending
from subagent_worker.agent.session import AgentSession, Interrupted
from subagent_worker.context.budget import BYTES_PER_TOKEN
from subagent_worker.model import caching, faults
from subagent_worker.model.faults import ModelFault, back_off, fault_of_stop, staggered
from subagent_worker.model.prices import price_of_reply
from subagent_worker.model.request import RequestBody, encode, request_body
from subagent_worker.model.stream import PartialReply

FREE_TOKENS = 1_000  # A failure after so little output costs next to nothing.


async def ask_model(session: AgentSession) -> None:
    agent, conversation = session.agent, session.conversation
    now = clock.now()
    if (held := await session.services.throttle.until(session.model.name)) > now:
        until = now + staggered(held - now, random.random())
        await session.record(v.Parked(agent.id, "api", "Rate limited", until))
        return
    client = await session.services.models.client()
    request = await _reserve(
        session, conversation.tokens, session.context_budget.reply_tokens(conversation.tokens)
    )
    if not isinstance(request, v.Requested):
        await session.record(request)
        return
    idle = now - agent.last_request_at
    await session.record(request)
    session.checkpoints.begin()
    if agent.reservation is None:
        return  # Another agent reserved the remaining budget first.

    body, draft = _body(session, request.max_tokens), PartialReply(conversation.part)
    began = time.monotonic()
    try:
        await session.services.confirm_claims()
        async with session.interruptible():
            await client.stream(body, draft)
        fault = fault_of_stop(draft.stop, draft.stop_details, session.model.name)
    except ModelFault as error:
        # A reply that breaks off late is paid for, so it must not be repeated as in an outage.
        is_paid_for = error.fault in faults.TRANSIENT and draft.streamed_tokens > FREE_TOKENS
        fault = ModelFault("stream", error.detail, error.retry_after) if is_paid_for else error
    except Interrupted:
        fault = ModelFault("interrupted", "The request was cut off on purpose.")
    seconds = time.monotonic() - began

    if fault:
        maybe_billed = draft.message or fault.fault == "interrupted"
        bills = [_bill(session, draft, seconds)] if maybe_billed else []
        failed = v.RequestFailed(agent.id, fault.fault, fault.detail, fault.feature)
        await session.record(*bills, failed, *await _wait_to_retry(session, fault))
    else:
        bill, misses = _bill(session, draft, seconds), _misses(session, draft, idle)
        await session.record(bill, *misses, await _replied(session, draft))


def warm_at(session: AgentSession) -> float | None:
    """When a waiting agent should renew its cached prefix, if that is still worth it."""
    conversation, reply = session.conversation, session.conversation.last_reply
    if not (reply and reply.cached) or conversation.warming_failed:
        return None
    if conversation.model not in (None, session.model.name):
        return None  # The cache is the old model's, and the new one would refuse its thinking.
    if not caching.worth_warming(session.model.price, session.lifetime, conversation.warmings):
        return None
    lifetime = caching.SECONDS[session.lifetime]
    if clock.now() >= session.agent.last_request_at + lifetime:
        return None  # It is gone already.
    return session.agent.last_request_at + lifetime * caching.WARM_AT


async def keep_warm(session: AgentSession) -> float | None:
    """Renew the prefix if that is due, and return when it next will be."""
    due, agent = warm_at(session), session.agent
    if due is None or due > clock.now():
        return due
    context = session.conversation.last_reply.context if session.conversation.last_reply else 0
    if isinstance(request := await _reserve(session, context, 0), v.Requested):
        await session.record(request)
    if agent.reservation is None:
        return None
    client, draft, began = await session.services.models.client(), PartialReply(), time.monotonic()
    try:
        async with session.interruptible():
            await client.warm(_body(session, 0), draft)
    except (ModelFault, Interrupted):
        await session.record(v.Warmed(agent.id, failed=True))
    else:
        await session.record(_bill(session, draft, time.monotonic() - began), v.Warmed(agent.id))
    return warm_at(session)


async def _reserve(
    session: AgentSession, context: int, max_tokens: int
) -> v.Requested | v.Parked | v.RunPaused:
    conversation, last = session.conversation, session.conversation.last_reply
    was_cut_at = conversation.part_tokens or (last.output if last and conversation.cut_offs else 0)
    agent, model, lifetime = session.agent.id, session.model, session.lifetime
    run, redis = session.run, session.view.log.redis
    fitting = partial(
        spending.reserve, run, agent, model, lifetime, context, max_tokens, was_cut_at
    )
    budget = session.view.spec.daily_budget or session.services.daily_budget
    while (request := fitting()) and budget:
        room = await daily.reserve(redis, budget, run.id, agent)
        if (request := fitting(room)) is None:
            return spending.out_of_daily_funds(agent, budget, room, clock.now())
        if request.usd <= (await daily.reserve(redis, budget, run.id, agent, request.usd)).left:
            break
    return request or spending.out_of_funds(run, agent, context, clock.now())


def _body(session: AgentSession, max_tokens: int) -> RequestBody:
    conversation, end = session.conversation, session.conversation.end
    # With resumption on, the API lets only a token continue a turn.
    lacks_token = conversation.part is None and conversation.messages[-1].role == "assistant"
    features = [
        feature
        for feature in conversation.features
        if getattr(session.model, feature)
        and not (feature == "resumption" and (lacks_token or not max_tokens))
    ]
    return request_body(
        prefix=conversation.prefix,
        messages=conversation.to_send if max_tokens else conversation.messages[: end.message + 1],
        # A breakpoint at the previous request's end lets the API find its cache entry.
        breakpoints=[spot for spot in (conversation.answered, end) if spot],
        lifetime=session.lifetime,
        model=session.model,
        features=features,
        effort=session.role.effort,
        max_tokens=max_tokens,
        previous=conversation.last_reply.message if conversation.last_reply else None,
        token=conversation.part.token if conversation.part else None,
    )


def _bill(session: AgentSession, draft: PartialReply, seconds: float) -> v.Billed:
    asked, is_partial, usage = session.model, not draft.complete, draft.usage
    model = str(draft.message.get("model") or asked.name)[:200]
    if is_partial:
        usage = usage or TokenUsage()
        usage = structs.replace(usage, output=max(usage.output, draft.streamed_tokens))
    price = price_of_reply(model, asked, session.view.spec)
    cost = price.of(usage) if price and usage else None
    budgeted = asked.price.of(usage).total if asked.price and usage and not cost else None
    return v.Billed(session.agent.id, model, round(seconds, 3), usage, cost, is_partial, budgeted)


async def _replied(session: AgentSession, draft: PartialReply) -> v.Replied | v.ReplyPaused:
    conversation, usage = session.conversation, draft.usage
    output = usage.output if usage else draft.streamed_tokens
    if part := draft.part():
        return v.ReplyPaused(session.agent.id, await session.store(encode(part)), output)
    reply = encode(draft.reply(conversation.tool_ids, conversation.turns))
    cached = usage.cache_read + usage.cache_write if usage else 0
    if usage and usage.context and not (draft.used_server_tools or conversation.part):
        context = usage.context
    else:  # With the API's own tools, usage is the sum of several calls to the model.
        context = conversation.tokens - conversation.part_tokens
        output = max(output + conversation.part_tokens, len(reply) // BYTES_PER_TOKEN)
        cached = min(cached, conversation.last_reply.cached if conversation.last_reply else 0)
    message = str(draft.message.get("id") or "")[:200] or None
    stored, stop = await session.store(reply), draft.stop[:60]
    return v.Replied(session.agent.id, stored, stop, context, output, len(reply), cached, message)


def _misses(session: AgentSession, draft: PartialReply, idle: float) -> list[v.Event]:
    before, usage = session.conversation.last_reply, draft.usage
    if not (before and usage and (tokens := caching.tokens_missed(before.cached, usage))):
        return []
    if idle >= caching.SECONDS[session.lifetime] or session.conversation.faults:
        cause = "after_fault" if session.conversation.faults else "expired"
        return [v.CacheMissed(session.agent.id, cause, tokens, expected=True)]
    return [v.CacheMissed(session.agent.id, (draft.miss_reason or "unknown")[:60], tokens)]


async def _wait_to_retry(session: AgentSession, fault: ModelFault) -> list[v.Event]:
    """After a transient fault such as a 529, park. `recovery.py` decides what comes next."""
    if fault.fault not in faults.TRANSIENT:
        return []
    now, failures = clock.now(), len(session.conversation.faults) + 1
    until = now + back_off(failures, fault.retry_after, random.random())
    if fault.fault == "rate_limit":
        shared = until if fault.retry_after is None else now + fault.retry_after
        await session.services.throttle.hold(session.model.name, shared)
    return [v.Parked(session.agent.id, "api", fault.detail, until)]
