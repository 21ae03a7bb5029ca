"""A place to work: a checkout, the walls around it, and a shell inside them."""

import asyncio
import os
import shutil
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import msgspec

from events.errors import PerennialError
from events.folds.view import View
from events.spec import Role
from events.store.log import ClaimLost
from events.text import abridge
from subagent_worker.sandbox import (
    Limits,
    Sandbox,
    Shell,
    Walls,
    choose_sandbox,
    credential_paths,
    stop_jobs,
)
from subagent_worker.sandbox.walls import real_path
from subagent_worker.workspace import Checkout, Origin, Repository

SETUP_SECONDS = 3600.0


class SetupFailed(Exception):
    """The `setup` command did not exit 0."""


@dataclass
class Site:
    """What this process must keep from commands, and the sandbox that works on its machine."""

    hidden: tuple[Path, ...]
    secrets: tuple[str, ...]
    find_bwrap: Callable[[], str]
    _sandboxes: dict[str, Sandbox] = field(default_factory=dict)

    def sandbox(self, preferred: str) -> Sandbox:
        if preferred not in self._sandboxes:
            sandbox, reasons = choose_sandbox(self.find_bwrap, preferred)
            if sandbox.kind == "none" and preferred != "none":
                raise PerennialError(f"This worker has no sandbox: {'; '.join(reasons)}.")
            self._sandboxes[preferred] = sandbox
        return self._sandboxes[preferred]


def repository_of(view: View) -> Repository:
    return Repository(view.files.repository, msgspec.convert(view.spec.origin, Origin))


class Seat:
    def __init__(
        self, view: View, site: Site, name: str, role: Role, claim: int, *, in_place: bool
    ) -> None:
        self.view, self.site, self.role, self.in_place = view, site, role, in_place
        self.folder = view.files.seats / name
        self.desk = self.folder / f"desk-{claim}"
        self._claim = claim

    @cached_property
    def repository(self) -> Repository:
        return repository_of(self.view)

    @cached_property
    def checkout(self) -> Checkout:
        path = Path(self.repository.origin.root) if self.in_place else self.folder / "files"
        return Checkout(self.repository, path, self.desk)

    def take_desk(self) -> None:
        """Fence off earlier holders: each of their writes goes through a desk that is now gone."""
        self.folder.mkdir(parents=True, exist_ok=True)
        claims = {int(desk.name.removeprefix("desk-")): desk for desk in self.folder.glob("desk-*")}
        if any(claim > self._claim for claim in claims):
            raise ClaimLost(self.folder)
        for _, desk in sorted(claims.items()):
            if self.desk.exists() and desk != self.desk:
                shutil.rmtree(desk, ignore_errors=True)
            else:
                desk.rename(self.desk)
        self.desk.mkdir(exist_ok=True)

    async def furnish(self, commit: str, jobs: Path) -> None:
        """Hold exactly this commit, and run the project's set-up command on it."""
        if self.in_place:
            return
        await stop_jobs(jobs)
        await asyncio.to_thread(self._reset, commit)
        setup = self.view.spec.setup
        if setup and self.role.writes != "nothing":
            shell = await self.shell()
            job = await shell.start(jobs / str(self._claim), setup, self.limits(SETUP_SECONDS))
            outcome = await job.wait(float("inf"))
            if outcome is None or outcome.status != 0:
                output = abridge(job.output(), 3000)
                raise SetupFailed(f"The set-up command `{setup}` failed:\n{output}")

    def _reset(self, commit: str) -> None:
        self.checkout.reset(commit)
        shutil.rmtree(self.folder / "tmp", ignore_errors=True)

    @cached_property
    def walls(self) -> Walls:
        files, rules = self.view.files, self.view.spec.confinement
        root, top = Path(self.repository.origin.root), self.checkout.path
        extra = tuple(map(Path, rules.allow_write))
        writable: tuple[Path, ...] = (self.folder / "tmp",)
        readable: tuple[Path, ...] = (self.repository.objects,)
        match self.role.writes:
            case "nothing":
                readable += (top, files.workbench, self._cache, *extra)
            case "copy":
                writable += (self._cache,) if self.in_place else (self._cache, top)
                readable += (top, *extra) if self.in_place else extra
            case "checkout":
                named = [top / folder for folder in self.role.only] or [top]
                # A repository could make one of them a link to anywhere.
                own = [path for path in named if real_path(path).is_relative_to(real_path(top))]
                writable += (*own, files.workbench, self._cache, *extra)
                readable += (top,) if self.role.only else ()
                # Hooks and config in there would later run outside the sandbox.
                readable += (root / ".git",) if self.in_place else ()
        hidden = (
            self.view.log.home.root,
            Path(self.view.spec.workspace) / ".env",
            root / ".env",
            *self.site.hidden,
            *credential_paths(Path(self._person_environment.get("HOME") or Path.home())),
            *map(Path, rules.hide),
        )
        network = rules.network and self.role.writes != "nothing"
        return Walls(writable, readable, hidden, network).resolved()

    async def shell(self) -> Shell:
        return await asyncio.to_thread(lambda: self._shell)

    @cached_property
    def _shell(self) -> Shell:
        env = self.checkout.environment(self._person_environment)
        if self.role.writes != "copy":
            env["PERENNIAL_WORKBENCH"] = str(self.view.files.workbench)
        self._cache.mkdir(parents=True, exist_ok=True)
        for folder in self.walls.writable:
            with suppress(OSError):  # It may be a file, or not ours to create.
                folder.mkdir(parents=True, exist_ok=True)
        return Shell(
            sandbox=self.site.sandbox(self.view.spec.confinement.sandbox),
            walls=self.walls,
            cwd=self.checkout.directory,
            scratch=self.folder / "tmp",
            cache=self._cache,
            env=env,
            secrets=self.site.secrets,
            see_processes=self.in_place,
        )

    def limits(self, seconds: float) -> Limits:
        rules = self.view.spec.confinement
        memory = int(rules.command_memory_gb * 2**30)
        return Limits(seconds, processes=rules.command_processes, memory_bytes=memory)

    def resolve(self, path: str) -> Path:
        """A model's path. One in the person's directory, as a task may give, means the checkout."""
        text = path.replace("$PERENNIAL_WORKBENCH", str(self.view.files.workbench))
        text = text.replace("$TMPDIR", str(self.folder / "tmp"))
        if text.startswith("~/"):
            text = f"{self._person_environment.get('HOME') or Path.home()}{text[1:]}"
        named, root = Path(text), Path(self.repository.origin.root)
        if named.is_relative_to(root) and not named.is_relative_to(self.view.log.home.root):
            return self.checkout.path / named.relative_to(root)
        return self.checkout.directory / named

    @property
    def _cache(self) -> Path:
        # The judge shares none: a cache is a place to plant code.
        return self.folder / "cache" if self.role.writes == "copy" else self.view.files.cache

    @property
    def _person_environment(self) -> dict[str, str]:
        spec = self.view.spec
        if spec.platform == sys.platform:
            return spec.environment
        return {name: os.environ[name] for name in ("PATH", "HOME", "LANG") if name in os.environ}
