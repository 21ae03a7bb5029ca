"""A run as the public JSON shows it."""

import time
from collections.abc import Iterable, Iterator
from itertools import groupby

import msgspec

from events.clock import drift, now
from events.money import Tally
from events.state import risks
from events.state.agents import AgentState
from events.state.dialogue import QuestionState
from events.state.following import last_good
from events.state.run import RunState
from events.state.view import RunView
from events.vocabulary import Entry
from ops.runs import handover, outcome, progress, roster
from ops.runs.outcome import Json
from subagent_worker.boundaries.enforcing import boundaries_of

_EXIT_STATUS = {"achieved": 0, "accepted": 0, "not_achieved": 1, "failed": 1, "cancelled": 1}


def exit_status(run: RunState) -> int:
    return _EXIT_STATUS.get(run.state, 3)


def summary(view: RunView) -> Json:
    """What `list` shows: the part of the status that stays small."""
    run = view.run
    return {
        "id": run.id,
        "title": run.title,
        "state": run.state,
        "reason": reason(view),
        "workspace": view.spec.directory,
        "repository": view.spec.origin["root"],
        "branch": view.spec.branch,
        "needs_person": _needs_person(run),
        "started_at": run.created_at,
        "ended_at": run.ended and run.stopped_since and _by_wall(run.stopped_since),
        "started_by": run.started_by or None,
        "seconds": round(run.seconds(now()), 3),
        "usage": usage(run.budget.tally),
    }


def status(view: RunView) -> Json:
    agents = [_agent(view.run, agent) for agent in roster.everyone(view).values()]
    return summary(view) | details(view) | {"agents": agents}


def details(view: RunView) -> Json:
    """What the status adds to the summary, except for the agents, of which there can be many."""
    run, asked, disclosed = view.run, questions(view), risks.disclosed(view)
    return {
        "step": run.attempt.step if run.attempt else None,
        "base": run.branch.base,
        "commit": run.branch.head,
        "published": run.is_published,
        "after": run.after,
        "issue": run.forge.issue,
        "pull_request": run.forge.pull and run.forge.pull.url,
        "question": asked[0] if asked else None,
        "questions": asked,
        "last_good": None if view.spec.in_place else last_good(run, view.criteria),
        "brief": view.brief.markdown() if view.brief else None,
        "milestones": list(map(_milestone, progress.milestones(view))),
        "parts": [_part(run, each) for each in progress.parts(view)],
        "remaining_work": view.text(run.agents.remaining_work).splitlines(),
        "criteria": outcome.criteria(view),
        "boundaries": boundaries_of(view),
        "findings": outcome.findings(view),
        "changed_tests": outcome.changed_tests(view),
        "result": result(view),
        "handover": handover.items(view),
        "risks": open_risks(disclosed),
        "settled_risks": [
            {"text": each.text, "by": each.settled_by} for each in disclosed if each.settled_by
        ],
        "assumptions": [
            *(view.brief.assumptions if view.brief else ()),
            *map(view.text, run.dialogue.assumptions),
        ],
        "notices": list(_notices(run)),
        "limits": msgspec.structs.asdict(run.budget.limits),
    }


def questions(view: RunView) -> list[Json]:
    """Those that are open, oldest first."""
    return [_question(view, each) for each in view.run.dialogue.open.values()]


def open_risks(disclosed: Iterable[risks.Risk]) -> list[str]:
    """Those of one report are one text."""
    unsettled = (each for each in disclosed if not each.settled_by)
    reports = groupby(unsettled, lambda each: each.report)
    return ["\n".join(each.text for each in group) for _, group in reports]


def reason(view: RunView) -> str:
    run = view.run
    if end := run.ended or run.closing:
        return end.reason
    if run.paused:
        return run.paused
    if run.queued:
        return run.queued.reason
    for question in run.dialogue.open.values():
        return f"A question waits for you: {question.asked.text.head}"
    for parked in run.agents.waiting_for_api:
        return f"{parked.detail.rstrip('.')}. Trying again at {clock(_by_wall(parked.until) or 0)}."
    return ""


def result(view: RunView) -> str:
    """The latest report of a step's agent, leaving out steps that write the brief or goal."""
    for attempt in reversed(view.run.attempts):
        ending = view.run.agents[attempt.agent].ending if attempt.agent else None
        is_own = ending and ending.ending != "stopped"  # The words of a stop are perennial's.
        if ending and is_own and not view.spec.workflow.step(attempt.step).produces:
            return "\n\n".join(view.text(text) for text in (ending.summary, ending.details) if text)
    return ""


def usage(tally: Tally) -> Json:
    return {
        "input_tokens": tally.input,
        "output_tokens": tally.output,
        "cache_read_tokens": tally.cache_read,
        "cache_write_tokens": tally.cache_write,
        "cost_usd": None if tally.usd is None else round(tally.usd, 8),
        "cost_is_lower_bound": tally.lower_bound,
    }


def event_json(entry: Entry) -> Json:
    return {"position": entry.position, "at": entry.at, **msgspec.to_builtins(entry.event)}


def clock(moment: float) -> str:
    return time.strftime("%H:%M:%S", time.localtime(moment))


def _by_wall(deadline: float | None) -> float | None:
    return deadline and deadline + drift()


def _milestone(each: progress.MilestoneProgress) -> Json:
    return {
        "title": each.title,
        "state": each.state,
        "criteria": each.criteria,
        "usage": usage(each.tally),
    }


def _part(run: RunState, each: progress.PartProgress) -> Json:
    part = each.part
    return {
        "kind": part.kind,
        "request": each.request,
        "milestone": each.milestone,
        "state": each.state,
        "pieces": [outcome.piece(run, merge) for merge in part.merges],
        "failed_rounds": each.failures,
        "account": each.account,
        "usage": usage(part.tally),
    }


def _needs_person(run: RunState) -> bool:
    is_held_up = run.dialogue.open or (run.queued and run.queued.needs_person)
    return bool(run.paused or (run.active and is_held_up))


def _notices(run: RunState) -> Iterator[str]:
    yield from run.agents.downgrades
    planner = run.agents.get(run.documents.planner or "")
    if planner and planner.ending and planner.ending.ending != "reported":
        yield "The planner gave no new plan, so the criteria are the earlier ones."
    if lost := run.branch.unresolved:
        yield f"{lost.incoming.name} is not merged: its conflicts were not resolved."


def _agent(run: RunState, agent: AgentState) -> Json:
    return {
        "id": agent.id,
        "name": roster.name_of(run, agent.id),
        "role": agent.role,
        "title": run.title_of(agent.id),
        "parent": agent.start.parent,
        "state": agent.state,
        "action": agent.action,
        "until": _by_wall(agent.parked.until)
        if agent.parked and agent.parked.on == "api"
        else None,
        "turns": agent.turns,
        "generation": max(1, agent.generations),
        "context_tokens": agent.context,
        "usage": usage(agent.tally),
    }


def _question(view: RunView, question: QuestionState) -> Json:
    asked, attempt = question.asked, view.run.attempt
    details = ""
    if attempt and asked.topic == "confirm":
        is_plan = view.spec.workflow.step(attempt.step).produces
        details = progress.plan(view) if is_plan else result(view)
    elif attempt and asked.topic in ("baseline", "verdict"):
        texts = {criterion.id: outcome.text_of(criterion) for criterion in view.criteria}
        details = "\n\n".join(
            f"{found.criterion}: {texts.get(found.criterion, '')}\n"
            + f"{view.text(found.mismatch)}\n{outcome.evidence_of(view, found)}".strip()
            for found in attempt.findings(asked.topic)
            if found.result == "unverifiable" or found.mismatch
        )
    return {
        "id": asked.question,
        "topic": asked.topic,
        "agent": asked.agent,
        "agent_name": asked.agent and roster.name_of(view.run, asked.agent),
        "text": view.text(asked.text),
        "details": details,
        "options": list(asked.options),
        "deadline": _by_wall(question.deadline(view.spec.ask_timeout)),
    }
