"""Faults that pieces carry on top of upstream's changes. Each is first tried outside perennial."""

import ast
import re
from dataclasses import dataclass
from functools import partial

from benchmarks.long_job.plan import module_of, parse, paths_of
from benchmarks.replay.shell import ReplayError

TRIES = 12  # In one group.
_USE = """import unittest

from {module} import {name}


class TestUse(unittest.TestCase):
    def test_it_can_be_called(self):
        self.assertTrue(callable({name}))
"""


@dataclass(frozen=True)
class Seed:
    kind: str  # "regression" or "clash"
    patches: dict[int, bytes]  # By the piece that carries it. A clash has two.
    path: str
    function: str


class Sower:
    """Spreads seeds evenly over the groups in which upstream is green, one to a group."""

    def __init__(self, upstream, plan, chance):
        self._upstream, self._plan, self._chance = upstream, plan, chance
        self._seeds = {}  # By group.

    def sow(self, regressions, clashes):
        for count, make in ((clashes, self._clash), (regressions, self._regression)):
            for number in range(count):
                self._place(make, (number + 0.5) / count)
        return sorted(self._seeds.values(), key=lambda seed: min(seed.patches))

    def _place(self, make, share):
        groups = self._plan.groups
        for group in sorted(groups, key=lambda g: abs(groups.index(g) - share * len(groups))):
            is_red = self._plan.red & {group[0].number - 1, *(each.number for each in group)}
            if is_red or group in self._seeds:
                continue
            tries = (make(group, *each) for each in self._functions(group)[:TRIES])
            if seed := next(filter(None, tries), None):
                self._seeds[group] = seed
                return
        raise ReplayError("the range has no room for so many seeds")

    def _functions(self, group):
        """Those of files that nothing else changes in this milestone, so no patch can conflict."""
        groups = next(each.groups for each in self._plan.milestones if group in each.groups)
        taken = paths_of(piece for later in groups[groups.index(group) :] for piece in later)
        taken |= {seed.path for each, seed in self._seeds.items() if each in groups}
        commit, found = group[-1].commit, []
        for path in self._upstream.python_files(commit, tests=False):
            if path not in taken:
                text = self._upstream.read(commit, path)
                nodes = ast.walk(parse(text))
                found += [(path, text, node) for node in nodes if type(node) is ast.FunctionDef]
        self._chance.shuffle(found)
        return found

    def _regression(self, group, path, text, function):
        """The function returns at once, and the project's own tests notice."""
        lines, first = text.split("\n"), function.body[0]
        if first.lineno == function.lineno or hasattr(first, "decorator_list"):
            return None
        lines.insert(first.lineno - 1, f"{lines[first.lineno - 1][: first.col_offset]}return None")
        edit = {path: "\n".join(lines)}
        if self._passes(group, edit):
            return None
        patches = {self._chance.choice(group).number: self._patch(group, edit)}
        return Seed("regression", patches, path, function.name)

    def _clash(self, group, path, text, function):
        """One piece renames a function, and another adds a test that uses the old name."""
        if len(group) < 2:
            return None
        name, passes = function.name, partial(self._passes, group)
        rename = {path: re.sub(rf"\b{name}\b", f"{name}_renamed", text)}
        test = beside_tests(self._upstream, group[-1].commit, f"test_use_{group[0].number}.py")
        use = {test: _USE.format(module=module_of(path), name=name)}
        if function.col_offset or not (passes(rename) and passes(use)) or passes(rename | use):
            return None
        one, other = self._chance.sample(group, 2)
        patches = {one.number: self._patch(group, rename), other.number: self._patch(group, use)}
        return Seed("clash", patches, path, name)

    def _passes(self, group, edit):
        tree = self._upstream.with_files(group[-1].commit, edit)
        return self._upstream.passes(tree, self._plan.suite)

    def _patch(self, group, edit):
        commit = group[-1].commit
        return self._upstream.diff(commit, self._upstream.with_files(commit, edit))


def beside_tests(upstream, commit, name):
    """A path at which the suite finds a new test file."""
    tests = [
        path for path in upstream.python_files(commit, tests=True) if re.search(r"\btest_", path)
    ]
    folder, slash, _ = min(tests, key=lambda path: path.count("/")).rpartition("/")
    return f"{folder}{slash}{name}"
