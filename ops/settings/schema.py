"""Every setting, with its default and what it is for."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from events.spec import Effort, Step


def _about(text: str, *, risky: bool = False, **bounds: Any) -> Meta:
    """Describe a setting. A risky one can escape or widen the sandbox, or redirect the key."""
    return Meta(description=text, extra={"risky": risky}, **bounds)


Count = Annotated[int, Meta(gt=0)]
Amount = Annotated[float, Meta(gt=0, le=1e12)]
Rate = Annotated[float, Meta(ge=0, le=1e6)]


class PriceSettings(Struct, frozen=True):
    input: Annotated[Rate, _about("Dollars per million input tokens.")]
    output: Annotated[Rate, _about("Dollars per million output tokens.")]
    cache_read: Annotated[Rate | None, _about("For cache reads. Default: `input`.")] = None
    cache_write: Annotated[Rate | None, _about("To cache for 5 minutes. Default: `input`.")] = None
    cache_write_1h: Annotated[Rate | None, _about("For 1 hour. Default: `cache_write`.")] = None


class ModelSettings(Struct, frozen=True):
    window: Annotated[Count | None, _about("The context window, in tokens.")] = None
    max_output: Annotated[Count | None, _about("The most tokens to ask for in a reply.")] = None
    cache: Annotated[
        Literal["1h", "5m", "off"] | None, _about("The longest cache lifetime the server takes.")
    ] = None
    thinking: Annotated[bool | None, _about("Ask for adaptive thinking.")] = None
    thinking_summaries: Annotated[bool | None, _about("Ask to see its reasoning.")] = None
    eager_input: Annotated[bool | None, _about("Have tool input streamed as it comes.")] = None
    strict: Annotated[bool | None, _about("Have the API hold calls to their schemas.")] = None
    system_messages: Annotated[bool | None, _about("Send notices as system messages.")] = None
    resumption: Annotated[bool | None, _about("Resume a reply that was cut off.")] = None
    effort: Annotated[bool | None, _about("Send each role's `effort` to the API.")] = None
    images: Annotated[bool | None, _about("The model can see images.")] = None
    diagnostics: Annotated[bool | None, _about("Ask the API for the cause of cache misses.")] = None
    silence_seconds: Annotated[Amount | None, _about("Time limit for a silent stream.")] = None
    price: Annotated[PriceSettings | None, _about("Overrides the listed price.")] = None


class RoleSettings(Struct, frozen=True):
    based_on: Annotated[str | None, _about("The built-in role that this role extends.")] = None
    prompt: Annotated[str | None, _about("The system prompt.")] = None
    prompt_file: Annotated[str | None, _about("A file that holds the system prompt.")] = None
    tools: Annotated[tuple[str, ...] | None, _about("The role's full list of tools.")] = None
    grant: Annotated[
        tuple[str, ...], _about("More tools: web_search, web_fetch, mcp:SERVER, mcp:SERVER/GLOB.")
    ] = ()
    writes: Annotated[
        Literal["nothing", "checkout", "copy"] | None,
        _about("Where agents write. A checkout is merged at the end; a copy is discarded."),
    ] = None
    only: Annotated[tuple[str, ...] | None, _about("The only folders agents may write to.")] = None
    model: Annotated[str | None, _about("The model for this role.")] = None
    effort: Annotated[Effort | None, _about("How hard the model thinks.")] = None
    ceiling: Annotated[Count | None, _about("The largest context allowed, in tokens.")] = None
    handoffs: Annotated[bool | None, _about("Reset the context early if that is cheaper.")] = None
    delegate: Annotated[str | None, _about("The role of the subagents that it starts.")] = None


class WorkflowSettings(Struct, frozen=True):
    steps: Annotated[tuple[Step, ...], _about("The workflow's steps, in order.")]


class Settings(Struct, frozen=True):
    model: Annotated[str, _about("The default model for all roles.")] = "claude-opus-5-5"
    fallback_model: Annotated[
        str | None, _about('Takes over after a refusal, or "none". Default: an earlier Claude.')
    ] = None
    workflow: Annotated[str, _about("The name of the workflow to run.")] = "default"
    rounds: Annotated[Count, _about("Rounds of work and judging before a run gives up.")] = 3
    review: Annotated[
        bool, _about("Have the judge read the work against the brief, once every check passes.")
    ] = True
    changed_tests: Annotated[
        Literal["judge", "ask"],
        _about("Who clears a changed test that `--may-change` does not name: the judge, or you."),
    ] = "judge"
    follow_head: Annotated[
        bool,
        _about("Run the checks after each merge. Turn it off if they are dear or have effects."),
    ] = True
    parallel: Annotated[Count, _about("The most subagents that work at the same time.")] = 4
    questions: Annotated[int, _about("The most clarifying questions to ask you.", ge=0)] = 6
    ask_timeout: Annotated[
        Amount | None, _about("Minutes until an agent goes on without your answer.")
    ] = None
    ask_budget: Annotated[Amount, _about("The most dollars that one `ask` may cost.")] = 0.5
    budget: Annotated[
        Amount | Literal["none"], _about('Pause at this many dollars, or "none".')
    ] = 50.0
    max_tokens: Annotated[Count | None, _about("Pause after this many tokens in total.")] = None
    max_hours: Annotated[Amount | None, _about("Pause after this many hours of running.")] = None

    max_runs: Annotated[
        Count | None, _about("The most runs that work at once. The others wait, in order.")
    ] = None
    daily_budget: Annotated[
        Amount | Literal["none"], _about('Dollars for all runs in any 24 hours, or "none".')
    ] = "none"
    setup: Annotated[
        str | None, _about("A command that prepares a clean checkout, such as a build.")
    ] = None
    sandbox: Annotated[
        Literal["auto", "bubblewrap", "landlock", "seatbelt", "none"],
        _about("The sandbox for commands. `auto` takes the first that works.", risky=True),
    ] = "auto"
    overlays: Annotated[
        bool, _about("Show ignored files and $HOME copy-on-write, where the machine can.")
    ] = True
    private_loopback: Annotated[
        bool, _about("Give each agent its own loopback, where the machine can.", risky=True)
    ] = True
    network: Annotated[bool, _about("Let `bash` use the network.", risky=True)] = True
    allow_write: Annotated[
        tuple[str, ...], _about("More paths that subagents may write.", risky=True)
    ] = ()
    hide: Annotated[tuple[str, ...], _about("More paths that no agent may read.")] = ()
    pass_env: Annotated[
        tuple[str, ...], _about("More variables (or globs) to pass to commands.", risky=True)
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
        str | None, _about("A command that gets the webhook's JSON on stdin.", risky=True)
    ] = None
    intake: Annotated[
        tuple[str, ...], _about("The clones whose forge `intake` watches.", risky=True)
    ] = ()
    intake_label: Annotated[str, _about("The label that starts a run.", min_length=1)] = "perennial"
    intake_seconds: Annotated[Amount, _about("How long `intake` waits between polls.")] = 30.0
    intake_follow_ups: Annotated[
        int, _about("The most follow-ups that reviews and a failed CI may start.", ge=0)
    ] = 5
    archive_after_hours: Annotated[
        float, _about("Hours until a finished run's log moves from Redis to disk.", ge=0)
    ] = 168.0

    provider: Annotated[
        Literal["anthropic", "bedrock", "vertex", "foundry"],
        _about("The service that hosts the model.", risky=True),
    ] = "anthropic"
    redis_url: Annotated[
        str | None, _about("Use this Redis instead of the embedded one.", risky=True)
    ] = None
    redis_replicas: Annotated[
        int, _about("How many of Redis's replicas must have an event before it counts.", ge=0)
    ] = 0
    store_url: Annotated[
        str | None,
        _about("Keep runs in this object store, so that hosts share no disk.", risky=True),
    ] = None
    upload: Annotated[
        tuple[str, ...],
        _about("Ignored, secret or encrypted files (globs) that may go to the store.", risky=True),
    ] = ()
    cache_gb: Annotated[Amount, _about("How much of the store a host keeps in its home.")] = 20.0
    drain_seconds: Annotated[
        float, _about("With a store, how long a stopping worker lets commands finish.", ge=0)
    ] = 600.0
    allow_open_redis: Annotated[
        bool, _about("Accept a Redis on TCP that has no password.", risky=True)
    ] = False
    lease_seconds: Annotated[
        float, _about("Seconds until a silent process's work is taken over.", ge=0.2, le=3600)
    ] = 10.0
    slots: Annotated[Count, _about("The most agents that one worker runs at the same time.")] = 64
    idle_seconds: Annotated[Amount, _about("Idle time until background services stop.")] = 60.0
    judge_offers: Annotated[
        tuple[str, ...], _about("What this judge's machine provides, such as permission:gpu.")
    ] = ()
    log_format: Annotated[Literal["text", "json"], _about("The format of service logs.")] = "text"

    models: Annotated[dict[str, ModelSettings], _about("What each model can do.")] = {}
    roles: Annotated[dict[str, RoleSettings], _about("New roles, and changes to others.")] = {}
    workflows: Annotated[dict[str, WorkflowSettings], _about("Your own workflows.")] = {}

    @property
    def daily_usd(self) -> float | None:
        return None if self.daily_budget == "none" else self.daily_budget
