"""A run, as its log tells it.

The fold works in place and takes constant time for an event, because logs reach millions of
events and every process follows them. Only `apply` changes a `Run`.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import assert_never

from events import vocabulary as v
from events.documents import Goal, GoalCriterion
from events.errors import NewerFormatError
from events.money import Tally
from events.state.parts import AgentState, Assignment, Exam, QuestionState, StepAttempt
from events.text import Text

# No successor repeats one of these, so each shows that the agent is not what kills its workers.
_STEPS = (
    v.ToolStarted,
    v.ToolFinished,
    v.Replied,
    v.Told,
    v.GenerationBegan,
    v.CheckedOut,
    v.FileStaged,
)


@dataclass
class RunState:
    id: str
    position: int = 0
    title: str = ""
    started_at: float = 0.0
    updated_at: float = 0.0
    parent: str | None = None

    spec: str = ""
    brief: str | None = None
    goal: str | None = None
    amended: int = 0  # Position of the person's last change to either.

    base: str = ""
    head: str = ""
    applied: str | None = None
    merges: list[v.Merged] = field(default_factory=list)

    paused: str | None = None
    resumed: int = 0
    reopened: int = 0
    closing: v.RunClosing | None = None
    closing_sent: int = 0
    ended: v.RunEnded | None = None

    limits: v.LimitsSet = field(default_factory=v.LimitsSet)
    tally: Tally = field(default_factory=Tally)
    unbilled_usd: float = 0.0  # Reserved for replies that came without usage.
    unbilled_tokens: int = 0
    reserved_usd: float = 0.0
    reserved_tokens: int = 0
    stopped_since: float | None = None
    stopped_seconds: float = 0.0

    attempts: list[StepAttempt] = field(default_factory=list)
    agents: dict[str, AgentState] = field(default_factory=dict)
    live: dict[str, AgentState] = field(default_factory=dict)
    step_agents: dict[str, AgentState] = field(
        default_factory=dict
    )  # The latest agent of each step.
    unsaved_workspaces: set[str] = field(default_factory=set)
    dispatches: list[Assignment] = field(default_factory=list)
    assignments: dict[str, list[v.Dispatched]] = field(default_factory=dict)  # By subagent.
    open_dispatches: dict[str, list[Assignment]] = field(default_factory=dict)
    pending: dict[str, v.Dispatched] = field(default_factory=dict)  # Dispatched, not started.

    exams: dict[str, Exam] = field(default_factory=dict)
    baseline: dict[str, v.Found] = field(default_factory=dict)
    findings: dict[str, v.Found] = field(default_factory=dict)

    questions: dict[str, QuestionState] = field(default_factory=dict)
    open_questions: dict[str, QuestionState] = field(default_factory=dict)
    words: list[v.Said | v.Answered] = field(default_factory=list)
    assumptions: list[Text] = field(default_factory=list)
    notes: list[v.Noted] = field(default_factory=list)
    risks: list[v.AgentEnded] = field(default_factory=list)

    @classmethod
    def of(cls, run: str, entries: Iterable[v.Entry]) -> "RunState":
        state = cls(run)
        for entry in entries:
            state.apply(entry)
        return state

    @property
    def attempt(self) -> StepAttempt | None:
        return self.attempts[-1] if self.attempts else None

    @property
    def active(self) -> bool:
        return not (self.paused or self.closing or self.ended)

    @property
    def state(self) -> str:
        if self.ended:
            return self.ended.outcome
        if self.closing:
            return "running"
        if self.paused:
            return "paused"
        at_work = any(agent.claim for agent in self.live.values())
        return (
            "waiting"
            if self.open_questions or (self.waiting_for_api and not at_work)
            else "running"
        )

    @property
    def waiting_for_api(self) -> list[v.Parked]:
        """The agents that wait for the API."""
        return [a.parked for a in self.live.values() if a.parked and a.parked.on == "api"]

    @property
    def usd_left(self) -> float:
        if self.limits.usd is None:
            return float("inf")
        return self.limits.usd - self.tally.known_usd - self.unbilled_usd - self.reserved_usd

    @property
    def tokens_left(self) -> float:
        if self.limits.tokens is None:
            return float("inf")
        return self.limits.tokens - self.tally.tokens - self.unbilled_tokens - self.reserved_tokens

    def seconds(self, now: float) -> float:
        """How long it has run, not counting pauses."""
        return (self.stopped_since or now) - self.started_at - self.stopped_seconds

    def out_of_time(self, now: float) -> bool:
        return self.limits.hours is not None and self.seconds(now) >= self.limits.hours * 3600

    def is_guard(self, criterion: str) -> bool:
        """Whether it held before any work, and so proves none."""
        return criterion in self.baseline and self.baseline[criterion].result == "pass"

    def criteria(self, goal: Goal | None) -> tuple[GoalCriterion, ...]:
        if goal is None:
            return ()
        if goal.fallback and all(self.is_guard(each.id) for each in goal.criteria):
            return (*goal.criteria, goal.fallback)
        return goal.criteria

    def apply(self, entry: v.Entry) -> None:
        self.position, self.updated_at = entry.position, entry.at
        event = entry.event
        if isinstance(event, _STEPS):
            self.agents[event.agent].crashes = 0
        # The frequent events come first.
        match event:
            case v.ToolStarted():
                self.agents[event.agent].action = f"{event.tool} {event.about}"
            case v.ToolFinished():
                _mark_read(self.agents[event.agent], event.read)
            case v.Requested():
                self._reserve(self.agents[event.agent], event)
            case v.Billed():
                self._bill(self.agents[event.agent], event)
            case v.Replied():
                agent = self.agents[event.agent]
                agent.turns += 1
                agent.context = event.context
            case v.Claimed():
                self._claim(self.agents[event.agent])
            case v.Parked():
                agent = self.agents[event.agent]
                agent.parked, agent.parked_position = event, self.position
                agent.claim, agent.crashes, agent.action = 0, 0, event.detail
            case v.Woken():
                self._wake(event.subject)
            case v.Told():
                _mark_read(self.agents[event.agent], event.read)
            case v.GenerationBegan():
                agent = self.agents[event.agent]
                agent.generation = event
                agent.generations += 1
                agent.stalled_generations = 0 if event.progress else agent.stalled_generations + 1
                _mark_read(agent, event.read)
            case v.RequestFailed() | v.Warmed():
                self._release(self.agents[event.agent])
            case v.CheckedOut():
                self.agents[event.agent].checkout = event
            case v.Backgrounded():
                self.agents[event.agent].background.append(event.call)
            case v.Collected():
                self.agents[event.agent].background.remove(event.job)
            case v.CacheMissed() | v.FileStaged() | v.Conflicted():
                pass
            case v.Noted():
                self.notes.append(event)
            case v.Merged():
                self.head = event.commit
                self.merges.append(event)
            case v.Dispatched():
                self._dispatch(event)
            case v.AgentStarted():
                step = self.attempts[-1].step
                agent = AgentState(event, step, event.workspace, self.head, entry.at, self.position)
                self.agents[event.agent] = agent
                self._enlist(agent)
            case v.AgentContinued():
                self._continue(self.agents[event.agent], event)
            case v.StopRequested():
                self._request_stop(event)
            case v.AgentEnded():
                self._end_agent(self.agents[event.agent], event)

            case v.StepBegan():
                cause = self.attempt if event.again else None
                self.attempts.append(
                    StepAttempt(event.step, self.position, entry.at, self.head, cause)
                )
            case v.StepEnded():
                attempt = self.attempts[-1]
                attempt.result, attempt.ended_at = event.result, entry.at
                self._withdraw_question()
            case v.ExamOpened():
                if event.purpose == "verdict" and not self.attempts[-1].exams_for("verdict"):
                    self.findings = {}
                self.exams[event.exam] = Exam(event, self.position)
                self.attempts[-1].exams.append(self.exams[event.exam])
            case v.Found():
                self._find(self.exams[event.exam], event)
            case v.ExamClosed():
                self.exams[event.exam].closed = event

            case v.BriefFrozen():
                self.brief = event.brief
                self._amend(event)
            case v.GoalFrozen():
                self.goal, self.findings = event.goal, {}
                self._amend(event)
            case v.Asked():
                question = QuestionState(event, self.position, entry.at)
                self.questions[event.question] = self.open_questions[event.question] = question
                if event.agent is None:
                    self.attempts[-1].question = question
            case v.Answered():
                self._answer(self.questions[event.question], event)
            case v.Said():
                self.words.append(event)
                for agent in [self.agents[event.to]] if event.to else self.step_agents.values():
                    self._post(agent, event)
                if any(each.asked.topic == "verdict" for each in self.open_questions.values()):
                    self._withdraw_question()
            case v.Assumed():
                self.assumptions.append(event.text)
                self.attempts[-1].assumed = True

            case v.RunStarted():
                if event.format > v.FORMAT:
                    raise NewerFormatError(f"Run {self.id}")
                self.title, self.spec, self.started_at = event.title, event.spec, entry.at
                self.base = self.head = event.base
            case v.LimitsSet():
                self.limits = event
            case v.Respecified():
                self.spec = event.spec
            case v.RunPaused():
                if self.active:  # The first cause stands, and a late one cannot undo an ending.
                    self.paused = event.reason
                    self._rest()
            case v.RunResumed():
                self._resume()
            case v.RunClosing():
                self.closing, self.closing_sent, self.paused = event, self.position, None
                self.open_questions.clear()
            case v.RunEnded():
                self._end(event)
            case v.RunReopened():
                self.ended, self.reopened, self.findings = None, self.position, {}
                self._resume()
            case v.Forked():
                self._fork(event)
            case v.Applied():
                self.applied = event.commit
            case _:
                assert_never(event)

    def _reserve(self, agent: AgentState, request: v.Requested) -> None:
        """Grant the reservation if it fits. The log's order makes every process agree."""
        self._release(agent)
        if request.usd <= self.usd_left and request.tokens <= self.tokens_left:
            agent.reservation, agent.last_request_at = request, self.updated_at
            self.reserved_usd += request.usd
            self.reserved_tokens += request.tokens
            if request.max_tokens:
                agent.action = "thinking"

    def _release(self, agent: AgentState) -> None:
        if request := agent.reservation:
            agent.reservation = None
            self.reserved_tokens -= request.tokens
            self.reserved_usd = self.reserved_usd - request.usd if self.reserved_tokens else 0.0

    def _bill(self, agent: AgentState, bill: v.Billed) -> None:
        for tally in (self.tally, agent.tally):
            tally.add(bill.usage, bill.cost)
            tally.lower_bound |= bill.partial
        if (request := agent.reservation) and bill.cost is None:
            self.unbilled_usd += request.usd
            self.unbilled_tokens += 0 if bill.usage else request.tokens
        self._release(agent)

    def _claim(self, agent: AgentState) -> None:
        if agent.claim:
            agent.crashes += 1
        if agent.reservation:  # Its holder died with a request in flight, at an unknown cost.
            self.tally.lower_bound = agent.tally.lower_bound = True
            self._release(agent)
        agent.claim, agent.parked = self.position, None

    def _wake(self, subject: str) -> None:
        if woken := self.agents.get(subject) or self.exams.get(subject):
            woken.woken = self.position
        else:
            self.closing_sent = self.position

    def _post(self, agent: AgentState, event: v.Event) -> None:
        agent.inbox[self.position] = event
        agent.last_mail = self.position

    def _dispatch(self, event: v.Dispatched) -> None:
        dispatch = Assignment(event, self.head)
        self.dispatches.append(dispatch)
        self.assignments.setdefault(event.child, []).append(event)
        self.open_dispatches.setdefault(event.child, []).append(dispatch)
        if event.child in self.agents:
            self._post(self.agents[event.child], event)
        if event.child not in self.live:
            self.pending.setdefault(event.child, event)

    def _enlist(self, agent: AgentState) -> None:
        self.live[agent.id] = agent
        self.pending.pop(agent.id, None)
        if agent.start.exam:
            exam = self.exams[agent.start.exam]
            exam.agent, agent.commit = agent.id, exam.opened.commit
        elif agent.start.parent:
            agent.commit = self.open_dispatches[agent.id][-1].commit
        else:
            agent.commit = self.head
            agent.step = self.attempts[-1].step
            self.attempts[-1].agent = agent.id
            self.step_agents[agent.step] = agent

    def _continue(self, agent: AgentState, event: v.AgentContinued) -> None:
        agent.workspace, agent.woken = event.workspace, self.position
        agent.ending = agent.ended_at = agent.checkout = None
        agent.stopping, agent.crashes = False, 0
        self._enlist(agent)
        if agent.start.parent is None:
            self._post(agent, event)

    def _request_stop(self, event: v.StopRequested) -> None:
        if agent := self.live.get(event.agent):
            agent.stopping, agent.last_mail = True, self.position
        elif self.pending.pop(event.agent, None):
            self._close_dispatches(v.AgentEnded(event.agent, "stopped", Text("It never started.")))

    def _close_dispatches(self, ending: v.AgentEnded) -> None:
        for dispatch in self.open_dispatches.pop(ending.agent, []):
            dispatch.ending = ending

    def _end_agent(self, agent: AgentState, event: v.AgentEnded) -> None:
        agent.ending, agent.ended_at = event, self.updated_at
        agent.claim, agent.parked, agent.action = 0, None, ""
        self.live.pop(agent.id, None)
        self._release(agent)
        if agent.checkout:
            agent.unmerged = (agent.checkout, event.work) if event.work else None
            if event.ending != "reported" and not event.work:
                self.unsaved_workspaces.add(agent.workspace)  # It may hold work that was not saved.
        if event.risks:
            self.risks.append(event)
        for key, question in list(self.open_questions.items()):
            if question.asked.agent == agent.id:
                del self.open_questions[key]
        if agent.start.parent:
            unread = [mail for mail in agent.inbox.values() if isinstance(mail, v.Dispatched)]
            if unread and event.ending == "reported":  # Words that crossed with its report.
                self.pending[agent.id] = unread[0]
            else:
                self._close_dispatches(event)
            self._post(self.agents[agent.start.parent], event)

    def _find(self, exam: Exam, found: v.Found) -> None:
        exam.findings[found.criterion] = found
        if exam.opened.purpose == "baseline":
            self.baseline[found.criterion] = found
        elif exam.opened.purpose == "verdict" and self.attempts[-1].position > self.amended:
            self.findings[found.criterion] = found

    def _amend(self, event: v.BriefFrozen | v.GoalFrozen) -> None:
        if event.amended:
            self.amended = self.position
            self._withdraw_question()
            for agent in {**{a.id: a for a in self.step_agents.values()}, **self.live}.values():
                self._post(agent, event)

    def _withdraw_question(self) -> None:
        """The step's own, as soon as it is moot, so that nobody is shown it in the meantime."""
        if self.attempt and self.attempt.question:
            self.open_questions.pop(self.attempt.question.asked.question, None)

    def _answer(self, question: QuestionState, event: v.Answered) -> None:
        question.answer = event
        self.open_questions.pop(event.question, None)
        if question.asked.agent or not event.agreed:
            self.words.append(event)
        if question.asked.agent:
            self._post(self.agents[question.asked.agent], event)
        if question.asked.agent or not event.agreed:
            for step_agent in self.step_agents.values():
                self._post(step_agent, event)

    def _rest(self) -> None:
        self.stopped_since = self.stopped_since or self.updated_at

    def _resume(self) -> None:
        self.stopped_seconds += self.updated_at - (self.stopped_since or self.updated_at)
        self.paused, self.stopped_since, self.resumed = None, None, self.position
        for agent in self.live.values():
            agent.stalled_generations = agent.crashes = 0

    def _end(self, event: v.RunEnded) -> None:
        self.ended, self.closing = event, None
        self._rest()
        self._stop_all(list(self.live.values()), "The run ended.")

    def _stop_all(self, agents: list[AgentState], why: str) -> None:
        for agent in agents:
            self._end_agent(agent, v.AgentEnded(agent.id, "stopped", Text(why)))
        for child in list(self.pending):
            self._request_stop(v.StopRequested(child))

    def _fork(self, event: v.Forked) -> None:
        self.parent, self.spec, self.applied = event.parent, event.spec, None
        self.started_at, self.stopped_seconds, self.stopped_since = self.updated_at, 0.0, None
        self.tally, self.unbilled_usd, self.unbilled_tokens = Tally(), 0.0, 0
        subagents = [agent for agent in self.live.values() if agent.start.parent]
        self._stop_all(subagents, "The run was forked while it worked; its changes are not here.")
        for agent in self.live.values():
            if agent.checkout and agent.checkout.commit != agent.checkout.base:
                agent.unmerged = (agent.checkout, agent.checkout.commit)
        for agent in self.agents.values():
            self._release(agent)
            agent.tally, agent.checkout, agent.claim = Tally(), None, 0
        self._resume()


def _mark_read(agent: AgentState, positions: tuple[int, ...]) -> None:
    for position in positions:
        agent.inbox.pop(position, None)
