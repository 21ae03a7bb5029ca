"""Validates an unpacked archive, which may be damaged or hostile."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

import msgspec

from events import references
from events import vocabulary as v
from events.commands import JUDGE, WORK
from events.documents import Brief, Goal
from events.state.view import RunView
from events.store.blobs import BLOB_NAME, Blobs
from events.store.log import MAX_EVENT_BYTES
from events.text import name_of
from events.vocabulary.base import Id, StreamName
from judge.tools import TOOLS
from ops.archive.zip_file import is_inside, require
from ops.runs.status import status
from subagent_worker.context.conversation import Conversation
from subagent_worker.model.request import Prefix
from subagent_worker.workspace.git import Origin, Repository, bundles

_RUN = r"[0-9a-f]{8}"
_NAME = r"[a-z0-9][a-z0-9_-]{0,63}"
_COMMIT = r"[0-9a-f]{40}|[0-9a-f]{64}"
_STREAM = rf"{WORK}|{JUDGE}(:[^|\s]+)?"
_LATEST_TIME = 1e11


def check_log(run: str, entries: Sequence[v.Entry], blobs: Blobs) -> None:
    """Check the log, before anything in it is used as a path, a key or an argument."""
    _require_all(_RUN, [run], "run id")
    require(entries and isinstance(entries[0].event, v.RunStarted), "its log has no beginning")
    for position, entry in enumerate(entries, 1):
        fits = len(msgspec.json.encode(entry)) <= MAX_EVENT_BYTES and 0 < entry.at < _LATEST_TIME
        require(entry.position == position and fits, f"event {position} is malformed")
    _require_all(_NAME, references.find(entries, Id), "name")
    _require_all(_STREAM, references.find(entries, StreamName), "stream")
    _require_all(_COMMIT, references.commits(entries), "commit")
    wanted = references.blobs(entries)
    _require_all(BLOB_NAME.pattern, wanted, "blob name")
    for path in blobs.folder.iterdir():
        require(name_of(path.read_bytes()) == path.name, f"the blob {path.name} is damaged")
        wanted.discard(path.name)
    require(not wanted, f"the blob {min(wanted, default='')} is missing")
    for event in (entry.event for entry in entries):
        if isinstance(event, v.BriefFrozen):
            blobs.load(event.brief, Brief)
        elif isinstance(event, v.GoalFrozen):
            goal = blobs.load(event.goal, Goal)
            ids = [each.id for each in (*goal.criteria, goal.fallback) if each]
            _require_all(_NAME, ids, "criterion")


def check_spec(view: RunView) -> None:
    """Check the spec, and that it agrees with the log."""
    spec, origin = view.spec, msgspec.convert(view.spec.origin, Origin)
    _require_all(rf"perennial/[a-z0-9-]{{0,100}}{view.run.id}", [spec.branch], "branch")
    _require_all(_NAME, spec.roles, "role")
    _require_all(_COMMIT, _commits_of(origin), "commit")
    require(
        not origin.subdirectory or is_inside(origin.subdirectory), "it starts outside its files"
    )
    named = {role.model for role in spec.roles.values()}
    named |= {model.fallback for model in spec.models.values() if model.fallback}
    require(named <= spec.models.keys(), "a model is missing")
    roles = {agent.role for agent in view.run.agents.values()}
    require(roles <= spec.roles.keys(), "a role is missing")
    steps = {step.name for step in spec.workflow.steps}
    require(steps and {attempt.step for attempt in view.run.attempts} <= steps, "a step is missing")
    status(view)


def check_conversations(view: RunView, entries: Sequence[v.Entry]) -> None:
    """Replay each agent's current conversation, as a worker will."""
    logs = defaultdict[str | None, list[v.Entry]](list)
    for entry in entries:
        logs[entry.writer].append(entry)
    require(logs.keys() <= {None, *view.run.agents}, "an event has an unknown writer")
    for agent in view.run.agents.values():
        start = agent.conversation_start
        Conversation(start, view.blobs.get).catch_up(logs[agent.id][start:])


def check_commits(repository: Repository, entries: Sequence[v.Entry]) -> None:
    origin = repository.origin
    wanted = references.commits(entries) | _commits_of(origin)
    require(bundles.holds(repository.store, origin, wanted), "its commits are not those of its log")


def uses_the_web(view: RunView) -> bool:
    """Whether any agent has web tools. The API runs those, so no sandbox limits them."""
    prefixes = {agent.generation.prefix for agent in view.run.agents.values() if agent.generation}
    given = (tool for name in prefixes for tool in view.blobs.load(name, Prefix).tools)
    granted = (tool for role in view.spec.roles.values() for tool in role.tools)
    return any("input_schema" not in tool for tool in given) or any(
        TOOLS.traits_of(tool).needs_network for tool in granted
    )


def _commits_of(origin: Origin) -> set[str]:
    return {each for each in (origin.base, origin.head, origin.branch_point) if each is not None}


def _require_all(pattern: str, values: Iterable[str], what: str) -> None:
    for value in values:
        require(re.fullmatch(pattern, value), f"{value[:80]!r} is no {what}")
