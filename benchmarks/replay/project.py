"""The person's directory for a case: made once, and used by every run."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec import structs

from benchmarks.replay import plain, tools
from benchmarks.replay.cases import Case
from benchmarks.replay.history import CHANGE, History
from benchmarks.replay.releases import make_repository
from benchmarks.replay.shell import ReplayError


@dataclass(frozen=True)
class Project:
    case: Case
    folder: Path
    history: History
    validation: plain.Validation
    saved_git: Path

    def may_change(self, tree=CHANGE):
        return [*self.history.altered_tests(tree), *self.case.may_change]

    def forget_runs(self):
        """An earlier run's branch holds the change, and deleting a branch leaves its objects."""
        shutil.rmtree(self.folder / ".git", ignore_errors=True)
        shutil.copytree(self.saved_git, self.folder / ".git", symlinks=True)


def prepare(shell, cache, case):
    tools.provide(shell, cache, case.needs)
    if case.repository:
        commit = shell.git(case.repository, "rev-parse", "--verify", f"{case.commit}^{{commit}}")
        case = structs.replace(case, commit=commit)
    kept, folder = cache.upstream / case.key, cache.projects / case.key
    history = History(shell, kept / "history.git")
    record, saved_git = kept / "validation.json", kept / "persons.git"
    if not (record.exists() and folder.exists()):
        shutil.rmtree(kept, ignore_errors=True)
        _copy_history(shell, cache, case, history)
        validation = plain.validate(shell, case, history, cache.scratch / case.key)
        _make_directory(shell, case, history, folder)
        shutil.copytree(folder / ".git", saved_git, symlinks=True)
        record.write_bytes(msgspec.json.encode(validation))
    validation = msgspec.json.decode(record.read_bytes(), type=plain.Validation)
    return Project(case, folder, history, validation, saved_git)


def _copy_history(shell, cache, case, history):
    if case.releases:
        made = make_repository(shell, cache, case.releases, cache.scratch / case.key)
        history.copy_from(made, shell.git(made, "rev-parse", "HEAD"))
    else:
        history.copy_from(case.repository, case.commit)


def _make_directory(shell, case, history, folder):
    shell.note("# The person's directory")
    history.check_out_parent(folder)
    shell.must(folder, case.prepare)
    # A person has run the tests before, so their directory holds old build output.
    passed = shell.passes(folder, case.check)
    shell.note(f"# Before the change, the check {'passes' if passed else 'fails'}")
    if edited := shell.git(folder, "diff", "--name-only").split("\n")[0]:
        raise ReplayError(f"preparing or checking edits {edited}, so no tree could be upstream's")
