"""Going on with a paused run, or following up a finished one."""

from collections.abc import Mapping

from msgspec import Struct, json, structs

from coordinator import goals, limits
from coordinator.facts import Facts
from coordinator.goals import freeze
from coordinator.requests.messages import message, say, tidy
from events.decision import NOTHING, Decision, record
from events.errors import InputError
from events.spec import McpServer, Model, Role, Spec
from events.state.run import RunState
from events.text import name_of
from events.vocabulary import HandoffRequested, Respecified, RunReopened, RunResumed


class CurrentSettings(Struct, frozen=True):
    """The settings that a resume takes up. All others stay as they were when the run started."""

    credentials: str | None
    models: dict[str, Model]
    roles: dict[str, Role]
    mcp: dict[str, McpServer]
    allow_write: tuple[str, ...]
    handoff: bool = False  # Every agent is to start a fresh conversation.
    shared_limits: dict[str, float | None] = {}  # `max_runs` and `daily_budget`, if they are set.


def resume(
    run: RunState,
    facts: Facts,
    text: str | None = None,
    new_limits: Mapping[str, float | None] | None = None,
    settings: CurrentSettings | None = None,
) -> Decision:
    """Lift a pause, and queue all open work again. With `text`, a finished run is reopened."""
    if run.ended and text is None:
        return NOTHING
    if run.closing and text is not None:
        raise InputError(f"Run {run.id} is just ending. Try again in a moment.")
    decision, spec = NOTHING, _revised(facts.spec, settings) if settings else facts.spec
    if spec != facts.spec:
        decision += record(Respecified(name_of(data := json.encode(spec))), blobs=[data])
    for role in spec.roles:
        if settings and (settings.handoff or _tools_of(role, spec) != _tools_of(role, facts.spec)):
            decision += record(HandoffRequested(role, insists=settings.handoff))
    revised = limits.changed(run.budget.limits, new_limits or {}, spec.models)
    if (revised := limits.for_models(revised, run.budget, spec.models)) != run.budget.limits:
        decision += record(revised)
    if text is None:
        return decision + record(RunResumed())
    if not run.ended:
        return decision + say(run, facts, text) + record(RunResumed())
    if facts.goal:  # A follow-up is judged too.
        decision += freeze(goals.amend_goal(run, facts.goal, [goals.of_text(tidy(text))]))
    return decision + record(RunReopened()) + message(text)


def _revised(spec: Spec, settings: CurrentSettings) -> Spec:
    writable = tuple(dict.fromkeys((*spec.confinement.allow_write, *settings.allow_write)))
    return structs.replace(
        spec,
        credentials=settings.credentials,
        models=settings.models,
        roles=settings.roles,
        mcp=settings.mcp,
        confinement=structs.replace(spec.confinement, allow_write=writable),
        **settings.shared_limits,
    )


def _tools_of(name: str, spec: Spec) -> object:
    """What decides a role's tool definitions, which are fixed for a conversation."""
    role = spec.roles[name]
    return set(role.tools), {server: spec.mcp.get(server) for server, _ in role.mcp_grants}
