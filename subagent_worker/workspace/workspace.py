"""A workspace: a checkout, the ignored files and dependencies that it needs, and its sandbox."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import msgspec
from msgspec import structs

from events.spec import Role
from events.store.durable import write_durably
from subagent_worker.sandbox import Limits, Shell, private, stop_sandbox
from subagent_worker.sandbox.policy import real_path, upwards
from subagent_worker.workspace.fence import Fence
from subagent_worker.workspace.files import Filesystem
from subagent_worker.workspace.git import Checkout
from subagent_worker.workspace.git.checkout import remove
from subagent_worker.workspace.git.process import file_errors_as_git_errors
from subagent_worker.workspace.host import Host, WorkspaceSpec, epoch_file_of
from subagent_worker.workspace.layout import METHODS, Install, Layout, Method, lay_out, mask_of
from subagent_worker.workspace.sandbox_setup import SandboxSetup


class Workspace:
    def __init__(
        self, spec: WorkspaceSpec, host: Host, name: str, role: Role, commands_dir: Path
    ) -> None:
        """`commands_dir` holds the agent's shell commands, and so identifies its sandbox."""
        self.spec, self.host, self.role, self.commands_dir = spec, host, role, commands_dir
        self.repository = spec.repository
        self.directory = spec.files.workspaces / name
        self.fence = Fence(self.directory)
        self.told_ports: set[int] = set()
        self._shells: dict[bool, tuple[SandboxSetup, Shell]] = {}

    @cached_property
    def checkout(self) -> Checkout:
        return Checkout(
            self.repository, self.path_in(self.spec, self.fence.folder), self.fence.path
        )

    @property
    def storage(self) -> Path:
        """The folder for what the agent writes outside the project.

        Each agent has its own, because a sandbox can outlive its agent and overlap with the next.
        """
        return self.fence.folder / "outside" / self.commands_dir.name

    @property
    def _scratch(self) -> Path:
        return self.fence.folder / "tmp"

    @staticmethod
    def path_in(spec: WorkspaceSpec, folder: Path) -> Path:
        return folder / "files"

    def abandon(self) -> None:
        """Drop all that is in the workspace. This blocks."""
        self.fence.abandon_folder()
        self._shells.clear()
        vars(self).pop("checkout", None)

    @cached_property
    def method(self) -> Method:
        """The best way to lay out the files on this machine. The first call blocks."""
        rules, root = self.spec.confinement, self.spec.root
        if not self.host.sandbox(rules).mounts:
            return "apart"
        # No layer may lie inside another, and a role's own folders are mounted one by one.
        is_plain = not (self.role.only or self.host.home.is_relative_to(root))
        lower = Path(__file__).parent if self.spec.is_remote else root  # Any folder will do then.
        return "overlay" if is_plain and self.host.can_overlay(rules, lower) else "bind"

    @property
    def layout(self) -> Layout | None:
        try:
            return msgspec.json.decode((self.fence.path / "layout.json").read_bytes(), type=Layout)
        except FileNotFoundError:
            return None

    def set_layout(self, layout: Layout) -> None:
        write_durably(self.fence.path / "layout.json", msgspec.json.encode(layout))
        self._shells.clear()

    async def reset(
        self, commit: str, install: Install | None = None, *, with_outputs: bool = False
    ) -> None:
        """Hold exactly this commit, the person's ignored files and `install`.

        `with_outputs` adds what the person's own builds have left.
        """
        await self.stop()
        await asyncio.to_thread(self._reset, commit, install, with_outputs)

    async def reset_files(self, commit: str) -> None:
        """As `reset`, for reading: what the last command left in $TMPDIR stays."""
        await self.stop()
        await asyncio.to_thread(self._reset, commit, None, False, keep_tmp=True)

    async def show_conflict(self, conflict: str, commit: str) -> None:
        await self.stop()  # A mounted overlay would go on showing the old `.git`.
        await asyncio.to_thread(self.checkout.show_conflict, conflict, commit)

    async def stop(self) -> None:
        """End the sandbox and all that runs in it. Its files stay."""
        self.fence.require()
        await stop_sandbox(self.commands_dir)

    def is_touched(self) -> bool:
        """Whether a command has written anything since `checkout.mark_untouched`."""
        setup = self.sandbox_setup()
        tops = {self.checkout.path, setup.scratch, *(mount.source for mount in setup.policy.mounts)}
        return any(any(self.checkout.touched(top)) for top in tops)

    async def shell(self, *, for_setup: bool = False) -> Shell:
        """The workspace's shell. A role that writes nothing has a network only for `setup`."""
        known = self._shells.get(for_setup)
        return (known or await asyncio.to_thread(self._open, for_setup))[1]

    def sandbox_setup(self) -> SandboxSetup:
        return self._open(False)[0]

    @contextmanager
    def files(self) -> Iterator[Filesystem]:
        """Open the files as commands see them. This blocks."""
        sandbox_setup, shell = self._open(False)
        with shell.root() as root:
            yield Filesystem(root, sandbox_setup.policy)

    def limits(self, seconds: float) -> Limits:
        rules = self.spec.confinement
        memory = int(rules.command_memory_gb * 2**30)
        return Limits(seconds, processes=rules.command_processes, memory_bytes=memory)

    def resolve(self, path: str) -> Path:
        """Resolve a path from the model. One in the person's directory means the agent's copy."""
        sandbox_setup, root = self.sandbox_setup(), self.spec.root
        text = path
        places = {"PERENNIAL_WORKBENCH": self.spec.files.workbench, "TMPDIR": sandbox_setup.tmp}
        for name, place in places.items():
            text = text.replace(f"${name}", str(place)).replace(f"${{{name}}}", str(place))
        if text.startswith("~/"):
            text = f"{private.home_of(self.spec.environment)}{text[1:]}"
        named = Path(text)
        opened = (Path(each) for each in self.spec.confinement.allow_write)
        real = [self.host.home, *(each for each in opened if root in each.parents)]
        for top in (root, self.spec.origin.root):
            if named.is_relative_to(top) and not any(map(named.is_relative_to, real)):
                return sandbox_setup.top / named.relative_to(top)
        return sandbox_setup.top / self.spec.origin.subdirectory / named

    def _open(self, for_setup: bool) -> tuple[SandboxSetup, Shell]:
        if known := self._shells.get(for_setup):
            return known
        spec = self.spec
        sandbox_setup = SandboxSetup(
            spec,
            self.host,
            self.role,
            self.checkout,
            layout=(layout := self._usable_layout()),
            storage=self.storage,
            scratch=self._scratch,
            network=spec.confinement.network and (for_setup or self.role.writes != "nothing"),
        )
        shell = Shell(
            sandbox_setup.sandbox,
            sandbox_setup.policy,
            cwd=sandbox_setup.top / spec.origin.subdirectory,
            env=sandbox_setup.environment,
            commands_dir=self.commands_dir,
            fence=self.fence.path,
            secrets=self.host.secrets,
            on_host=layout is None,
            epoch_file=epoch_file_of(self.host.home),
        )
        self._shells[for_setup] = sandbox_setup, shell
        return sandbox_setup, shell

    @file_errors_as_git_errors()
    def _reset(
        self, commit: str, install: Install | None, with_outputs: bool, keep_tmp: bool = False
    ) -> None:
        self._shells.clear()
        kept = self._reusable_copies(install)
        self.set_layout(Layout(self.method, state="used"))
        self.checkout.reset(commit, keep=kept)
        written = self._written_beside_tmp() if keep_tmp else [self.storage.parent, self._scratch]
        for leftover in (*written, mask_of(self.checkout)):
            remove(leftover)
        origin = self.spec.origin
        shared = (*origin.shared, *origin.outputs) if with_outputs else origin.shared
        self._lay_out(self.method, shared, install)

    def _written_beside_tmp(self) -> list[Path]:
        tmp = private.changes_to(private.TMP, self.storage)
        return [each for each in self.storage.glob("*") if each != tmp]

    def _lay_out(self, method: Method, shared: tuple[str, ...], install: Install | None) -> Layout:
        spec = self.spec
        secret = map(real_path, self.host.secret_paths(spec))
        hidden = {
            str(path.relative_to(spec.root)) for path in secret if spec.root in upwards(path)[1:]
        }
        layout = lay_out(spec, self.checkout, method, shared, hidden, install)
        self.checkout.mark_untouched()
        self.set_layout(layout)
        return layout

    def _reusable_copies(self, install: Install | None) -> set[str]:
        """The copied folders that seem unchanged since they were made."""
        before = self.layout
        if before is None or (before.method, before.install) != (self.method, install):
            return set()
        if self.spec.setup:  # Its changes came before `mark_untouched`, so they cannot be seen.
            return set()
        return {p for p in before.copied if not any(self.checkout.touched(self.checkout.path / p))}

    @file_errors_as_git_errors()
    def _usable_layout(self) -> Layout | None:
        """The stored layout, or a copy-based one if this host cannot mount it."""
        layout, shared = self.layout, self.spec.origin.shared
        if layout and METHODS.index(layout.method) >= METHODS.index(self.method):
            return layout
        for path in shared if layout else ():  # Of these, an overlay leaves only what was changed.
            remove(self.checkout.path / path)
        layout = structs.replace(self._lay_out("apart", shared, None), sees_root=layout is None)
        self.set_layout(layout)
        return layout


class InPlaceWorkspace(Workspace):
    """The person's own directory as a workspace. Nothing is laid out in it, or ever reset."""

    @staticmethod
    def path_in(spec: WorkspaceSpec, folder: Path) -> Path:
        return spec.root

    @file_errors_as_git_errors()
    def _reset(
        self, commit: str, install: Install | None, with_outputs: bool, keep_tmp: bool = False
    ) -> None:
        self._shells.clear()
        for leftover in self._written_beside_tmp() if keep_tmp else [self.storage]:
            remove(leftover)

    def _usable_layout(self) -> None:
        return None
