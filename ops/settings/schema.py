"""Every setting, with its default and what it is for."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from events.spec import Effort, Step


def _about(text: str, *, risky: bool = False, **bounds: Any) -> Meta:
    """A risky setting can run programs outside the sandbox, widen it or redirect the key."""
    return Meta(description=text, extra={"risky": risky}, **bounds)


Count = Annotated[int, Meta(gt=0)]
Amount = Annotated[float, Meta(gt=0, le=1e12)]
Rate = Annotated[float, Meta(ge=0, le=1e6)]


class PriceSettings(Struct, frozen=True):
    input: Annotated[Rate, _about("Dollars per million tokens.")]
    output: Annotated[Rate, _about("Likewise.")]
    cache_read: Annotated[Rate | None, _about("Likewise; by default the price of input.")] = None
    cache_write: Annotated[Rate | None, _about("For five minutes; by default as input.")] = None
    cache_write_1h: Annotated[Rate | None, _about("By default as `cache_write`.")] = None


class ModelSettings(Struct, frozen=True):
    window: Annotated[Count | None, _about("Tokens that fit in a request and its reply.")] = None
    max_output: Annotated[Count | None, _about("The longest reply to ask for.")] = None
    cache: Annotated[
        Literal["1h", "5m", "off"] | None, _about("The longest cache lifetime the server takes.")
    ] = None
    thinking: Annotated[bool | None, _about("Ask for adaptive thinking.")] = None
    effort: Annotated[bool | None, _about("Send a role's effort.")] = None
    images: Annotated[bool | None, _about("The model can see images.")] = None
    diagnostics: Annotated[bool | None, _about("Ask the API for the cause of cache misses.")] = None
    silence_seconds: Annotated[Amount | None, _about("How long a stream may be silent.")] = None
    price: Annotated[PriceSettings | None, _about("Overrides the listed price.")] = None


class RoleSettings(Struct, frozen=True):
    based_on: Annotated[str | None, _about("The built-in role that a new one starts from.")] = None
    prompt: Annotated[str | None, _about("The system prompt.")] = None
    prompt_file: Annotated[str | None, _about("The same, from a file beside the settings.")] = None
    tools: Annotated[tuple[str, ...] | None, _about("All the tools that it has.")] = None
    grant: Annotated[
        tuple[str, ...], _about("More tools: web_search, web_fetch, mcp:SERVER, mcp:SERVER/GLOB.")
    ] = ()
    writes: Annotated[
        Literal["nothing", "checkout", "copy"] | None,
        _about("A checkout is merged when the agent reports; a copy is thrown away."),
    ] = None
    only: Annotated[tuple[str, ...] | None, _about("Narrows its writes to these folders.")] = None
    model: Annotated[str | None, _about("Its own model.")] = None
    effort: Annotated[Effort | None, _about("How hard the model thinks.")] = None
    ceiling: Annotated[Count | None, _about("Tokens that its context never exceeds.")] = None
    handoffs: Annotated[bool | None, _about("Hand off early when that is cheaper.")] = None
    delegate: Annotated[str | None, _about("The role that its `dispatch` starts.")] = None


class WorkflowSettings(Struct, frozen=True):
    steps: Annotated[tuple[Step, ...], _about("In order.")]


class Settings(Struct, frozen=True):
    model: Annotated[str, _about("The model for every role that names none.")] = "claude-opus-5-5"
    workflow: Annotated[str, _about("The steps of a run.")] = "default"
    rounds: Annotated[Count, _about("Verdicts before a run is not achieved.")] = 3
    parallel: Annotated[Count, _about("Subagents at work at once.")] = 4
    questions: Annotated[int, _about("The most that the clarifier may ask.", ge=0)] = 6
    budget: Annotated[Amount | Literal["none"], _about('Dollars until a pause, or "none".')] = 50.0
    max_tokens: Annotated[Count | None, _about("Tokens, of all kinds, until a pause.")] = None
    max_hours: Annotated[Amount | None, _about("Hours of running until a pause.")] = None

    setup: Annotated[
        str | None, _about("A command that prepares a clean checkout, such as a build.")
    ] = None
    sandbox: Annotated[
        Literal["auto", "bubblewrap", "landlock", "seatbelt", "none"],
        _about("The first that works, or this one.", risky=True),
    ] = "auto"
    overlays: Annotated[
        bool, _about("Show ignored files and $HOME copy-on-write, where the machine can.")
    ] = True
    private_loopback: Annotated[
        bool, _about("Give each agent its own loopback, where the machine can.", risky=True)
    ] = True
    network: Annotated[bool, _about("`bash` can reach the network.", risky=True)] = True
    allow_write: Annotated[
        tuple[str, ...], _about("More paths that subagents may write.", risky=True)
    ] = ()
    hide: Annotated[tuple[str, ...], _about("More paths that no agent may read.")] = ()
    pass_env: Annotated[
        tuple[str, ...], _about("More variables, or patterns, that commands see.", risky=True)
    ] = ()
    command_seconds: Annotated[Amount, _about("A command's default time limit.")] = 600.0
    command_memory_gb: Annotated[Amount, _about("The memory that a command may use.")] = 8.0
    command_processes: Annotated[Count, _about("The processes that a command may have.")] = 1024

    mcp_start_seconds: Annotated[Amount, _about("How long an MCP server may take to start.")] = 30.0
    mcp_call_seconds: Annotated[Amount, _about("How long an MCP call may take.")] = 300.0

    notify_webhook: Annotated[
        str | None, _about("A URL to POST to when a run needs you or ends.", risky=True)
    ] = None
    notify_command: Annotated[
        str | None, _about("A command to run then, with the same JSON as its input.", risky=True)
    ] = None
    archive_after_hours: Annotated[
        float, _about("Until a finished run's log moves from Redis to disk.", ge=0)
    ] = 168.0

    provider: Annotated[
        Literal["anthropic", "bedrock", "vertex", "foundry"],
        _about("Which of the SDK's clients to use.", risky=True),
    ] = "anthropic"
    redis_url: Annotated[
        str | None, _about("Use this Redis instead of the embedded one.", risky=True)
    ] = None
    allow_open_redis: Annotated[
        bool, _about("Accept a Redis on TCP that has no password.", risky=True)
    ] = False
    lease_seconds: Annotated[
        float, _about("How long a silent process keeps its claims.", ge=0.2, le=3600)
    ] = 10.0
    slots: Annotated[Count, _about("Agents that one worker carries at once.")] = 64
    idle_seconds: Annotated[Amount, _about("Until an idle embedded stack goes away.")] = 60.0
    judge_offers: Annotated[
        tuple[str, ...], _about("Needs that this judge's machine meets, such as permission:gpu.")
    ] = ()
    log_format: Annotated[Literal["text", "json"], _about("Of the stack's own logs.")] = "text"

    models: Annotated[dict[str, ModelSettings], _about("What each model can do.")] = {}
    roles: Annotated[dict[str, RoleSettings], _about("New roles, and changes to others.")] = {}
    workflows: Annotated[dict[str, WorkflowSettings], _about("Other ways to run.")] = {}
