"""Creates a run's repository from the person's working directory, which is only read."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from msgspec import structs

from events.errors import InputError
from subagent_worker.workspace import file_kinds
from subagent_worker.workspace.git import person
from subagent_worker.workspace.git.conversion import filter_drivers
from subagent_worker.workspace.git.on_disk import OnDisk
from subagent_worker.workspace.git.origin import Origin
from subagent_worker.workspace.git.pieces import LAID_OUT, UNCOMMITTED
from subagent_worker.workspace.git.private_files import private_files
from subagent_worker.workspace.git.process import Git, file_errors_as_git_errors
from subagent_worker.workspace.git.store import SUBMODULE, Store, TreeEntry, init_git, read_optional
from subagent_worker.workspace.git.survey import (
    Survey,
    folders_of,
    is_folder,
    listing,
    stage,
    survey,
)


@dataclass(frozen=True)
class _UserRepository:
    """The state of the person's repository. For a plain folder, only `root` is set."""

    root: Path
    git_dir: Path | None = None
    some_id: str = ""  # An object id in its hash format.
    head: str | None = None
    index: dict[str, TreeEntry] = field(default_factory=dict)
    unwatched: frozenset[str] = frozenset()  # Marked skip-worktree or assume-unchanged.
    files: dict[str, bytes] = field(default_factory=dict)  # To write into the run's git directory.


@file_errors_as_git_errors()
def capture(
    directory: Path,
    repository: Path,
    exclude: Sequence[Path] = (),
    may_upload: Callable[[str], bool] | None = None,
    revision: str | None = None,
) -> Origin:
    """Create the bare repository at `repository`, with a commit of the files in `directory`, or
    of those in `revision`.

    Give `may_upload` if other hosts are to work on it. Ignored and private files are then kept
    back, unless it accepts their path from `directory`.
    """
    directory = directory.resolve()
    if not directory.is_dir():
        raise InputError(f"{directory} is not a directory.")
    source = _inspect(directory)
    outside_the_work = [path.resolve() for path in (*exclude, repository)]
    excluded = {_relative(p, source.root) for p in outside_the_work if source.root in p.parents}

    store = Store(repository)
    init_git(store.path, source.files, bare=True, like=source.some_id)
    origin = Origin(
        root=str(source.root),
        subdirectory=_relative(directory, source.root),
        is_repository=source.git_dir is not None,
        base="",
        head=source.head,
        excluded=tuple(sorted(excluded)),
        converts=True,
        ref=person.resolve(source.root, "HEAD").ref if source.head else None,
        author=person.author(Git.for_person(source.root)) if source.git_dir else None,
    )
    with tempfile.TemporaryDirectory(prefix="perennial-") as scratch:
        git = store.git.over(source.root, Path(scratch, "index"))
        if revision is None:
            return _from_files(source, store, git, origin, may_upload)
        return _from_commit(source, store, git, origin, may_upload, revision)


def _from_files(
    source: _UserRepository,
    store: Store,
    git: Git,
    origin: Origin,
    may_upload: Callable[[str], bool] | None,
) -> Origin:
    recorded = _tree_of_commit_all(source, store)
    if recorded:
        _copy_history(source, store, recorded)
    tracked, unwatched = _with_submodules(source.root, source.index, source.unwatched)
    found = survey(git, tracked, set(origin.excluded))
    named, private = set[str](), set[str]()
    if may_upload:
        start = source.root / origin.subdirectory
        named, private = _choose_uploads(source.root, start, found, may_upload)
    stage(git, sorted({*found.files, *named} - private))
    seen = git.text("write-tree")
    if recorded and private:
        recorded, seen = _as_git_stores_them(source, store, private, recorded, seen)
    branch_point = store.advance(source.head, recorded or seen, UNCOMMITTED)
    base = store.advance(branch_point, seen, LAID_OUT)

    shared, outputs = _classify_left_out(source.root, found)
    uncommitted = store.differences(source.head, branch_point) if source.head else []
    return structs.replace(
        origin,
        base=base,
        shared=shared,
        branch_point=None if branch_point == base else branch_point,
        outputs=outputs,
        empty_folders=_storable(found.empty),
        uncommitted=_storable(change.path for change in uncommitted),
        untracked=_storable({*found.files, *named} - tracked - private) if source.git_dir else (),
        # An ignored file must not reach the branch, even if the run changes it.
        unwatched=_storable(unwatched.intersection(found.files) | named),
        kept_back=_storable(private),
    )


def _from_commit(
    source: _UserRepository,
    store: Store,
    git: Git,
    origin: Origin,
    may_upload: Callable[[str], bool] | None,
    revision: str,
) -> Origin:
    """Of the files at hand, only the ignored ones are used, such as dependencies."""
    if not source.git_dir:
        raise InputError(f"{source.root} is not a git repository, so --base names no commit.")
    head, ref = person.resolve(source.root, revision)
    _copy_history(source, store, head)
    base = store.advance(head, OnDisk(store, origin, may_upload).tree_of(head), LAID_OUT)
    tracked = _with_submodules(source.root, source.index, source.unwatched)[0]
    shared, outputs = _classify_left_out(source.root, survey(git, tracked, set(origin.excluded)))
    taken = {*(paths := store.paths(base)), *folders_of(paths)}
    return structs.replace(
        origin,
        base=base,
        head=head,
        branch_point=None if head == base else head,
        shared=tuple(path for path in shared if path not in taken),
        outputs=tuple(path for path in outputs if path not in taken),
        ref=ref or origin.ref,
        from_commit=True,
        installed_for=None if may_upload else source.head,  # Other hosts install everything.
    )


def _choose_uploads(
    root: Path, start: Path, found: Survey, may_upload: Callable[[str], bool]
) -> tuple[set[str], set[str]]:
    """Return the ignored files that are to be added, and the private ones that are to be left."""

    def is_named(path: str) -> bool:
        return may_upload(os.path.relpath(root / path, start))

    def files_in(path: str) -> Iterator[str]:
        for inner, entry in listing(root, path) if is_folder(root / path) else ():
            yield from files_in(inner) if entry.name != ".git" else ()
        if (root / path).is_symlink() or (root / path).is_file():
            yield path

    readable = (
        path for path in (*found.ignored, *found.withheld) if os.access(root / path, os.R_OK)
    )
    # Dependencies are large and made for this machine, so only their own name brings them.
    searched = (p for p in readable if is_named(p) or not _is_generated(root / p))
    named = {file for path in searched for file in files_in(path) if is_named(file)}
    return named, {path for path in private_files(root, found.files) if not is_named(path)}


def _is_generated(path: Path) -> bool:
    return file_kinds.is_dependency(path) or file_kinds.is_cache(path)


def _as_git_stores_them(
    source: _UserRepository, store: Store, private: set[str], recorded: str, seen: str
) -> tuple[str, str]:
    """Both trees, with a private file as its filter leaves it, or a secret as it was committed."""
    committed, filtered = store.entries(source.head) if source.head else {}, store.entries(recorded)
    edits = {
        path: (committed if file_kinds.is_secret(source.root / path) else filtered).get(path)
        for path in private
    }
    return store.edited(recorded, edits), store.edited(seen, edits)


def _inspect(directory: Path) -> _UserRepository:
    git = Git.for_person(directory)
    probe = git.run("rev-parse", "--show-toplevel", ok=(0, 128))
    if b"not a git repository" in probe.stderr:
        return _UserRepository(directory)
    root = Path(git.text("rev-parse", "--show-toplevel"))  # Any other failure is reported.
    if directory != root and git.text("check-ignore", ".", ok=(0, 1)):
        return _UserRepository(directory)  # An ignored folder counts as a plain folder.

    git = Git.for_person(root)
    git_dir = person.git_dir_of(root)
    head = git.text("rev-parse", "--quiet", "--verify", "HEAD^{commit}", ok=(0, 1)) or None
    index, unwatched = _read_index(root)
    ignore_files = (_global_ignore_file(git), git_dir / "info/exclude")
    refs = ("--format=%(objectname) %(refname)", "refs/heads", "refs/remotes", "refs/tags")
    return _UserRepository(
        root=root,
        git_dir=git_dir,
        some_id=git.text("hash-object", "-t", "tree", os.devnull),
        head=head,
        index=index,
        unwatched=unwatched,
        files={
            "info/exclude": b"\n".join(map(read_optional, ignore_files)),
            "shallow": read_optional(git_dir / "shallow"),
            # Builds take their version from `git describe`, and checks compare with origin/main.
            "packed-refs": git.run("for-each-ref", *refs).stdout,
        },
    )


def _global_ignore_file(git: Git) -> Path:
    if configured := git.text("config", "--path", "core.excludesFile", ok=(0, 1)):
        return git.cwd / configured
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git/ignore")


def _read_index(root: Path) -> tuple[dict[str, TreeEntry], frozenset[str]]:
    index, unwatched = {}, set()
    for line in Git.for_person(root).fields("ls-files", "--stage", "-v", "-z"):
        details, _, path = line.partition("\t")
        tag, mode, oid, _ = details.split()
        index[path] = TreeEntry(mode, oid)
        if tag == "S" or tag.islower():
            unwatched.add(path)
    return index, frozenset(unwatched)


def _with_submodules(
    root: Path, index: dict[str, TreeEntry], unwatched: frozenset[str]
) -> tuple[set[str], set[str]]:
    """Return the files that a repository and its submodules track, and the unwatched ones."""
    tracked = {path for path, entry in index.items() if entry.mode != SUBMODULE}
    all_unwatched = set(unwatched)
    for submodule in index.keys() - tracked:
        if (root / submodule / ".git").exists():
            inner = _with_submodules(root / submodule, *_read_index(root / submodule))
            tracked |= {f"{submodule}/{path}" for path in inner[0]}
            all_unwatched |= {f"{submodule}/{path}" for path in inner[1]}
    return tracked, all_unwatched


def _tree_of_commit_all(source: _UserRepository, store: Store) -> str | None:
    """Return the tree of `git commit -a`, using the person's filters but our index and objects."""
    if source.git_dir is None:
        return None
    person_git = Git.for_person(source.root)
    index = source.root / person_git.text("rev-parse", "--git-path", "index")
    with tempfile.TemporaryDirectory(prefix="perennial-") as scratch:
        git = person.with_objects_of(store, source.root)
        git = git.using(GIT_INDEX_FILE=Path(scratch, "index"))
        if index.exists():
            shutil.copy2(index, Path(scratch, "index"))  # Git compares against the index's mtime.
            # Git ignores a filter that fails, unless the filter is required.
            required = {
                f"filter.{name}.required": "true" for name in filter_drivers(person_git.settings())
            }
            git.configured({**required, "core.safecrlf": "false"}).run("add", "--update")
        return git.text("write-tree", "--missing-ok")


def _copy_history(source: _UserRepository, store: Store, start: str) -> None:
    refs = [line.split()[0].decode() for line in source.files["packed-refs"].splitlines()]
    person.copy_history(store, source.root, [*filter(None, [source.head]), *refs, start])


def _classify_left_out(root: Path, found: Survey) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Split the paths left out into build inputs and outputs, dropping secrets and caches."""
    sources = file_kinds.SourceIndex(found.files)
    ignored = set(found.ignored)
    inputs, outputs = list[str](), list[str]()
    for path in (*found.ignored, *found.withheld):
        place = root / path
        is_unwanted = file_kinds.is_secret(place) or file_kinds.is_pure_cache(place)
        if is_unwanted or not os.access(place, os.R_OK):
            continue
        is_input = file_kinds.is_dependency(place) or not (
            file_kinds.is_output(place, ignored=path in ignored) or sources.generates(root, path)
        )
        (inputs if is_input else outputs).append(path)
    return _storable(inputs), _storable(outputs)


def _storable(paths: Iterable[str]) -> tuple[str, ...]:
    """Sort the paths, dropping names that are not valid UTF-8 and so cannot be stored."""
    return tuple(sorted(path for path in paths if path.encode(errors="replace").decode() == path))


def _relative(path: Path, root: Path) -> str:
    return "/".join(path.relative_to(root).parts)
