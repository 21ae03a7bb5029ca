"""A run's log in memory. Tests of pure functions give past events, never a hand-built state."""

from functools import cache

from msgspec import json

from coordinator.decide import decide
from coordinator.facts import Facts
from coordinator.requests.messages import answer
from events import vocabulary as v
from events.decision import Decision
from events.documents import Brief, Goal, GoalCriterion, Machine, Proposal
from events.money import Cost, Price, TokenUsage
from events.spec import Model, Spec
from events.state.run import RunState
from events.text import Text, name_of
from ops.runs.planning import plan
from ops.settings import Settings
from ops.testing import call
from subagent_worker.context.conversation import Conversation
from subagent_worker.model.request import Prefix
from subagent_worker.model.stream import StoredReply

LINUX = Machine("linux", frozenset({"os:linux"}))
BRIEF = Brief("Task")
GOAL = Goal((GoalCriterion("c1", "It works", "check"),))
PRICE = Price(input=1, output=10, cache_read=0.1, cache_write=2, cache_write_1h=4)
MODEL = Model(name="model", price=PRICE)

BLOBS = {}  # A blob's name is its hash, so all stories can share these.
# Events that name an agent, and that the coordinator writes.
_NOT_BY_THE_AGENT = (v.AgentStarted, v.AgentContinued, v.StopRequested)


def blob(content):
    data = content if isinstance(content, bytes) else json.encode(content)
    BLOBS[name := name_of(data)] = data
    return name


@cache
def document(name, kind):
    return json.decode(BLOBS[name], type=kind) if name else None


@cache
def spec_of(solo=False, **settings):
    workflow, roles = plan(Settings(model=MODEL.name, **settings), solo=solo, has_shell=True)
    return Spec(
        task="Task",
        directory="",
        branch="",
        origin={"root": "/project"},
        workflow=workflow,
        roles=roles,
        models={MODEL.name: MODEL},
    )


class Story:
    """It begins with a run that has a brief and a goal, unless they are None."""

    def __init__(self, goal=GOAL, spec=None, machines=(LINUX,), brief=BRIEF):
        self.run, self.entries, self.machines, self.now = RunState("r"), [], machines, 1000.0
        self.agent = None  # Whom `began`, `replied`, `finished` and `told` are about.
        self.add(v.RunStarted(v.FORMAT, "Task", blob(spec or spec_of()), "base"))
        self.add([v.BriefFrozen(blob(brief))] if brief else [])
        self.add([v.GoalFrozen(blob(goal))] if goal else [])

    @property
    def events(self):
        return [entry.event for entry in self.entries]

    @property
    def facts(self):
        names = self.run.documents
        spec, goal = document(names.spec, Spec), document(names.goal, Goal)
        asked = [each.asked for each in self.run.dialogue.open.values() if each.asked.proposal]
        proposals = {each.question: document(each.proposal, Proposal) for each in asked}
        return Facts(spec, goal, self.machines, document(names.brief, Brief), proposals)

    @property
    def own_entries(self):
        return [entry for entry in self.entries if entry.writer == self.agent]

    @property
    def conversation(self):
        """As a worker that has just claimed the agent rebuilds it."""
        start = self.run.agents[self.agent].conversation_start
        conversation = Conversation(start, BLOBS.__getitem__)
        conversation.catch_up(self.own_entries[start:])
        return conversation

    def add(self, *parts, writer=None):
        """A part is an event, a decision, a list of parts, or a function from the story to one."""
        for part in parts:
            if callable(part):
                self.add(part(self))
            elif isinstance(part, Decision):
                BLOBS.update({name_of(data): data for data in part.blobs})
                self.add(*part.events)
            elif isinstance(part, list):
                self.add(*part)
            else:
                own = None if isinstance(part, _NOT_BY_THE_AGENT) else getattr(part, "agent", None)
                self.entries.append(v.Entry(len(self.entries) + 1, self.now, writer or own, part))
                self.run.apply(self.entries[-1])
        return self

    def then(self, *parts):
        """Add parts, let the coordinator finish deciding, and return what it decided."""
        before = len(self.add(*parts).entries)
        while (decision := decide(self.run, self.facts)).events:
            self.add(decision)
        return self.events[before:]

    def examine(self, result, signature=""):
        exam = self.run.attempt.exams[-1]
        found = [v.Found(exam.id, c, result, Text(""), "check", signature) for c in exam.undecided]
        return self.then(*found, v.ExamClosed(exam.id))

    def at_work(self):
        """Go on until the baseline has failed, as it should, and the first agent has started."""
        self.then()
        self.examine("fail")
        self.agent = self.run.attempt.agent
        return self

    def judged(self, result):
        """Go on until the work is reported and has its first verdict."""
        self.at_work().then(reported(self.agent))
        self.examine(result)
        return self


def reported(agent):
    return v.AgentEnded(agent, "reported", Text(f"{agent} is done"))


def answered(text):
    """The person's answer to the oldest open question."""
    return lambda story: answer(story.run, story.facts, next(iter(story.run.dialogue.open)), text)


def dispatched(number):
    return v.Dispatched("lead", f"call{number}", f"sub-{number}", f"Piece {number}", Text("Do it"))


def ended(outcome):
    return [v.RunClosing(outcome, ""), v.RunEnded(outcome, "", published=True)]


def began(opening="Do it", characters=300, **more):
    def event(story):
        version, prefix = len(story.own_entries) + 1, blob(Prefix("You work.", []))
        cause = "note" if story.run.agents[story.agent].generations else "start"
        return v.GenerationBegan(
            story.agent, version, prefix, blob(opening.encode()), cause, "5m", characters, **more
        )

    return event


def told(why, text="Mind this.", **more):
    return lambda story: v.Told(story.agent, Text(text), why, len(text), **more)


def failed(fault):
    return lambda story: v.RequestFailed(story.agent, fault, f"It was {fault}.")


def replied(*blocks, stop="end_turn", context=1000, cut=()):
    """A request, its bill and its reply. The calls in it have the ids use1, use2 and so on."""
    content = [
        {"type": "text", "text": block} if isinstance(block, str) else {"id": f"use{n}"} | block
        for n, block in enumerate(blocks, 1)
    ]
    return lambda story: [
        v.Requested(story.agent, 100, context + 100),
        v.Billed(story.agent, MODEL.name, 1.0, TokenUsage(context), Cost(input=0.01)),
        v.Replied(story.agent, blob(StoredReply(content, cut)), stop, context, 0, 0),
    ]


def started(number=1):
    """The start of the latest reply's call with this number."""

    def event(story):
        each = story.conversation.calls[number - 1]
        return v.ToolStarted(story.agent, each.key, each.tool, "")

    return event


def finished(number=1, text="ok", signature=None, **more):
    """The result of that call. Unless a signature is given, it is like no earlier one."""

    def event(story):
        each = story.conversation.calls[number - 1]
        result = blob([{"type": "text", "text": text}])
        signed = each.key if signature is None else signature
        return v.ToolFinished(story.agent, each.key, each.tool, result, signed, len(text), **more)

    return event


def used(tool, context=1000, **result):
    """A whole turn with one call."""
    return [replied(call(tool), context=context), started(), finished(**result)]
