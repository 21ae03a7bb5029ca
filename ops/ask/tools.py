"""The tools of the agent that answers. They read the run's log and commits, and never a disk path.

They have the names and arguments of the working agents' tools, where there are such.
"""

import asyncio
import io
import posixpath
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from events.decoding import is_binary, to_text
from events.errors import ReportableError
from events.state.view import RunView
from events.text import BlobName
from judge.tools import TOOLS
from ops.runs import work
from subagent_worker.context.recall.index import SearchIndex
from subagent_worker.context.recall.records import unsearchable
from subagent_worker.refusal import Refused
from subagent_worker.tools import files, memory
from subagent_worker.tools.tool import define
from subagent_worker.workspace.files import page
from subagent_worker.workspace.git.process import BIG_FILE_BYTES


class ReadMerged(files.Read):
    """Show a file or a folder as it is with all merged work, or a `blob:` path. Paths start at the
    project's top. `offset` and `limit` count lines; `find` shows only the lines that contain it."""


class Grep(Struct):
    """Find the lines that match an extended regular expression, in the files as `read` shows
    them."""

    pattern: str
    path: str = "."
    offset: int = 1


class Diff(Struct):
    """Show the run's merged work as a patch, from line `offset`. With `stat`, only which files
    changed. With `agent`, such as sub-3, what that agent has changed and not merged."""

    path: str = "."
    stat: bool = False
    agent: str | None = None
    offset: int = 1


DEFINITIONS = [
    define("read", ReadMerged),
    define("grep", Grep),
    define("diff", Diff),
    memory.recall.definition,
]


class RunReader:
    def __init__(self, view: RunView) -> None:
        self._view, self._root = view, Path(view.spec.origin["root"])
        self._index = SearchIndex(view, unsearchable(TOOLS.traits))
        hidden = (Path(each) for each in view.spec.confinement.hide)
        self._hidden = [str(p.relative_to(self._root)) for p in hidden if self._root in p.parents]

    async def call(self, name: str, given: dict[str, Any], room: int) -> str:
        """At most `room` characters. Raises `Refused` with what the model should be told."""
        try:
            match name:
                case "recall":
                    return await self._recall(memory.recall.parse(given), room)
                case "read":
                    return await asyncio.to_thread(self._read, files.read.parse(given), room)
                case "grep":
                    args = msgspec.convert(given, Grep, strict=False)
                    return await asyncio.to_thread(self._grep, args, room)
                case "diff":
                    wanted = msgspec.convert(given, Diff, strict=False)
                    return await asyncio.to_thread(self._diff, wanted, room)
        except (ValueError, ReportableError) as error:
            raise Refused(str(error)) from error
        names = ", ".join(each["name"] for each in DEFINITIONS)
        raise Refused(f"You cannot run commands or change anything. Your tools are {names}.")

    async def _recall(self, args: memory.Recall, room: int) -> str:
        await self._index.catch_up()
        if whole := await self._index.by_id(args.query.strip()):
            return page(whole, offset=args.offset, max_chars=room)
        return await self._index.search(args.query, room) or "Nothing matches."

    def _read(self, args: files.Read, room: int) -> str:
        if args.path.startswith("blob:"):
            content = self._view.blobs.get(BlobName(args.path.removeprefix("blob:")))
        else:
            content = self._merged(self._inside(args.path))
        if is_binary(text := to_text(content)):
            raise Refused(f"{args.path} is binary ({len(content):,} bytes).")
        return page(text, offset=args.offset, limit=args.limit, find=args.find, max_chars=room)

    def _merged(self, path: str) -> bytes:
        """A file's content or a folder's listing. A link is shown, and not followed."""
        git = work.repository(self._view).store.git
        name = f"{self._view.run.branch.head}:{'' if path == '.' else path}"
        match git.text("cat-file", "-t", name, ok=(0, 128)):
            case "tree":
                return git.run("ls-tree", "--name-only", name).stdout
            case "blob" if int(git.text("cat-file", "-s", name)) <= BIG_FILE_BYTES:
                return git.run("cat-file", "blob", name).stdout
            case "blob":
                raise Refused(f"{path} is too large to read.")
        raise Refused(f"The merged work has no {path}. `diff` with `agent` shows unmerged work.")

    def _grep(self, args: Grep, room: int) -> str:
        head, git = self._view.run.branch.head, work.repository(self._view).store.git
        query = ("grep", "-nIE", "--max-count=50", "-e", args.pattern, head)
        found = git.run(*query, *self._pathspec(args.path), ok=(0, 1)).stdout
        lines = found.decode(errors="replace").replace(f"{head}:", "")
        return page(lines, offset=args.offset, max_chars=room) if found else "Nothing matches."

    def _diff(self, args: Diff, room: int) -> str:
        commits = self._compared(args.agent)
        git = work.repository(self._view, *commits).store.git
        query = ("diff-tree", "-r", "--find-renames", "--stat=100" if args.stat else "--patch")
        with git.streaming(*query, *commits, *self._pathspec(args.path)) as (_, patch):
            text = io.TextIOWrapper(patch, "utf-8", errors="replace")
            return page(text, offset=args.offset, max_chars=room)

    def _compared(self, name: str | None) -> tuple[str, str]:
        run = self._view.run
        if name is None:
            return run.branch.base, run.branch.head
        agent = run.agents.get(name)
        if agent and agent.unmerged:
            return agent.unmerged.checkout.base, agent.unmerged.commit
        if agent and agent.checkout and agent.kind != "examiner":
            return agent.checkout.base, agent.checkout.commit
        raise Refused(f"{name} has no work of its own. Leave `agent` out.")

    def _pathspec(self, path: str) -> list[str]:
        hidden = (f":(exclude,literal){each}" for each in self._hidden)
        inside = self._inside(path)
        wanted = [] if inside == "." else [f":(literal){inside}"]
        return ["--", *wanted, *hidden]

    def _inside(self, path: str) -> str:
        inside = posixpath.relpath(self._root / path, self._root)
        if path.startswith("~") or inside.split("/")[0] == "..":
            raise Refused(f"{path} is outside the run. You can read only its project's files.")
        if any(f"{inside}/".startswith(f"{each}/") for each in self._hidden):
            raise Refused(f"The person has hidden {path} from agents.")
        return inside
