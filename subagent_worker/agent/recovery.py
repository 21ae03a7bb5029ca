"""What an agent does after a failed request or a change of model, as pure functions."""

from collections.abc import Sequence

from events.spec import Feature, Model, Spec
from events.state.agents import AgentState
from events.vocabulary import RequestFailed
from subagent_worker.agent.move_kinds import Adapt, End, Move, Pause, StartConversation
from subagent_worker.context.conversation import Conversation
from subagent_worker.model import faults

# How often each fault may come without a reply. Outages and rate limits are waited out.
MOST_TRIES = {"stream": 5, "malformed": 4}


def to_fit(
    model: Model, usable: Sequence[Feature], conversation: Conversation, agent: AgentState
) -> Move | None:
    """What a conversation needs first, if its model or that model's settings have changed."""
    if conversation.images and not model.images:
        return shorten_or_restart(conversation, f"{model.name} cannot see its images.")
    if conversation.model is None:
        return None
    if conversation.model != model.name:
        return Adapt("model", f"{agent.id} goes on with {model.name}.")
    if not set(usable) <= set(conversation.features) <= set(model.features):
        return Adapt("feature", f"{agent.id} goes on with the new settings of {model.name}.")
    return None


def after_faults(
    recent: Sequence[RequestFailed], conversation: Conversation, agent: AgentState, spec: Spec
) -> Move | None:
    """What to do after failed requests. None means to send the request again.

    `recent` has the failures since the last reply or resume.
    """
    last = recent[-1]
    if last.feature:
        return Adapt("feature", last.detail, last.feature)
    if last.fault == "refusal":
        return _after_refusal(last, agent, spec)
    if conversation.has_thinking and faults.blames_thinking(last.detail):
        # It is bound to an organisation too, and no event says which one a key belongs to.
        return Adapt("model", f"{agent.id} goes on without its earlier thinking. {last.detail}")
    insists = agent.handoff and agent.handoff.insists and last.fault == "unknown"
    if conversation.turns and (last.fault in faults.OF_HISTORY or insists):
        return shorten_or_restart(conversation, last.detail)
    if last.fault in (*faults.NEEDS_PERSON, *faults.OF_HISTORY):
        return Pause(last.detail)
    tries = sum(each.fault == last.fault for each in recent)
    if tries >= MOST_TRIES.get(last.fault, tries + 1):
        return Pause(f"{agent.id} got no usable reply in {tries} tries. {last.detail}")
    return None


def shorten_or_restart(conversation: Conversation, why: str) -> Move:
    """A conversation that cannot be sent may still give a handoff note, once it is shortened."""
    return StartConversation("forced", why) if conversation.is_shortened else Adapt("history", why)


def _after_refusal(refusal: RequestFailed, agent: AgentState, spec: Spec) -> Move:
    model = spec.model_of(agent.role)
    if model.fallback and agent.refused_by != model.name:
        return Adapt("refusal", f"{refusal.detail} {agent.id} goes on with {model.fallback}.")
    if agent.kind == "subagent":
        return End("failed", refusal.detail)
    fix = "Try another with `perennial resume --model NAME`, or set this role's `model`."
    return Pause(f"{agent.id}: {refusal.detail} {fix}")
