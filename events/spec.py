"""The settings that are fixed when a run starts, so that no later edit or upgrade alters them."""

from typing import Annotated, Any, Literal, get_args

from msgspec import Meta, Struct, field

from events.money import Price

Effort = Literal["low", "medium", "high", "xhigh", "max"]
Lifetime = Literal["5m", "1h"]
Document = Literal["brief", "goal"]
# What a request can do without, if a server refuses it. Each is a field of `Model`.
Feature = Literal[
    "effort",
    "thinking",
    "thinking_summaries",
    "eager_input",
    "strict",
    "system_messages",
    "resumption",
]


class Model(Struct, frozen=True, kw_only=True):
    """What a model, and the server in front of it, can do."""

    name: str
    window: int = 200_000
    max_output: int = 32_000
    price: Price | None = None
    cache: Literal["1h", "5m", "off"] = "1h"  # The longest lifetime that the server accepts.
    thinking: bool = False
    effort: bool = True
    images: bool = True
    diagnostics: bool = False
    silence_seconds: float = 300.0
    listed: bool = False  # The Models API gave its window.
    thinking_summaries: bool = False
    eager_input: bool = False
    strict: bool = False
    system_messages: bool = False
    resumption: bool = False
    fallback: str | None = None  # The model that takes over after a refusal.
    has_own_price: bool = False  # The person set the price.

    @property
    def features(self) -> tuple[Feature, ...]:
        return tuple(feature for feature in get_args(Feature) if getattr(self, feature))


class Role(Struct, frozen=True, kw_only=True):
    """A kind of agent: its prompt, its tools, what it may write and its model."""

    prompt: str
    tools: tuple[str, ...]
    # "checkout" is merged when the agent reports; "copy" is thrown away.
    writes: Literal["nothing", "checkout", "copy"] = "nothing"
    only: tuple[str, ...] = ()  # Narrows the writes to these folders.
    model: str = ""
    effort: Effort | None = None
    ceiling: Annotated[int, Meta(gt=0)] | None = None
    handoffs: bool = True  # Hand off early if that is cheaper, not only when the context is full.
    delegate: str = "subagent"

    @property
    def delegates(self) -> bool:
        """Whether it hands work to subagents of the role `delegate`."""
        return "dispatch" in self.tools

    @property
    def mcp_grants(self) -> list[tuple[str, str]]:
        """The server and the tool pattern of each `mcp:SERVER` or `mcp:SERVER/PATTERN` entry."""
        entries = (each[4:].partition("/") for each in self.tools if each.startswith("mcp:"))
        return [(server, pattern or "*") for server, _, pattern in entries]


class Step(Struct, frozen=True, kw_only=True):
    """One step of a workflow: an agent's work, or an exam by the judge."""

    name: Annotated[str, Meta(description="Unique in the workflow.")]
    role: Annotated[str | None, Meta(description="The agent that does it.")] = None
    exam: Annotated[
        Literal["baseline", "verdict"] | None,
        Meta(description="Has the goal examined: before any work, or on the result."),
    ] = None
    instructions: Annotated[str, Meta(description="Added to the agent's first message.")] = ""
    inputs: Annotated[
        tuple[str, ...], Meta(description="Earlier steps whose reports the agent is given.")
    ] = ()
    produces: Annotated[
        Document | None, Meta(description="What the agent submits; skipped if the run has it.")
    ] = None
    confirm: Annotated[
        bool, Meta(description="The person confirms the result; a brief, together with the goal.")
    ] = False
    when: Annotated[str | None, Meta(description="A command; skipped unless it exits 0.")] = None
    gate: Annotated[str | None, Meta(description="A command; failed unless it exits 0.")] = None
    retries: Annotated[
        int, Meta(ge=0, description="Further tries after a failure. A verdict has `rounds` in all.")
    ] = 0
    back_to: Annotated[str | None, Meta(description="Where a retry starts; else here.")] = None
    conversation: Annotated[
        Literal["fresh", "continued"], Meta(description="Of the agent, when the step runs again.")
    ] = "continued"


class Workflow(Struct, frozen=True):
    name: str
    steps: tuple[Step, ...]

    def step(self, name: str) -> Step:
        return next(step for step in self.steps if step.name == name)

    def after(self, step: Step) -> tuple[Step, ...]:
        return self.steps[self.steps.index(step) + 1 :]

    @property
    def verdicts(self) -> list[Step]:
        return [step for step in self.steps if step.exam == "verdict"]

    @property
    def has_verdict(self) -> bool:
        return bool(self.verdicts)

    @property
    def first_work(self) -> Step | None:
        """The first step that neither writes the brief or the goal, nor is an exam."""
        return next((step for step in self.steps if not (step.produces or step.exam)), None)


class Confinement(Struct, frozen=True, kw_only=True):
    """The sandbox settings for the run's shell commands."""

    sandbox: str = "auto"
    overlays: bool = True
    private_loopback: bool = True
    network: bool = True
    allow_write: tuple[str, ...] = ()
    hide: tuple[str, ...] = ()
    command_seconds: float = 600.0
    command_memory_gb: float = 8.0
    command_processes: int = 1024


class McpServer(Struct, frozen=True, kw_only=True):
    """A program to start, or a URL. `${NAME}` in any text is expanded by the worker."""

    command: tuple[str, ...] = ()
    env: dict[str, str] = {}
    cwd: str = ""
    url: str = ""
    headers: dict[str, str] = {}
    sse: bool = False
    start_seconds: float = 30.0
    call_seconds: float = 300.0


class ScopedInstruction(Struct, frozen=True):
    """Text that an agent is shown when it first reads or changes a file that the text covers."""

    name: str  # The file that it comes from.
    text: str
    folder: str  # From the project's top.
    globs: tuple[str, ...] = ()  # From `folder`. With none, it covers all that is in there.


class Spec(Struct, frozen=True, kw_only=True):
    task: str
    directory: str = field(name="workspace", default="")
    branch: str
    origin: dict[str, Any]  # A `git.Origin`, which only the workspace code reads.
    workflow: Workflow
    roles: dict[str, Role]
    models: dict[str, Model]
    mcp: dict[str, McpServer] = {}
    instructions: dict[str, str] = {}  # By folder. Only runs that release 0.1 started have these.
    scoped_instructions: tuple[ScopedInstruction, ...] = ()
    checks: tuple[str, ...] = ()
    hidden_checks: tuple[str, ...] = ()
    may_change: tuple[str, ...] = ()
    protect: tuple[str, ...] = ()
    only: tuple[str, ...] = ()
    review: bool = False  # A run that release 0.1 started has a judge whose prompt asks for none.
    changed_tests: Literal["judge", "ask"] = "judge"
    follow_head: bool = False  # Release 0.1 ran checks only in verdicts, and its runs still do.
    plan_only: bool = False
    ask_timeout: float | None = None  # In minutes.
    max_runs: int | None = None
    daily_budget: float | None = None
    unattended: bool = False
    in_place: bool = False
    parallel: int = 4
    questions: int = 6
    setup: str | None = None
    confinement: Confinement = Confinement()
    notify_webhook: str | None = None
    notify_command: str | None = None
    platform: str = ""
    environment: dict[str, str] = {}  # Empty with an object store, where each host has its own.
    passed_variables: dict[str, str] = {}  # What `pass_env` adds to that.
    credentials: str | None = None  # A fingerprint of the key and base URL; None means any.

    def model_of(self, role: str) -> Model:
        return self.models[self.roles[role].model]

    def may_run_with(self, credentials: str | None) -> bool:
        """Whether a worker with this fingerprint of its credentials may serve the run.

        A prefix is enough, since release 0.1 left out the part for custom headers.
        """
        return (credentials or "").startswith(self.credentials or "")
