"""The state of a run, folded from its log.

The fold works in place and takes constant time for an event, because logs reach millions of
events and every process follows them. Only `apply` changes a `RunState`.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import assert_never

from events import vocabulary as v
from events.errors import NewerFormatError
from events.money import Tally
from events.state.agents import Agents, AgentState, UnmergedWork
from events.state.branch import Branch
from events.state.budget import Budget
from events.state.checks import Checks
from events.state.dialogue import Dialogue, QuestionState
from events.state.dispatches import Dispatches
from events.state.forge import ForgeRecord
from events.state.milestones import Milestones
from events.state.parts import Part, Parts
from events.state.steps import Exam, Exams, StepAttempt
from events.text import BlobName, Text

_NOT_STARTED = BlobName("")


@dataclass(slots=True)
class Documents:
    spec: BlobName = _NOT_STARTED
    brief: BlobName | None = None
    brief_is_persons: bool = False  # The person wrote it, or said yes to it.
    goal: BlobName | None = None
    goals_before: dict[BlobName, BlobName] = field(default_factory=dict)  # What each replaced.
    hidden_files: BlobName | None = None
    goal_position: int = 0
    amended: int = 0  # The position of the person's last change to the brief or the goal.
    planner: str | None = None  # The agent that wrote the goal.
    needs_plan: bool = False  # What is wanted has changed since that agent last ended.

    def outdate_plan(self) -> None:
        self.needs_plan = self.planner is not None


@dataclass
class RunState:
    id: str
    position: int = 0
    title: str = ""
    created_at: float = 0.0  # The time of day. All other times are by the steady clock.
    started_at: float = 0.0
    updated_at: float = 0.0
    started_by: str = ""
    parent: str | None = None

    paused: str | None = None  # The reason.
    paused_after_plan: int = 0  # The position of the pause that `--plan-only` asked for.
    resumed: int = 0  # The position of the last resume or follow-up.
    reopened: int = 0  # The position of the last follow-up, or sync of a finished run.
    follow_ups: list[int] = field(default_factory=list)  # Their positions.
    follow_up: Text | None = None  # The words of the last.
    queued: v.Queued | None = None
    admitted: int = 0  # The position at which it last left the queue.
    after: str | None = None  # The run whose result it starts from.
    is_based: bool = False  # It has that result.
    closing: v.RunClosing | None = None
    woken: int = 0  # The position at which its closing or publishing was last queued.
    ended: v.RunEnded | None = None
    ended_position: int = 0
    stopped_since: float | None = None
    stopped_seconds: float = 0.0
    usd_at_progress: float = 0.0  # What was spent when a criterion last held for the first time.

    documents: Documents = field(default_factory=Documents)
    branch: Branch = field(default_factory=Branch)
    budget: Budget = field(default_factory=Budget)
    attempts: list[StepAttempt] = field(default_factory=list)
    agents: Agents = field(default_factory=Agents)
    dispatches: Dispatches = field(default_factory=Dispatches)
    exams: Exams = field(default_factory=Exams)
    checks: Checks = field(default_factory=Checks)
    milestones: Milestones = field(default_factory=Milestones)
    parts: Parts = field(default_factory=Parts)
    dialogue: Dialogue = field(default_factory=Dialogue)
    forge: ForgeRecord = field(default_factory=ForgeRecord)
    # The last change to each file of the workbench, with its position.
    workbench: dict[str, tuple[int, v.WorkbenchChanged]] = field(default_factory=dict)

    @classmethod
    def of(cls, run: str, entries: Iterable[v.Entry]) -> "RunState":
        state = cls(run)
        for entry in entries:
            state.apply(entry)
        return state

    @property
    def attempt(self) -> StepAttempt | None:
        """The current step attempt. A follow-up starts the workflow anew, with none."""
        is_current = self.attempts and self.attempts[-1].position > self.reopened
        return self.attempts[-1] if is_current else None

    @property
    def verdict(self) -> StepAttempt | None:
        """The latest verdict, unless a follow-up, a sync or a changed goal has outdated it."""
        outdated = max(self.reopened, self.branch.synced, self.wishes_changed)
        for attempt in reversed(self.attempts):
            if attempt.position < outdated:
                break
            if attempt.exams_for("verdict"):
                return attempt
        return None

    @property
    def followed_up(self) -> int:
        return self.follow_ups[-1] if self.follow_ups else 0

    @property
    def wishes_changed(self) -> int:
        """The position at which what is wanted last changed."""
        return max(self.followed_up, self.documents.amended, self.documents.goal_position)

    @property
    def waits_for(self) -> str | None:
        return None if self.is_based else self.after

    @property
    def succeeded(self) -> bool:
        return self.state in ("achieved", "accepted")

    @property
    def findings(self) -> dict[str, v.Found]:
        """Each criterion's result in the latest verdict, or else in an earlier milestone's."""
        verdicts = filter(None, [*self.milestone_verdicts, self.verdict])
        return {found.criterion: found for each in verdicts for found in each.findings("verdict")}

    @property
    def milestone_verdicts(self) -> list[StepAttempt]:
        """The verdicts that have ended a milestone since the last follow-up, oldest first."""
        ended = self.milestones.ended.values()
        return [each.verdict for each in ended if each.position > self.reopened]

    @property
    def step_agent(self) -> AgentState | None:
        """The agent of the current step, if it is at work."""
        return self.agents.live.get(self.attempt.agent or "") if self.attempt else None

    @property
    def is_published(self) -> bool:
        """Whether the person's repository has the branch, with all the work so far."""
        is_recorded = self.branch.published == v.Published(self.branch.head, succeeded=True)
        return is_recorded or bool(self.ended and self.ended.published)

    @property
    def is_open(self) -> bool:
        """Whether its outcome is still to be decided. A paused run is open."""
        return not (self.closing or self.ended)

    @property
    def active(self) -> bool:
        return self.is_open and not self.paused

    @property
    def may_work(self) -> bool:
        return self.active and not self.queued

    @property
    def state(self) -> str:
        """What `status`, the page and the metrics show: running, waiting, paused or the outcome."""
        if self.ended:
            return self.ended.outcome
        if self.closing:
            return "running"
        if self.paused:
            return "paused"
        at_work = any(agent.claim for agent in self.agents.live.values())
        is_waiting = (
            self.queued or self.dialogue.open or (self.agents.waiting_for_api and not at_work)
        )
        return "waiting" if is_waiting else "running"

    def title_of(self, agent: str) -> str:
        """The title of what an agent was last asked to do."""
        given = self.dispatches.by_subagent.get(agent)
        return given[-1].title if given else self.agents[agent].start.title

    def failures(self, step: str) -> list[StepAttempt]:
        """A step's failed attempts since the last follow-up or milestone."""
        since = max(self.reopened, self.milestones.position)
        failed = (each for each in self.attempts if each.step == step and each.result == "failed")
        return [attempt for attempt in failed if attempt.position > since]

    def seconds(self, now: float) -> float:
        """How long it has run, not counting pauses and time in the queue."""
        return (self.stopped_since or now) - self.started_at - self.stopped_seconds

    def apply(self, entry: v.Entry) -> None:
        self.position, self.updated_at = entry.position, entry.time
        match event := entry.event:  # The frequent events come first.
            case v.ToolStarted() | v.ToolFinished() | v.Replied():
                self.agents[event.agent].apply(self.position, event)
            case v.Told() | v.GenerationBegan():
                agent = self.agents[event.agent]
                agent.apply(self.position, event)
                if isinstance(event, v.GenerationBegan) or event.why == "changes":
                    agent.briefed, agent.words_known = self.position, len(self.dialogue.words)
            case v.Requested():
                self.budget.reserve(self.agents[event.agent], event, entry.time)
            case v.Billed():
                self.budget.bill(self.agents[event.agent], event)
                for tally in (self.milestones.tally, self.parts[-1].tally):
                    tally.add(event.usage, event.cost, event.partial)
            case (
                v.Parked()
                | v.CheckedOut()
                | v.FileStaged()
                | v.Backgrounded()
                | v.Collected()
                | v.HandedBack()
                | v.Checkpointed()
                | v.Conflicted()
                | v.FilesLost()
            ):
                self.agents[event.agent].apply(self.position, event)
            case v.Claimed():
                agent = self.agents[event.agent]
                if agent.reservation:  # Its request's cost will never be known.
                    self.milestones.tally.lower_bound = self.parts[-1].tally.lower_bound = True
                self.budget.abandon(agent)
                self.agents.claim(agent, self.position)
            case v.RequestFailed() | v.Warmed():
                self.budget.release(self.agents[event.agent])
            case v.WorkbenchChanged():
                self.workbench[event.path] = (self.position, event)
            case v.CacheMissed() | v.ReplyPaused():
                pass
            case v.Adapted():
                self.agents.adapt(self.agents[event.agent], self.position, event)
            case v.Woken():
                if woken := self.agents.get(event.subject) or self.exams.get(event.subject):
                    woken.woken = self.position
                else:
                    self.woken = self.position
            case v.Noted():
                is_subagent = self.agents[event.agent].kind == "subagent"
                (self.agents.subagents_notes if is_subagent else self.agents.notes).append(event)
            case v.WorkListed():
                self.agents.remaining_work = event.items
            case v.Merged():
                agent = self.agents[event.agent]
                built_on = agent.checkout.base if agent.checkout else agent.commit
                self.branch.advance(event, self.position, built_on)
                agent.merged = len(self.branch.merges)
                self.parts[-1].merges.append(event)
            case v.Synced() | v.SyncConflicted():
                self.branch.sync(event, self.position)
                if isinstance(event, v.Synced):
                    self.parts[-1].merges.append(self.branch.merges[-1])
                if self.dialogue.asks_about_verdict:  # There will be a new one.
                    self.dialogue.withdraw(None)
            case v.Queued():
                self.queued, self.after = event, event.after or self.after
                self.stopped_since = self.stopped_since or entry.time
            case v.Based():
                self.branch, self.is_based = Branch(event.commit, event.commit), True
            case v.Admitted():
                self.queued, self.admitted = None, self.position
                self._start_clock()
            case v.IssueTaken() | v.Heard() | v.CiChangeAllowed() | v.PullRequested():
                self.forge.apply(event)
            case v.Applied():
                self.branch.applied = event.commit
            case v.Published():
                self.branch.published = event

            case v.Dispatched():
                self.dispatches.add(event, self.branch.head)
                self._post(event, [self.agents[event.child]] if event.child in self.agents else [])
                if event.child not in self.agents.live:
                    self.dispatches.pending.setdefault(event.child, event)
            case v.AgentStarted():
                step = self.attempts[-1].step
                self._go_live(AgentState(event, step, event.workspace, entry.time, self.position))
            case v.AgentContinued():
                self._continue(self.agents[event.agent], event)
            case v.StopRequested():
                self._request_stop(event.agent)
            case v.AgentEnded():
                self._end_agent(self.agents[event.agent], event)

            case v.StepBegan():
                self.parts.begin_step(self.position)
                cause, head = self.attempt if event.again else None, self.branch.head
                self.attempts.append(
                    StepAttempt(event.step, self.position, entry.time, head, cause)
                )
            case v.StepEnded():
                self.attempts[-1].result, self.attempts[-1].ended_at = event.result, entry.time
                self.dialogue.withdraw(None)
                if event.result == "failed":  # The cause may pass, as an outage does.
                    self.checks.stale_before = self.position
                    self.parts[-1].failures.append(event)
            case v.MilestoneEnded():
                self.milestones.end(event.title, self.verdict or self.attempts[-1], self.position)
                self.parts[-1].milestone = event.title
            case v.ExamOpened():
                exam = self.exams[event.exam] = Exam(event, self.position, self.position, entry.at)
                if event.purpose == "head":
                    self.checks.head_exams[exam.id] = exam
                else:
                    self.attempts[-1].exams.append(exam)
            case v.CheckRan():
                exam = self.exams[event.exam]
                exam.runs.append(event)
                is_of_goal = exam.opened.purpose not in ("condition", "gate")
                if is_of_goal and self.branch.holds(exam.opened.commit):
                    self.checks.ran(event, exam, self.branch.height(exam.opened.commit), entry.time)
            case v.Found():
                self.exams.record(event)
                is_of_goal = self.exams[event.exam].opened.purpose in ("baseline", "verdict")
                if is_of_goal and event.result == "pass":
                    self._hold(event.criterion)
            case v.ExamClosed():
                self.exams[event.exam].closed = event
                self.checks.head_exams.pop(event.exam, None)
            case v.Attached():
                self.exams[event.exam].attachments.append(event)
            case v.Reviewed():
                self.exams[event.exam].reviewed = event
            case v.CriterionHeld() | v.Regressed() | v.Flaked():
                self._tell_of_check(event)
            case v.HeadChecked():
                self.checks.followed_to = self.branch.height(event.commit)
                if lead := self.step_agent:  # A report may have been waiting for this.
                    lead.last_mail = self.position

            case v.BriefFrozen():
                self.documents.brief = event.brief
                self.documents.brief_is_persons = entry.writer is None
                self.documents.outdate_plan()
                self._amend(event)
            case v.GoalFrozen():
                if self.documents.goal:
                    self.documents.goals_before[event.goal] = self.documents.goal
                self.documents.goal, self.documents.goal_position = event.goal, self.position
                self.documents.planner = entry.writer or self.documents.planner
                self._amend(event)
            case v.Asked():
                question = QuestionState(event, self.position, entry.time)
                self.dialogue.questions[event.question] = question
                self.dialogue.open[event.question] = question
                if event.agent is None and event.proposal is None:
                    self.attempts[-1].question = question
            case v.Answered():
                self._answer(self.dialogue.questions[event.question], event)
            case v.Said():
                self.dialogue.words.append(event)
                if self.position == self.followed_up + 1:
                    self.follow_up = self.parts[-1].words = event.text
                self.checks.person_acts(self.position)
                leads = self.agents.by_step.values()
                self._post(event, [self.agents[event.to]] if event.to else leads)
                if self.dialogue.asks_about_verdict:  # The message stands in for an answer.
                    self.dialogue.withdraw(None)
            case v.Assumed():
                self.dialogue.assumptions.append(event.text)
                self.dialogue.open.pop(event.question or "", None)
                self.attempts[-1].assumed = True

            case v.RunStarted():
                if event.format > v.FORMAT:
                    raise NewerFormatError(f"Run {self.id}")
                self.title, self.documents.spec = event.title, event.spec
                self.started_by = event.by
                self.created_at, self.started_at = entry.at, entry.time
                self.branch = Branch(event.base, event.base)
                self.documents.hidden_files = event.hidden_files
            case v.LimitsSet():
                self.budget.limits = event
            case v.Respecified():
                self.documents.spec = event.spec
            case v.HandoffRequested():
                for agent in self.agents.values():
                    if agent.role == event.role and agent.generation:
                        agent.handoff = event
            case v.RunPaused():
                if self.active:  # The first reason stands, and a late pause cannot undo an ending.
                    self.paused, self.stopped_since = event.reason, self.stopped_since or entry.time
                    if event.after_plan:
                        self.paused_after_plan = self.position
            case v.RunResumed():
                self._resume()
            case v.RunClosing():
                self.closing, self.woken, self.paused = event, self.position, None
                self.dialogue.open.clear()
                self.queued = None
            case v.RunEnded():
                self.ended, self.ended_position, self.closing = event, self.position, None
                self.parts[-1].ended = event
                if self.succeeded:
                    self.branch.achieved = self.branch.head
                self.branch.give_up_sync()
                if not event.published:  # The person may have moved the branch since.
                    self.branch.published = None
                self.stopped_since = self.stopped_since or entry.time
                self._stop_all(list(self.agents.live.values()), "The run ended.")
            case v.RunReopened():
                self.ended, self.reopened = None, self.position
                self.usd_at_progress = self.budget.usd_used
                self.checks.head_exams.clear()
                self.parts.append(Part("sync" if event.to_sync else "follow_up", self.position))
                if not event.to_sync:
                    self.follow_ups.append(self.position)
                    self.documents.outdate_plan()
                self._resume()
            case v.Forked():
                self.created_at, self.started_by = entry.at, event.by
                self._fork(event)
            case _:
                assert_never(event)

    def _post(self, mail: v.Event, agents: Iterable[AgentState]) -> None:
        for agent in agents:
            agent.post(self.position, mail)

    def _go_live(self, agent: AgentState) -> None:
        self.agents[agent.id] = self.agents.live[agent.id] = agent
        self.dispatches.pending.pop(agent.id, None)
        if exam := agent.start.exam:
            self.exams[exam].agent, agent.commit = agent.id, self.exams[exam].opened.commit
        elif agent.start.resolves and (conflict := self.branch.conflict):
            both = v.CheckedOut(
                agent.id, conflict.head, conflict.commit, conflict.paths, conflict.commit
            )
            agent.commit, agent.unmerged = conflict.head, UnmergedWork(both, conflict.commit)
        elif agent.kind == "subagent":
            agent.commit = self.dispatches.open[agent.id][-1].commit
        else:
            agent.commit, self.agents.by_step[agent.step] = self.branch.head, agent
            if agent.step == self.attempts[-1].step:  # A planner may work beside a later step.
                self.attempts[-1].agent = agent.id

    def _hold(self, criterion: str) -> None:
        if self.checks.hold(criterion):
            self.usd_at_progress = self.budget.usd_used

    def _tell_of_check(self, news: v.CheckNews) -> None:
        match news:
            case v.CriterionHeld():
                self._hold(news.criterion)
            case v.Regressed():
                self.checks.regress(news)
            case v.Flaked():
                self.checks.flaky[news.criterion] = news
        self._post(news, filter(None, [self.step_agent]))

    def _continue(self, agent: AgentState, event: v.AgentContinued) -> None:
        agent.workspace, agent.woken = event.workspace, self.position
        agent.ending = agent.ended_at = agent.checkout = None
        agent.stopping, agent.crashes = False, 0
        self._go_live(agent)
        if agent.kind != "subagent":  # A subagent has the new dispatch in its inbox instead.
            agent.post(self.position, event)

    def _request_stop(self, name: str) -> None:
        if agent := self.agents.live.get(name):
            agent.stopping, agent.last_mail = True, self.position
        elif self.dispatches.pending.pop(name, None):
            self.dispatches.close(v.AgentEnded(name, "stopped", Text("It never started.")))

    def _end_agent(self, agent: AgentState, event: v.AgentEnded) -> None:
        self.agents.end(agent, event, self.updated_at, len(self.branch.merges))
        if (planner := self.documents.planner) and agent.step == self.agents[planner].step:
            self.documents.needs_plan = False
        elif agent.kind == "subagent" or (agent.kind == "step" and not self.dispatches.all):
            self.checks.work_ends(self.position)
        self.budget.release(agent)
        self.dialogue.withdraw(agent.id)
        if agent.start.resolves:  # If it has merged, there is nothing left to give up.
            self.branch.give_up_sync()
        if self.attempts[-1].agent == agent.id:
            self.attempts[-1].ending = event
        if parent := agent.start.parent:
            unread = [mail for mail in agent.inbox.values() if isinstance(mail, v.Dispatched)]
            if unread and event.ending == "reported":  # New instructions crossed with its report.
                self.dispatches.pending[agent.id] = unread[0]
            else:
                self.dispatches.close(event)
            self.agents[parent].post(self.position, event)

    def _amend(self, event: v.BriefFrozen | v.GoalFrozen) -> None:
        if event.amended:
            self.documents.amended = self.position
            self.checks.person_acts(self.position)
            # What a new plan asks still stands, unless there is a newer brief to plan for.
            self.dialogue.withdraw(None, but_proposals=isinstance(event, v.GoalFrozen))
            self._post(event, [*self.agents.by_step.values(), *self.agents.live.values()])

    def _answer(self, question: QuestionState, event: v.Answered) -> None:
        question.answer, asker = event, question.asked.agent
        self.dialogue.open.pop(event.question, None)
        self.checks.person_acts(self.position)
        if event.agreed and question.asked.topic == "confirm":
            self.documents.brief_is_persons = True
        if event.replans:
            self.documents.outdate_plan()
        if asker or not event.agreed:
            self.dialogue.words.append(event)
            self._post(event, self.agents.by_step.values())
        if asker:
            self.agents[asker].post(self.position, event)

    def _start_clock(self) -> None:
        if self.stopped_since and not (self.paused or self.queued):
            self.stopped_seconds += self.updated_at - self.stopped_since
            self.stopped_since = None

    def _resume(self) -> None:
        self.paused, self.resumed = None, self.position
        self._start_clock()
        self.checks.person_acts(self.position)
        for agent in self.agents.live.values():
            agent.stalled_generations = agent.crashes = 0

    def _stop_all(self, agents: list[AgentState], why: str) -> None:
        for agent in agents:
            self._end_agent(agent, v.AgentEnded(agent.id, "stopped", Text(why)))
        for child in list(self.dispatches.pending):
            self._request_stop(child)

    def _fork(self, event: v.Forked) -> None:
        """A fork keeps its parent's history, but not its costs, subagents or checkouts."""
        self.parent, self.documents.spec = event.parent, event.spec
        self.branch.applied = self.branch.published = self.branch.achieved = None
        self.forge, self.queued = ForgeRecord(self.forge.issue), None
        self.started_at, self.stopped_seconds, self.stopped_since = self.updated_at, 0.0, None
        subagents = [agent for agent in self.agents.live.values() if agent.kind == "subagent"]
        self._stop_all(subagents, "The run was forked while it worked; its changes are not here.")
        for agent in self.agents.live.values():
            agent.leave_workspace()
        self.budget, self.usd_at_progress = Budget(self.budget.limits), 0.0
        self.milestones.forget_costs()
        self.parts.forget_costs()
        for agent in self.agents.values():
            agent.tally, agent.reservation, agent.checkout, agent.claim = Tally(), None, None, 0
        self._resume()
