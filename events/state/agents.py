"""The state of a run's agents."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from msgspec import structs

from events import vocabulary as v
from events.money import Tally
from events.spec import Feature, Model, Spec
from events.text import BlobName, Text

_CHANGED_FILES_IN_0_1 = ("bash", "write", "edit")  # That release did not record the trait.


class UnmergedWork(NamedTuple):
    """Where an agent left off without its work being merged."""

    checkout: v.CheckedOut  # The one that it worked in.
    commit: str  # Its files.


@dataclass(slots=True)
class AgentState:
    """One agent: its mail, its claim, its conversation, its costs and its files."""

    start: v.AgentStarted
    step: str
    workspace: str
    started_at: float
    woken: int  # The position at which it was last queued.
    commit: str = ""  # The commit that its work starts from.
    ended_at: float | None = None
    ending: v.AgentEnded | None = None
    stopping: bool = False
    merged: int = 0  # The height of its latest merge.

    inbox: dict[int, v.Event] = field(default_factory=dict)  # Messages to deliver, by position.
    delivered: dict[int, v.Event] = field(default_factory=dict)  # Those that no reply has followed.
    last_mail: int = 0
    briefed: int = 0  # The position at which it was last told all that the person wants.
    words_known: int = 0  # How many messages the person had written by then.

    claim: int = 0  # The position of the current `Claimed` event; 0 if no worker has the agent.
    parked: v.Parked | None = None
    parked_position: int = 0
    crashes: int = 0  # Takeovers in a row with no progress between them.

    generation: v.GenerationBegan | None = None
    generations: int = 0
    handoff: v.HandoffRequested | None = None  # The person's, until the next generation.
    refused_by: str | None = None  # The model whose fallback it uses, until the next generation.
    stalled_generations: int = 0  # Generations in a row that brought no progress.
    turns: int = 0
    context: int = 0
    action: str = ""

    tally: Tally = field(default_factory=Tally)
    reservation: v.Requested | None = None
    last_request_at: float = 0.0

    # None until its workspace is ready. Its commit is that of the last checkpoint.
    checkout: v.CheckedOut | None = None
    unsaved: dict[str, str] = field(default_factory=dict)  # The calls since then, in words.
    changing: str | None = None  # The call that may be changing its files now.
    # What its workspace may be stamped with. There are two while a call may not have begun.
    tokens: tuple[str, ...] = ("",)
    command_folders: dict[str, str] = field(default_factory=dict)  # By call.
    unmerged: UnmergedWork | None = None  # Its next workspace starts from this.
    breach: Text | None = None  # The boundary for which its work was last handed back.
    last_files: str | None = None  # The files that it ended with, until it is told what changed.
    # The text of each command whose end it has not heard of, by its call.
    background: dict[str, str] = field(default_factory=dict)

    @property
    def id(self) -> str:
        return self.start.agent

    @property
    def role(self) -> str:
        return self.start.role

    @property
    def kind(self) -> Literal["step", "subagent", "examiner"]:
        """Whether it does a workflow step (as the lead does), a dispatched piece, or an exam."""
        if self.start.exam:
            return "examiner"
        return "subagent" if self.start.parent or self.start.resolves else "step"

    @property
    def state(self) -> str:
        if self.ending:
            return self.ending.ending
        if self.claim:
            return "running"
        if self.parked and self.parked.on != "slot":
            return "paused" if self.parked.on == "pause" else "waiting"
        return "queued"

    @property
    def unanswered_mail(self) -> dict[int, v.Event]:
        """The messages that no reply has followed, delivered or not, by position."""
        return self.delivered | self.inbox

    @property
    def has_pressing_mail(self) -> bool:
        """Whether it must read something before it may finish. Good news of checks can be left."""
        unread = self.unanswered_mail.values()
        harmless = v.CriterionHeld | v.Flaked | v.FilesLost
        return self.is_unaware_of_loss or any(not isinstance(mail, harmless) for mail in unread)

    @property
    def was_cut_off(self) -> bool:
        """Whether it ended without saving its files, as when its run was cancelled."""
        ending = self.ending
        return bool(self.checkout and ending and ending.ending != "reported" and not ending.work)

    @property
    def is_unaware_of_loss(self) -> bool:
        """Whether it has yet to hear that the effects of some of its calls were lost."""
        unread = self.unanswered_mail.values()
        return any(isinstance(mail, v.FilesLost) and mail.calls for mail in unread)

    @property
    def commits(self) -> set[str]:
        """The commits from which its files are rebuilt, or with which they are compared."""
        checkout, work = self.unmerged or (None, None)
        checkouts = filter(None, (self.checkout, checkout))
        named = (commit for each in checkouts for commit in (each.base, each.commit, each.merge))
        handed_off = self.generation.files if self.generation else None
        return set(filter(None, (*named, work, handed_off, self.commit, self.last_files)))

    @property
    def conversation_start(self) -> int:
        """How many events of the agent's own log precede its current conversation."""
        return self.generation.version - 1 if self.generation else 0

    def model(self, spec: Spec) -> Model:
        usual = spec.model_of(self.role)
        is_refused = usual.name == self.refused_by
        return spec.models[usual.fallback] if is_refused and usual.fallback else usual

    def post(self, position: int, mail: v.Event) -> None:
        self.inbox[position] = mail
        self.last_mail = position

    def apply(self, position: int, event: v.Event) -> None:
        """Fold an event that changes this agent and nothing else."""
        self.crashes = 0  # It got this far, so it is not what crashes its workers.
        if isinstance(event, v.GenerationBegan) and event.redelivers:
            self._redeliver()
        if isinstance(event, v.ToolFinished | v.Told | v.GenerationBegan):
            self.delivered |= {at: self.inbox.pop(at) for at in event.read if at in self.inbox}
        match event:
            case v.ToolStarted():
                self._start_call(event)
            case v.FileStaged() if self.tokens and (token := self.tokens[-1]):
                # A log that is restored to before this must not take the changed file for its own.
                self.tokens = (token, f"{token}+staged")
            case v.ToolFinished() if event.call == self.changing:
                self.changing, self.tokens = None, self.tokens[-1:]
                if event.refused or not self.checkout:
                    self.unsaved.pop(event.call, None)
            case v.Replied():
                self.turns += 1
                self.context = event.context
                self.delivered.clear()
                folders = self.command_folders.items()
                self.command_folders = {k: name for k, name in folders if k in self.background}
            case v.Told(why="changes"):
                self.last_files = None
            case v.Adapted():
                self.refused_by = event.refused_by or self.refused_by
                if event.keep:
                    self._redeliver()
            case v.Parked():
                self.parked, self.parked_position = event, position
                self.claim, self.action = 0, event.detail
            case v.GenerationBegan():
                self.generation, self.handoff, self.last_files = event, None, None
                self.refused_by = None
                self.generations += 1
                self.stalled_generations = 0 if event.progress else self.stalled_generations + 1
            case v.CheckedOut():
                self.checkout = event
                if event.token:
                    self.tokens = (event.token,)
                self._note_saved()
            case v.Checkpointed() if self.checkout:
                self.checkout = structs.replace(self.checkout, commit=event.commit)
                self._note_saved()
                if self.was_cut_off:  # The checkpoint crossed with the end of the run.
                    self.unmerged = UnmergedWork(self.checkout, event.commit)
            case v.Conflicted():  # Its commit holds all that the agent did.
                self._note_saved()
            case v.FilesLost():
                self.leave_workspace()
                self.background.clear()
                self.post(position, event)
            case v.HandedBack():
                self.breach = event.breach
            case v.Backgrounded():
                self.background[event.call] = self.action.partition(" ")[2]
            case v.Collected():
                self.unsaved[event.job] = f"bash {self.background.pop(event.job)}"

    def leave_workspace(self) -> None:
        """Forget its checkout. Its next workspace starts from the last checkpoint."""
        if self.checkout and self.checkout.commit != self.checkout.base:
            self.unmerged = UnmergedWork(self.checkout, self.checkout.commit)
        self.checkout, self.changing, self.tokens = None, None, ()
        self.unsaved.clear()

    def _note_saved(self) -> None:
        self.unsaved = {call: text for call, text in self.unsaved.items() if call == self.changing}

    def _start_call(self, event: v.ToolStarted) -> None:
        self.action = f"{event.tool} {event.about}"
        if event.token:
            self.command_folders[event.call] = f"{event.call}.{event.token}"
        if event.changes_files or (not event.token and event.tool in _CHANGED_FILES_IN_0_1):
            self.changing, self.unsaved[event.call] = event.call, self.action
            self.tokens = (*self.tokens[-1:], event.token or "")

    def _redeliver(self) -> None:
        self.inbox, self.delivered = dict(sorted(self.unanswered_mail.items())), {}


class Agents(dict[str, AgentState]):
    """Every agent that the run has had, by id."""

    def __init__(self) -> None:
        self.live: dict[str, AgentState] = {}
        self.by_step: dict[str, AgentState] = {}  # The latest agent of each workflow step.
        self.unsaved_workspaces: set[str] = set()  # These may hold work that no commit has.
        self.takeovers: set[int] = set()  # The positions of claims that displaced another.
        self.notes: list[v.Noted] = []  # Those of the lead, and of other steps' agents.
        self.subagents_notes: list[v.Noted] = []
        self.refused_features: set[tuple[str, Feature]] = set()  # Each with its model.
        self.downgrades: dict[str, None] = {}  # What the person is told of them, once each.
        self.risks: list[tuple[v.AgentEnded, int]] = []  # Each with the height of the head then.
        self.handovers: list[tuple[str, BlobName]] = []  # Each with its agent.
        self.remaining_work = Text("")  # The lead's list.

    @property
    def waiting_for_api(self) -> list[v.Parked]:
        return [a.parked for a in self.live.values() if a.parked and a.parked.on == "api"]

    @property
    def breaches(self) -> dict[str, Text]:
        """By agent, the boundaries that keep work from being merged."""
        return {agent.id: agent.breach for agent in self.values() if agent.breach}

    def usable_features(self, model: Model) -> tuple[Feature, ...]:
        refused = self.refused_features
        return tuple(each for each in model.features if (model.name, each) not in refused)

    def adapt(self, agent: AgentState, position: int, event: v.Adapted) -> None:
        agent.apply(position, event)
        if event.refused_feature:
            self.refused_features.add((event.model, event.refused_feature))
        if event.refused_feature or event.refused_by:
            self.downgrades[event.detail] = None

    def claim(self, agent: AgentState, position: int) -> None:
        if agent.claim:
            agent.crashes += 1
            self.takeovers.add(position)
        agent.claim, agent.parked = position, None

    def end(self, agent: AgentState, event: v.AgentEnded, at: float, height: int) -> None:
        agent.ending, agent.ended_at = event, at
        agent.claim, agent.parked, agent.action = 0, None, ""
        self.live.pop(agent.id, None)
        agent.inbox = {n: m for n, m in agent.inbox.items() if not isinstance(m, v.CheckNews)}
        if event.ending == "reported":
            agent.breach = None
        if agent.checkout:
            agent.last_files = event.files or event.work or agent.checkout.commit
            saved = agent.checkout.commit if agent.checkout.commit != agent.checkout.base else None
            work = event.work or (saved if event.ending != "reported" else None)
            agent.unmerged = UnmergedWork(agent.checkout, work) if work else None
            if agent.was_cut_off:
                self.unsaved_workspaces.add(agent.workspace)
        elif agent.kind == "subagent":
            agent.last_files = agent.last_files or agent.commit
        agent.changing = None
        if event.risks:
            self.risks.append((event, height))
        if event.handover:
            self.handovers.append((agent.id, event.handover))
