"""What a run changed, summed up by file or by folder."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from events.state.view import RunView
from ops.reports.numbers import counted
from ops.runs import work
from subagent_worker.workspace.git.file_diffs import file_diffs


class ChangeTotal(NamedTuple):
    path: str  # That of a folder ends in "/", or in "/*" without the folders in it.
    files: int
    added: int
    removed: int

    @property
    def amounts(self) -> str:
        return f"{counted(self.files, 'file')}, {self.lines}"

    @property
    def lines(self) -> str:
        return f"+{self.added:,} -{self.removed:,}"


async def by_file(view: RunView) -> list[ChangeTotal] | None:
    """A renamed file counts once, under its new name. None if `gc` has freed the run's files."""
    if await work.is_freed(view):
        return None
    store, branch = (await asyncio.to_thread(work.repository, view)).store, view.run.branch
    files = await asyncio.to_thread(file_diffs, store, branch.base, branch.head)
    return [ChangeTotal(each.path, 1, each.added or 0, each.removed or 0) for each in files]


def total(path: str, parts: Sequence[ChangeTotal]) -> ChangeTotal:
    files, added = sum(each.files for each in parts), sum(each.added for each in parts)
    return ChangeTotal(path, files, added, sum(each.removed for each in parts))


def summed_up(files: Sequence[ChangeTotal], rows: int) -> list[ChangeTotal]:
    """The files if they fit in so many rows, or else their folders. The largest come first."""
    groups = list(files)
    if len(files) > rows:
        groups = _by_folder(files, 1)
        for depth in range(2, max(each.path.count("/") for each in files) + 1):
            deeper = _by_folder(files, depth)
            if len(deeper) > rows and len(groups) > 2:  # One or two rows would say too little.
                break
            groups = deeper
    if len(groups) == 1:  # It would only repeat the total, so the largest files say more.
        groups = list(files)
    return sorted(groups, key=lambda each: (-each.added - each.removed, each.path))


def _by_folder(files: Sequence[ChangeTotal], depth: int) -> list[ChangeTotal]:
    folders = defaultdict[str, list[ChangeTotal]](list)
    for each in files:
        parents = each.path.split("/")[:-1]
        ending = "*" if len(parents) < depth else ""
        folders["/".join([*parents[:depth], ending])].append(each)
    return [total(name, held) if held[1:] else held[0] for name, held in folders.items()]
