"""Divides the pieces into groups that go side by side, and the groups into milestones."""

import ast
import shlex
from dataclasses import dataclass

from benchmarks.long_job.upstream import Piece
from benchmarks.replay.history import is_test
from benchmarks.replay.shell import ReplayError

SIDE_BY_SIDE = 4  # The default of `parallel`.
MOST_TESTS = 8  # In a milestone's check.

Group = tuple[Piece, ...]


@dataclass(frozen=True)
class Milestone:
    title: str
    groups: list[Group]
    check: str


@dataclass(frozen=True)
class Plan:
    suite: str
    pieces: list[Piece]
    milestones: list[Milestone]
    red: set[int]  # The pieces on whose upstream commit the suite fails.
    may_change: list[str]

    @property
    def groups(self):
        return [group for milestone in self.milestones for group in milestone.groups]


def make_plan(upstream, pieces, suite, milestones, may_change=()):
    red = {each.number for each in pieces if not upstream.passes(each.commit, suite)}
    if pieces[-1].number in red or not upstream.passes(pieces[0].parent, suite):
        raise ReplayError("the suite must pass at both ends of the range")
    tests = {path for each in pieces for path in each.paths if is_test(path)}
    parts = _milestones(upstream, side_by_side(pieces), suite, red, milestones)
    return Plan(suite, pieces, parts, red, sorted({*tests, *may_change}))


def side_by_side(pieces):
    """Runs of consecutive pieces that have no file in common."""
    groups = []
    for piece in pieces:
        if groups and len(groups[-1]) < SIDE_BY_SIDE and not piece.paths & paths_of(groups[-1]):
            groups[-1] += (piece,)
        else:
            groups.append((piece,))
    return groups


def paths_of(pieces):
    return {path for piece in pieces for path in piece.paths}


def module_of(path):
    return path.removeprefix("src/").removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def _milestones(upstream, groups, suite, red, count):
    """Of equal length, except that each goes on until upstream is green and has added tests."""
    final, made, start = groups[-1][-1].commit, [], 0
    for number in range(1, count + 1):
        for end in range(max(start + 1, len(groups) * number // count), len(groups) + 1):
            first, last = groups[start][0], groups[end - 1][-1]
            if last.number not in red and (check := _check(upstream, suite, first, last, final)):
                break
        else:
            raise ReplayError(f"the range adds too few lasting tests for {count} milestones")
        title = f"Pieces {first.number} to {last.number}"
        made.append(Milestone(title, groups[start:end], check))
        start = end
    return made


def _check(upstream, suite, first, last, final):
    """Runs tests that these pieces add, and that are still there when the range ends."""
    before, after, lasting = (_tests(upstream, each) for each in (first.parent, last.commit, final))
    new = sorted((after - before) & lasting)
    chosen = new[:: len(new) // MOST_TESTS + 1]
    if "pytest" in suite:
        names = ["::".join(each) for each in chosen]
    else:
        names = [".".join([module_of(path), *rest]) for path, *rest in chosen]
    # One that is defined in a mixin cannot be run by that name.
    names = [name for name in names if upstream.passes(final, f"{suite} {shlex.quote(name)}")]
    check = f"{suite} {shlex.join(names)}"
    holds = names and upstream.passes(last.commit, check)
    return check if holds and not upstream.passes(first.parent, check) else None


def _tests(upstream, commit):
    found = set()
    for path in upstream.python_files(commit, tests=True):
        for node in parse(upstream.read(commit, path)).body:
            outer, members = (
                ([node.name], node.body) if type(node) is ast.ClassDef else ([], [node])
            )
            functions = (each for each in members if type(each) is ast.FunctionDef)
            # A decorator may give a test other names, or skip it.
            names = (each.name for each in functions if not each.decorator_list)
            found |= {(path, *outer, name) for name in names if name.startswith("test")}
    return found


def parse(text):
    try:
        return ast.parse(text)
    except (SyntaxError, ValueError):
        return ast.parse("")
