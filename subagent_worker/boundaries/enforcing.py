"""Gathers a run's boundaries, and finds the changes that cross them."""

from events.documents import Brief, Goal
from events.spec import Spec
from events.state.view import RunView
from subagent_worker.boundaries import shorthands
from subagent_worker.boundaries.globs import matches
from subagent_worker.boundaries.rule import Rule, crossings
from subagent_worker.workspace.host import repository_of


def stated_rules(view: RunView) -> list[Rule]:
    """The `protect` and `only` of the flags, the brief and the goal. None loosens another."""
    rules = []
    sources: list[Spec | Brief | Goal | None] = [view.spec, view.brief, view.goal]
    for source in filter(None, sources):
        rules += [Rule(f"Do not change {glob}", inside=(glob,)) for glob in source.protect]
        if source.only:
            rules.append(Rule(f"Only change {', '.join(source.only)}", outside=source.only))
    return list(dict.fromkeys(rules))


def boundaries_of(view: RunView) -> list[str]:
    """Those rules in words, with any paths for which the person has lifted them."""
    lines = [rule.source for rule in stated_rules(view)]
    if view.goal and view.goal.unprotect:
        lines.append(f"Every boundary is lifted for {', '.join(view.goal.unprotect)}")
    return lines


def breaches(
    view: RunView, commit: str, since: str | None = None, base: str | None = None
) -> list[str]:
    """A message for each boundary that a commit crosses. This blocks.

    With `since`, only the files that changed after that commit count. They are compared with
    `base`, which for a commit of the branch is known.
    """
    repository, base = repository_of(view), base or view.run.branch.base_of(commit)
    from_top = repository.origin.from_top
    folders = {from_top(path).partition("/")[0] for path in repository.files(base)}
    rules = dict.fromkeys([*stated_rules(view), *shorthands.rules_in(view.wanted, folders)])
    if not rules:
        return []
    changes = repository.changes(base, commit)
    own = {change.path for change in (repository.changes(since, commit) if since else changes)}
    lifted = view.goal.unprotect if view.goal else ()
    counted = {from_top(change.path): change.status for change in changes if change.path in own}
    return crossings(rules, {path: counted[path] for path in counted if not matches(path, lifted)})
