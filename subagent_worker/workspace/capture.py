"""Starts a run's repository from what the person sees. Their own repository is only read."""

import hashlib
import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from events.errors import UsageError
from subagent_worker.workspace import litter
from subagent_worker.workspace.git import Git, file_errors_as_git_errors, terminated
from subagent_worker.workspace.origin import Origin
from subagent_worker.workspace.store import SUBMODULE, Entry, Store, lay_out, read_optional
from subagent_worker.workspace.survey import Survey, stage, survey


@dataclass(frozen=True)
class _Source:
    """What the person's git knows. For a plain folder, that is nothing."""

    root: Path
    git_dir: Path | None = None
    sha256: bool = False
    head: str | None = None
    index: dict[str, Entry] = field(default_factory=dict)
    sparse: frozenset[str] = frozenset()  # In the index, and absent from the disk on purpose.
    files: dict[str, bytes] = field(default_factory=dict)  # To carry into our git directory.


@file_errors_as_git_errors()
def capture(directory: Path, repository: Path, exclude: Sequence[Path] = ()) -> Origin:
    """Create the bare repository at `repository`, with a commit of the files in `directory`."""
    directory = directory.resolve()
    if not directory.is_dir():
        raise UsageError(f"{directory} is not a directory.")
    source = _inspect(directory)
    outside_the_work = [path.resolve() for path in (*exclude, repository)]
    excluded = {_relative(p, source.root) for p in outside_the_work if source.root in p.parents}

    store = Store(repository)
    lay_out(store.path, source.files, bare=True, sha256=source.sha256)
    _copy_history(source, store)
    with tempfile.TemporaryDirectory(prefix="perennial-") as scratch:
        git = store.git.over(source.root, Path(scratch, "index"))
        found = survey(git, _tracked(source.root, source.index), excluded)
        stage(git, found.files)
        seen = git.text("write-tree")

    recorded = store.edited(seen, _kept_otherwise(source, store.entries(seen)))
    branch_point = store.advance(source.head, recorded, "Record the files as the run found them")
    base = store.advance(branch_point, seen, "Lay out the files as they are on disk")
    return Origin(
        root=str(source.root),
        subdirectory=_relative(directory, source.root),
        is_repository=source.git_dir is not None,
        base=base,
        head=source.head,
        lent=_to_lend(source.root, found),
        excluded=tuple(sorted(excluded)),
        branch_point=None if branch_point == base else branch_point,
    )


def _inspect(directory: Path) -> _Source:
    git = Git.theirs(directory)
    probe = git.run("rev-parse", "--show-toplevel", ok=(0, 128))
    if b"not a git repository" in probe.stderr:
        return _Source(directory)
    root = Path(git.text("rev-parse", "--show-toplevel"))  # Any other failure is reported.
    if directory != root and git.text("check-ignore", ".", ok=(0, 1)):
        return _Source(directory)  # It only happens to lie inside a repository.

    git = Git.theirs(root)
    git_dir = Path(git.text("rev-parse", "--path-format=absolute", "--git-common-dir"))
    head = git.text("rev-parse", "--quiet", "--verify", "HEAD^{commit}", ok=(0, 1)) or None
    index, sparse = _read_index(root)
    ignore_files = (_global_ignore_file(git), git_dir / "info/exclude")
    list_tags = ("for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
    return _Source(
        root=root,
        git_dir=git_dir,
        sha256=git.text("rev-parse", "--show-object-format") == "sha256",
        head=head,
        index=index,
        sparse=sparse,
        files={
            "info/exclude": b"\n".join(map(read_optional, ignore_files)),
            "shallow": read_optional(git_dir / "shallow"),
            # Builds take their version from `git describe`.
            "packed-refs": git.run(*list_tags, "--merged", head).stdout if head else b"",
        },
    )


def _global_ignore_file(git: Git) -> Path:
    if configured := git.text("config", "--path", "core.excludesFile", ok=(0, 1)):
        return git.cwd / configured
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git/ignore")


def _read_index(root: Path) -> tuple[dict[str, Entry], frozenset[str]]:
    index, sparse = {}, set()
    for line in Git.theirs(root).fields("ls-files", "--stage", "-t", "-z"):
        details, _, path = line.partition("\t")
        tag, mode, oid, _ = details.split()
        index[path] = Entry(mode, oid)
        if tag == "S" and not os.path.lexists(root / path):
            sparse.add(path)
    return index, frozenset(sparse)


def _tracked(root: Path, index: dict[str, Entry]) -> set[str]:
    """The files that a repository tracks, and those that its submodules do."""
    tracked = {path for path, entry in index.items() if entry.mode != SUBMODULE}
    for submodule in index.keys() - tracked:
        if (root / submodule / ".git").exists():
            inner_index, _ = _read_index(root / submodule)
            tracked |= {f"{submodule}/{path}" for path in _tracked(root / submodule, inner_index)}
    return tracked


def _copy_history(source: _Source, store: Store) -> None:
    """Copy, not borrow: the run must survive whatever happens to the person's repository."""
    if not (source.git_dir and source.head):
        return
    tags = [line.split()[0].decode() for line in source.files["packed-refs"].splitlines()]
    # Quoted, because the variable is a list and a path may hold its separator.
    objects = str(source.git_dir / "objects").replace("\\", "\\\\").replace('"', '\\"')
    store.git.using(GIT_ALTERNATE_OBJECT_DIRECTORIES=f'"{objects}"').run(
        "pack-objects",
        "--revs",
        "--quiet",
        "--delta-base-offset",
        "--window=0",  # Their deltas are reused; looking for better ones would take minutes.
        "--missing=allow-any",  # A partial clone lacks old blobs.
        str(store.path / "objects/pack/pack"),
        feed=terminated([source.head, *tags], "\n"),
    )


def _kept_otherwise(source: _Source, seen: dict[str, Entry]) -> dict[str, Entry]:
    """The entries of the person's index that stand for something else on their disk."""

    def differs_only_in_line_endings(path: str, entry: Entry) -> bool:
        file = source.root / path
        if path not in seen or seen[path] == entry or seen[path].mode != entry.mode:
            return False
        content = b"" if file.is_symlink() else file.read_bytes().replace(b"\r\n", b"\n")
        blob = b"blob %d\0%s" % (len(content), content)
        return hashlib.new("sha256" if source.sha256 else "sha1", blob).hexdigest() == entry.oid

    return {
        path: entry
        for path, entry in source.index.items()
        if entry.mode == SUBMODULE
        or path in source.sparse
        or differs_only_in_line_endings(path, entry)
    }


def _to_lend(root: Path, found: Survey) -> tuple[str, ...]:
    lent = [path for path in found.ignored if litter.is_worth_lending(root / path, ignored=True)]
    lent += [path for path in found.withheld if litter.is_worth_lending(root / path, ignored=False)]
    # A name that is not valid UTF-8 could not be stored with the run.
    return tuple(sorted(path for path in lent if path.encode(errors="replace").decode() == path))


def _relative(path: Path, root: Path) -> str:
    return "/".join(path.relative_to(root).parts)
