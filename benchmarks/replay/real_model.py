"""Gives a case's task to a real model, and grades the result with upstream's tests."""

import os
from dataclasses import dataclass
from pathlib import Path

from benchmarks.replay import product
from benchmarks.replay.history import CHANGE, PARENT
from benchmarks.replay.modes import Row
from benchmarks.replay.plain import TESTS_ONLY
from benchmarks.replay.shell import ReplayError

_ENDED = ("achieved", "accepted", "not_achieved", "failed", "cancelled")


@dataclass(frozen=True)
class RealModel:
    model: str
    budget: float
    sandbox: str
    network: bool
    hide: tuple
    repositories: tuple  # Those of all the cases, since one may be a later clone of another.

    name = "model"
    columns = ("solved", "perennial says", "cost", "setup")

    def play(self, shell, cache, project):
        if project.validation.twin_kind != TESTS_ONLY:
            return _left_out("Upstream's tests cannot tell the change from no work.")
        shell = self._confined(shell, cache, project)
        diagnosis = product.diagnose(shell, cache, project)
        shell = shell.setting(**diagnosis.settings)
        if not can_be_solved(shell, cache, project):
            hint = "" if self.network else " It may need --network."
            return _left_out(f"Upstream's own change fails under these settings.{hint}")

        shell.note("# The model")
        status, tree = self._attempt(shell, cache, project)
        shell.note("# Upstream's tests over the model's result")
        worked = tree != project.history.tree(PARENT)
        solved = worked and _passes(shell, cache, project, tree)
        usage = status["usage"]
        cells = {
            "solved": "yes" if solved else "no",
            "perennial says": status["state"],
            "cost": _dollars([usage]),
            "setup": diagnosis.setup or "",
            "usage": usage,
        }
        return Row(cells)

    def totals(self, rows):
        tried = [row.cells for row in rows if "usage" in row.cells]
        solved = sum(each["solved"] == "yes" for each in tried)
        achieved = [each for each in tried if each["perennial says"] == "achieved"]
        share = f" ({solved / len(tried):.0%})" if tried else ""
        return (
            f"{solved} of {len(tried)} solved{share}, by upstream's tests; "
            f"{len(rows) - len(tried)} left out\n"
            f"{len(achieved)} achieved, by perennial's verdict; "
            f"{sum(each['solved'] == 'no' for each in achieved)} of those not solved\n"
            f"{_dollars([each['usage'] for each in tried])} in all"
        )

    def _confined(self, shell, cache, project):
        """Grading runs the model's code too, so it has the same walls."""
        return shell.setting(
            PERENNIAL_HIDE=hidden(shell, cache, project, self.repositories, self.hide),
            PERENNIAL_NETWORK=str(self.network).lower(),
            **{"PERENNIAL_SANDBOX": "auto"} | product.SANDBOXES[self.sandbox],
        )

    def _attempt(self, shell, cache, project):
        """The status of the model's run, and the tree that it made."""
        account = {name: text for name, text in os.environ.items() if name.startswith("ANTHROPIC_")}
        task = project.case.task or project.history.message()
        with (
            product.upstream_tests_hidden(cache, project) as hidden_check,
            product.started(shell.setting(**account), cache, project) as perennial,
        ):
            options = ("--model", self.model, "--budget", self.budget, *hidden_check)
            status = perennial.run(task, *options, timeout=None)
            ended = status
            if status["state"] not in _ENDED:  # A paused run has not published its branch.
                perennial.json("cancel", status["id"])
                ended = perennial.json("watch", status["id"])
        if not ended["published"]:
            return status, project.history.tree(PARENT)
        return status, project.history.take(project.folder, ended["branch"])


def can_be_solved(shell, cache, project):
    shell.note("# Upstream's own change, to see that the case can be solved here")
    return _passes(shell, cache, project, CHANGE)


def hidden(shell, cache, project, repositories, others):
    """The `hide` setting that keeps later history, and the other cases, from a model."""
    sources = [path for each in repositories for path in _places_of(shell, each)]
    paths = (*others, *sources, *cache.spoilers(project.folder))
    resolved = sorted({str(path.resolve()) for path in paths})
    if split := [path for path in resolved if "," in path]:
        raise ReplayError(f"{split[0]} cannot be hidden, since it has a comma")
    return ",".join(resolved)


def _places_of(shell, repository):
    """Every folder that holds a repository's files or objects."""
    common = shell.git(repository, "rev-parse", "--path-format=absolute", "--git-common-dir")
    listed = shell.git(repository, "worktree", "list", "--porcelain").splitlines()
    counted = shell.git(repository, "count-objects", "--verbose").splitlines()
    named = [line for line in listed + counted if line.startswith(("worktree ", "alternate: "))]
    return [Path(repository), Path(common), *(Path(line.split(" ", 1)[1]) for line in named)]


def _passes(shell, cache, project, tree):
    """Whether the check passes in perennial's sandbox, with upstream's tests over the tree."""
    graded = project.history.with_upstream_tests(tree, project.case.may_change)
    foreseen = [f"--may-change={path}" for path in project.may_change()]
    played = product.play(shell, cache, project, graded, *foreseen)
    checks = [each for each in played.status["criteria"] if each["check"]]
    return played.applied and [each["result"] for each in checks] == ["pass"]


def _left_out(why):
    return Row({"solved": "left out"}, notes=(why,))


def _dollars(usages):
    known = all(each["cost_usd"] is not None and not each["cost_is_lower_bound"] for each in usages)
    return f"{'' if known else 'at least '}${sum(each['cost_usd'] or 0 for each in usages):.2f}"
