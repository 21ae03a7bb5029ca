"""Exports and imports a run's commits as one file: a line of JSON, then a git pack.

Git's own bundles cannot hold a shallow history. This format stops at the person's HEAD, so that an
export contains the run and not the project's whole history.
"""

import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from events.errors import InputError, NewerFormatError
from events.store.durable import sync
from subagent_worker.workspace.git.origin import Origin
from subagent_worker.workspace.git.process import GitError, terminated
from subagent_worker.workspace.git.store import Store, init_git, read_optional

_FORMAT = 1
_MAX_HEADER_BYTES = 16 * 1024 * 1024
_FREE_BYTES, _MAX_RATIO = 2**30, 200  # Unpacked size limit: this much, plus ratio * file size.

_CommitId = Annotated[str, Meta(pattern=r"\A([0-9a-f]{40}|[0-9a-f]{64})\Z")]


class _HeaderVersion(Struct):
    format: int


class _Header(_HeaderVersion):
    commits: Annotated[list[_CommitId], Meta(min_length=1)]
    cut_at: list[_CommitId]
    ignore_rules: bytes


def bundle(store: Store, origin: Origin, commits: Iterable[str], output: Path) -> None:
    header = _Header(
        format=_FORMAT,
        commits=sorted({origin.base, *commits}),
        cut_at=[origin.head] if origin.head else [],
        ignore_rules=read_optional(store.path / "info/exclude"),
    )
    wanted = terminated([*(f"--shallow {oid}" for oid in header.cut_at), *header.commits], "\n")
    with tempfile.TemporaryDirectory(".tmp", ".perennial-", output.parent) as scratch:
        draft = Path(scratch, "bundle")
        with draft.open("wb") as file:
            file.write(msgspec.json.encode(header) + b"\n")
            file.flush()
            store.git.run("pack-objects", "--revs", "--stdout", "--quiet", feed=wanted, into=file)
            sync(file.fileno())
        draft.replace(output)


def unbundle(source: Path, path: Path) -> None:
    with source.open("rb", buffering=0) as file:  # Git reads on from where the header ends.
        header = _parse(file.readline(_MAX_HEADER_BYTES), source)
        files = {"shallow": terminated(header.cut_at, "\n"), "info/exclude": header.ignore_rules}
        store = Store(path)
        init_git(store.path, files, bare=True, like=header.commits[0])
        try:
            store.git.run("index-pack", "--strict", "--stdin", feed=file)
            _reject_decompression_bomb(store, source)
            complete = terminated(header.commits, "\n")
            store.git.run("rev-list", "--objects", "--quiet", "--stdin", feed=complete)
        except GitError as error:
            message = f"Could not read the commits in {source}: {error}"
            raise GitError(message, disk_full=error.disk_full) from error


def holds(store: Store, origin: Origin, commits: Iterable[str]) -> bool:
    """Whether the store has these commits and their whole history, back to the person's HEAD."""
    cut_at = read_optional(store.path / "shallow").decode().split()
    wanted = terminated((f"{commit}^{{commit}}" for commit in commits), "\n")
    walk = store.git.run("rev-list", "--objects", "--quiet", "--stdin", feed=wanted, ok=(0, 128))
    return walk.returncode == 0 and set(cut_at) <= {origin.head}


def _reject_decompression_bomb(store: Store, source: Path) -> None:
    listing = store.git.text("cat-file", "--batch-all-objects", "--batch-check=%(objectsize)")
    if sum(map(int, listing.split())) > _FREE_BYTES + _MAX_RATIO * source.stat().st_size:
        raise GitError("they unpack to too much")


def _parse(line: bytes, source: Path) -> _Header:
    try:
        if msgspec.json.decode(line, type=_HeaderVersion).format > _FORMAT:
            raise NewerFormatError(str(source))
        return msgspec.json.decode(line, type=_Header)
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise InputError(f"{source} does not hold a run's commits. Export it again.") from None
