"""Converts files to what the person's git would store, by applying its filters and attributes.

Git does the conversion, in a scratch repository that holds only the person's rules. The run's own
`.gitattributes` can add a rule, but never remove one.
"""

import os
import re
import shlex
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from msgspec import Struct

from events.errors import ReportableError
from subagent_worker.workspace.git.origin import Origin
from subagent_worker.workspace.git.process import Git, terminated
from subagent_worker.workspace.git.store import SYMLINK, Edits, Store, edit_index, init_git
from subagent_worker.workspace.git.survey import folders_of

_ATTRIBUTES = ("filter", "text", "crlf", "eol", "ident", "working-tree-encoding")
_SETTINGS = ("core.autocrlf", "core.eol", "core.filemode", "core.symlinks")
_LONGEST_LINE = 2048  # Git ignores longer lines in an attributes file.
# Fails a filter that left its input unread: it opened the person's file by name, not the run's.
_HAS_READ_INPUT = """[ -z "$(head -c 1 | od -An)" ]"""
_SCRATCH_VARS = "GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_OBJECT_DIRECTORY GIT_CONFIG_NOSYSTEM"

Attributes = dict[str, dict[str, str]]  # Path -> attribute -> value, as `git check-attr` prints it.
Drivers = dict[str, dict[str, str]]  # Filter name -> "clean" or "process" -> command.


class Filters(Struct, frozen=True):
    """Permission to run the person's git filters, outside the sandbox, with these variables."""

    environment: dict[str, str] = {}


def filter_drivers(settings: Mapping[str, str]) -> Drivers:
    """Return the commands of each git filter that the person has configured."""
    drivers: Drivers = {}
    for key, command in settings.items():
        if found := re.fullmatch(r"filter\.(.*)\.(clean|process)", key):
            drivers.setdefault(found[1], {})[found[2]] = command
    return {name: commands for name, commands in drivers.items() if any(commands.values())}


def convert(
    store: Store, origin: Origin, onto: str, work: str, edits: Edits, filters: Filters | None
) -> str:
    """Return the tree of `onto` with these edits from `work`, after the person's filters."""
    person_git = Git.for_person(Path(origin.root))
    own = person_git.settings()
    files = {path: entry for path, entry in edits.items() if entry and entry.mode != SYMLINK}
    with tempfile.TemporaryDirectory(prefix="perennial-") as name:
        scratch = Path(name)
        init_git(scratch / "git", {}, bare=False, like=onto)
        (scratch / "files").mkdir()
        git = Git.for_run(scratch / "git").over(scratch / "files", scratch / "index")
        git = git.using(GIT_OBJECT_DIRECTORY=store.path / "objects")
        rules = _rules(git, person_git, origin.base, work, files)
        drivers = _drivers_for(rules, filter_drivers(own), filters, person_git.cwd)

        git.run("read-tree", work)
        git.run("checkout-index", "-z", "--stdin", feed=terminated(files))
        git.run("read-tree", onto)
        edit_index(git, {p: entry for p, entry in edits.items() if p not in files}, like=onto)
        (scratch / "git/info/attributes").write_bytes(_attributes_file(rules))
        settings = {key: own[key] for key in _SETTINGS if own.get(key)}
        settings |= {"core.safecrlf": "false", **_driver_settings(drivers, person_git)}
        converting = git.using(
            **{**person_git.variables, **(filters.environment if filters else {})}
        )
        converting.configured(settings).run(
            "update-index", "--add", "--replace", "-z", "--stdin", feed=terminated(files)
        )
        return git.text("write-tree", "--missing-ok")


def _rules(git: Git, person_git: Git, base: str, work: str, paths: Iterable[str]) -> Attributes:
    """Return each path's attributes. Those the person has on now, or had at the start, stay on."""

    def ask(source: Git, *options: str) -> Attributes:
        found: Attributes = {path: {} for path in paths}
        query = ("check-attr", *options, "-z", "--stdin", *_ATTRIBUTES)
        fields = source.fields(*query, feed=terminated(paths))
        for path, name, value in zip(fields[::3], fields[1::3], fields[2::3], strict=True):
            if value != "unspecified":
                found[path][name] = value
        return found

    def of_commit(commit: str) -> Attributes:
        git.run("read-tree", commit)
        return ask(git, "--cached")

    verbatim = Path(git.variables["GIT_DIR"], "info/attributes")
    saved = verbatim.read_bytes()
    verbatim.unlink()
    by_run, at_start, now = of_commit(work), of_commit(base), ask(person_git)
    verbatim.write_bytes(saved)
    # Later operands win, so the run can only set attributes that the person left unspecified.
    return {
        path: _switched_on(by_run[path]) | now[path] | at_start[path] | _switched_on(now[path])
        for path in paths
    }


def _switched_on(attributes: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in attributes.items() if value != "unset"}


def _drivers_for(rules: Attributes, known: Drivers, filters: Filters | None, root: Path) -> Drivers:
    """Return the filters that these paths need. Raise if one is needed but cannot be run."""
    needs = {path: own["filter"] for path, own in rules.items() if "filter" in _switched_on(own)}
    for path, name in needs.items():
        if any((root / folder / ".git").exists() for folder in folders_of([path])):
            raise ReportableError(
                f"{path} needs the git filter {name} of the repository around it."
            )
        if name in known and filters is None:
            raise ReportableError(
                f"{path} needs your git filter {name}. It was not run, because agents could "
                "write in your directory and so change what it runs."
            )
    return {name: known[name] for name in needs.values() if name in known}


def _driver_settings(drivers: Drivers, person_git: Git) -> dict[str, str]:
    """Configure filters to run in the person's directory, so they never find the run's scripts."""
    enter = f"unset {_SCRATCH_VARS} GIT_CONFIG_COUNT GIT_CONFIG_PARAMETERS; "
    git_dir = person_git.text("rev-parse", "--absolute-git-dir") if drivers else ""
    settings = {}
    for name, commands in drivers.items():
        for kind, command in commands.items():
            # Git LFS truncates its input if it finds a smaller file of that name on disk.
            if is_lfs := bool(re.match(r"git[- ]lfs ", command)):
                place = f"export GIT_DIR={shlex.quote(git_dir)}"
            else:
                place = f"cd {shlex.quote(str(person_git.cwd))} || exit"
            if kind == "clean" and "%f" in command and not is_lfs:
                command = f"({command}\n) && {_HAS_READ_INPUT}"
            escaped = place.replace("%", "%%") if kind == "clean" else place
            settings[f"filter.{name}.{kind}"] = f"{enter}{escaped}; {command}" if command else ""
        settings[f"filter.{name}.required"] = "true"  # Otherwise git ignores a failure.
    return settings


def _attributes_file(rules: Attributes) -> bytes:
    spelling = {"set": "{name}", "unset": "-{name}"}
    lines = [f"* {' '.join(f'!{name}' for name in _ATTRIBUTES)}"]
    for path, own in rules.items():
        words = [spelling.get(v, "{name}={v}").format(name=name, v=v) for name, v in own.items()]
        pattern = "/" + re.sub(r"([\\*?\[])", r"\\\1", path)
        quoted = re.sub(r'[\\"\n\r]', lambda found: f"\\{ord(found[0]):03o}", pattern)
        line = f'"{quoted}" {" ".join(words)}'
        if words and len(os.fsencode(line)) >= _LONGEST_LINE:
            raise ReportableError(
                f"{path[:80]}… has too long a path for git to give it attributes."
            )
        if words:
            lines.append(line)
    return terminated(lines, "\n")
