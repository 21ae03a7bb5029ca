"""A place to work: a checkout with what it needs laid around it, and a sandbox that shows it."""

import asyncio
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import msgspec
from msgspec import structs

from events.spec import Role
from events.store.blobs import write_durably
from events.store.log import ClaimLost
from subagent_worker.files import Filesystem
from subagent_worker.layout import METHODS, Install, Layout, Method, lay_out, mask_of
from subagent_worker.sandbox import Limits, Shell, private, stop_sandbox
from subagent_worker.sandbox.walls import real_path
from subagent_worker.site import Site, WorkspaceSpec
from subagent_worker.surroundings import Surroundings
from subagent_worker.workspace import Checkout
from subagent_worker.workspace.checkout import remove
from subagent_worker.workspace.git import file_errors_as_git_errors


class Seat:
    def __init__(
        self,
        spec: WorkspaceSpec,
        site: Site,
        name: str,
        role: Role,
        jobs: Path,
        claim: int = 0,
        *,
        in_place: bool = False,
    ) -> None:
        """`jobs` is the folder of the agent's commands, and so names its sandbox."""
        self.spec, self.site, self.role, self.jobs, self.in_place = spec, site, role, jobs, in_place
        self.repository = spec.repository
        self.folder = spec.files.seats / name
        self.desk = self.folder / f"desk-{claim}"
        # In place, an agent's sandbox outlives it, so the next in this seat needs another folder.
        self.storage = self.folder / "outside" / jobs.name
        self.told_ports: set[int] = set()
        self._claim = claim
        self._shells: dict[bool, tuple[Surroundings, Shell]] = {}

    @cached_property
    def checkout(self) -> Checkout:
        path = self.spec.root if self.in_place else self.folder / "files"
        return Checkout(self.repository, path, self.desk)

    def take_desk(self) -> None:
        """Fence off earlier holders: all that they do goes through a desk that is now gone."""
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

    @cached_property
    def method(self) -> Method:
        """The best way to lay out the files here. It blocks at first."""
        rules, root = self.spec.confinement, self.spec.root
        if not self.site.sandbox(rules).mounts:
            return "apart"
        # No layer may lie inside another, and a role's own folders are mounted one by one.
        is_plain = not (self.role.only or self.site.home.is_relative_to(root))
        return "overlay" if is_plain and self.site.can_overlay(rules, root) else "bind"

    @property
    def layout(self) -> Layout | None:
        try:
            return msgspec.json.decode((self.desk / "layout.json").read_bytes(), type=Layout)
        except FileNotFoundError:
            return None

    def set_layout(self, layout: Layout) -> None:
        write_durably(self.desk / "layout.json", msgspec.json.encode(layout))
        self._shells.clear()

    async def reset(
        self, commit: str, install: Install | None = None, *, with_outputs: bool = False
    ) -> None:
        """Hold exactly this commit, what is lent and `install`, and nothing that was written.

        `with_outputs` adds what the person's own builds have left. In place, no file changes.
        """
        await self.stop()
        await asyncio.to_thread(self._reset, commit, install, with_outputs)

    async def stop(self) -> None:
        """End the sandbox and all that runs in it. Its files stay."""
        if not self.desk.exists():
            raise ClaimLost(self.folder)
        await stop_sandbox(self.jobs)

    def is_touched(self) -> bool:
        """Whether a command has written anything since `checkout.mark_untouched`."""
        around = self.surroundings()
        tops = {self.checkout.path, around.scratch, *(m.source for m in around.walls.mounts)}
        return any(any(self.checkout.touched(top)) for top in tops)

    async def shell(self, *, for_setup: bool = False) -> Shell:
        """A role that writes nothing has no network, except to be set up."""
        known = self._shells.get(for_setup)
        return (known or await asyncio.to_thread(self._open, for_setup))[1]

    def surroundings(self) -> Surroundings:
        return self._open(False)[0]

    @contextmanager
    def files(self) -> Iterator[Filesystem]:
        """The files as commands see them. It blocks."""
        around, shell = self._open(False)
        with shell.root() as root:
            yield Filesystem(root, around.walls)

    def limits(self, seconds: float) -> Limits:
        rules = self.spec.confinement
        memory = int(rules.command_memory_gb * 2**30)
        return Limits(seconds, processes=rules.command_processes, memory_bytes=memory)

    def resolve(self, path: str) -> Path:
        """A model's path. One in the person's directory means the agent's copy, wherever it is."""
        around, root = self.surroundings(), self.spec.root
        text = path.replace("$PERENNIAL_WORKBENCH", str(self.spec.files.workbench))
        text = text.replace("$TMPDIR", str(around.tmp))
        if text.startswith("~/"):
            text = f"{private.home_of(self.spec.environment)}{text[1:]}"
        named = Path(text)
        opened = (Path(each) for each in self.spec.confinement.allow_write)
        real = [self.site.home, *(each for each in opened if root in each.parents)]
        if named.is_relative_to(root) and not any(map(named.is_relative_to, real)):
            return around.top / named.relative_to(root)
        return around.top / self.spec.origin.subdirectory / named

    def _open(self, for_setup: bool) -> tuple[Surroundings, Shell]:
        if known := self._shells.get(for_setup):
            return known
        spec = self.spec
        around = Surroundings(
            spec,
            self.site,
            self.role,
            self.checkout,
            layout=None if self.in_place else self._usable_layout(),
            storage=self.storage,
            scratch=self.folder / "tmp",
            network=spec.confinement.network and (for_setup or self.role.writes != "nothing"),
        )
        shell = Shell(
            around.sandbox,
            around.walls,
            cwd=around.top / spec.origin.subdirectory,
            env=around.environment,
            jobs=self.jobs,
            fence=self.desk,
            secrets=self.site.secrets,
            on_host=self.in_place,
        )
        self._shells[for_setup] = around, shell
        return around, shell

    @file_errors_as_git_errors()
    def _reset(self, commit: str, install: Install | None, with_outputs: bool) -> None:
        self._shells.clear()
        if self.in_place:
            remove(self.storage)
            return
        kept = self._reusable_copies(install)
        self.set_layout(Layout(self.method, state="used"))
        self.checkout.reset(commit, keep=kept)
        for leftover in (self.storage.parent, self.folder / "tmp", mask_of(self.checkout)):
            remove(leftover)
        origin = self.spec.origin
        lent = (*origin.lent, *origin.outputs) if with_outputs else origin.lent
        self._lay_out(self.method, lent, install)

    def _lay_out(self, method: Method, lent: tuple[str, ...], install: Install | None) -> Layout:
        spec = self.spec
        secret = map(real_path, self.site.secret_paths(spec))
        hidden = {str(path.relative_to(spec.root)) for path in secret if spec.root in path.parents}
        layout = lay_out(spec, self.checkout, method, lent, hidden, install)
        self.checkout.mark_untouched()
        self.set_layout(layout)
        return layout

    def _reusable_copies(self, install: Install | None) -> set[str]:
        """Those that nothing has changed since they were made, as far as can be known."""
        before = self.layout
        if before is None or (before.method, before.install) != (self.method, install):
            return set()
        if self.spec.setup:  # What it did to them came before the mark.
            return set()
        return {p for p in before.copied if not any(self.checkout.touched(self.checkout.path / p))}

    @file_errors_as_git_errors()
    def _usable_layout(self) -> Layout:
        """Work in progress stays as it is, also if another release or host has laid it out."""
        layout, lent = self.layout, self.spec.origin.lent
        if layout and METHODS.index(layout.method) >= METHODS.index(self.method):
            return layout
        for path in lent if layout else ():  # Of these, an overlay leaves only what was changed.
            remove(self.checkout.path / path)
        layout = structs.replace(self._lay_out("apart", lent, None), sees_root=layout is None)
        self.set_layout(layout)
        return layout
