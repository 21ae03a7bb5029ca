"""Works out an agent's sandbox: its access policy, its mounts and its environment variables."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from events.spec import Role
from subagent_worker.sandbox import AccessPolicy, Mount, Sandbox, private
from subagent_worker.sandbox.policy import Access, access_at, real_path, upwards
from subagent_worker.sandbox.private import TMP
from subagent_worker.workspace import file_kinds
from subagent_worker.workspace import layout as layouts
from subagent_worker.workspace.git import Checkout
from subagent_worker.workspace.host import Host, WorkspaceSpec
from subagent_worker.workspace.layout import Layout


@dataclass(frozen=True)
class SandboxSetup:
    spec: WorkspaceSpec
    host: Host
    role: Role
    checkout: Checkout
    layout: Layout | None  # None in place.
    storage: Path  # Receives what the agent writes outside the project.
    scratch: Path  # $TMPDIR, where there is no private /tmp.
    network: bool

    @cached_property
    def sandbox(self) -> Sandbox:
        return self.host.sandbox(self.spec.confinement)

    @property
    def top(self) -> Path:
        """Where commands find the project."""
        return self.checkout.path if self._is_apart else self.spec.root

    @cached_property
    def policy(self) -> AccessPolicy:
        own = AccessPolicy(
            writable=(self.scratch,) if self._has_home else (self.scratch, self._cache),
            readable=(self.spec.repository.objects, *self._needed_from_tmp()),
            hidden=(self.host.home, *self._hidden()),
            network=self.network,
        )
        policy = self._project() + self._shared() + own
        for folder in policy.writable:
            with suppress(OSError):  # It may be a file, or not ours to create.
                folder.mkdir(parents=True, exist_ok=True)
        policy = policy.resolved()
        # Private copies are mounted only over read-only paths, not hidden or writable ones.
        rules = policy.rules()
        copies = (each for each in self._copies() if access_at(each.path, rules) is Access.READ)
        return policy + AccessPolicy(mounts=tuple(copies))

    @cached_property
    def environment(self) -> dict[str, str]:
        spec, env = self.spec, dict(self.spec.environment)
        if self._is_apart:
            env = layouts.relocation(spec, self.checkout, spec.root).environment(env, self._venvs)
        if self.sandbox.kind != "none" and not self._has_home:
            env |= private.cache_variables(env, self._cache)
        has_tmp = self._has_tmp or self.sandbox.kind == "none"
        env |= private.tool_variables(env, self.tmp, has_tmp=has_tmp, network=self.network)
        if self.role.writes != "copy":
            env["PERENNIAL_WORKBENCH"] = str(spec.files.workbench)
        if self.role.writes == "nothing":
            env["GIT_OPTIONAL_LOCKS"] = "0"  # Or `git status` would count as a change to undo.
        return env

    @cached_property
    def tmp(self) -> Path:
        """$TMPDIR."""
        if not self._has_tmp:
            return self.scratch
        if self._can_overlay(TMP):
            return TMP
        # What is shown of the real /tmp is read-only, and may have the name that a tool wants.
        (private.changes_to(TMP, self.storage) / "private").mkdir(parents=True, exist_ok=True)
        return TMP / "private"

    def _project(self) -> AccessPolicy:
        root, files, layout = self.spec.root, self.checkout.path, self.layout
        if layout is None and self.role.writes != "checkout":
            if self._can_overlay(root):
                return AccessPolicy(mounts=tuple(private.copy_on_write(root, self.storage, None)))
            return AccessPolicy(readable=(root,))
        # A repository could make one of the role's folders a link to anywhere.
        named = (real_path(files / folder) for folder in self.role.only)
        only = tuple(path for path in named if path.is_relative_to(files))
        at_own_path = AccessPolicy(only, (files,)) if self.role.only else AccessPolicy((files,))
        if layout is None:  # Hooks and config in .git would later run outside the sandbox.
            return at_own_path + AccessPolicy(readable=(root / ".git",))
        linked = AccessPolicy(readable=tuple(root / path for path in layout.linked))
        if self._is_apart:
            # With the person's own files hidden, no check can pass on their code by mistake.
            is_needed = layout.sees_root or self._home.is_relative_to(root)
            return at_own_path + linked + AccessPolicy(hidden=() if is_needed else (root,))
        beneath = layouts.layers(self.spec, self.checkout, layout)
        whole = Mount(root, files, beneath, writable=not self.role.only)
        own = (Mount(root / path.relative_to(files), path) for path in only)
        return linked + AccessPolicy(mounts=(whole, *own))

    def _shared(self) -> AccessPolicy:
        """Access to the workbench and `--allow-write` paths: writable only if the checkout is."""
        workbench = () if self.role.writes == "copy" else (self.spec.files.workbench,)
        if self.role.writes == "checkout":
            return AccessPolicy(writable=(*workbench, *self._allowed))
        # In a copy of /tmp or $HOME, an allowed path is seen already, and harmless to write.
        copied = [*self._copied_places, *filter(self._can_overlay, [TMP])]
        unseen = (
            path
            for path in self._allowed
            if path.is_relative_to(self.spec.root) or not any(map(path.is_relative_to, copied))
        )
        return AccessPolicy(readable=(*workbench, *unseen))

    def _copies(self) -> Iterator[Mount]:
        """The sandbox's own /tmp and $HOME."""
        if self._has_tmp:
            layers = (TMP,) if self._can_overlay(TMP) else ()
            yield Mount(TMP, private.changes_to(TMP, self.storage), layers)
        install = self.layout.install if self.layout else None
        installed = layouts.outside_of(self.spec, install) if install else None
        for place in self._copied_places:
            layer = private.changes_to(place, installed) if installed else None
            yield from private.copy_on_write(place, self.storage, layer)

    def _hidden(self) -> Iterator[Path]:
        root, is_covered = self.spec.root, self.layout is not None and not self._is_apart
        for path in map(real_path, self.host.secret_paths(self.spec)):
            if not (is_covered and root in upwards(path)):
                yield path
                continue
            # The checkout covers the person's directory, so only what it holds needs hiding.
            own = self.checkout.path / path.relative_to(root)
            if own.name != ".env" and os.path.lexists(own):
                yield path

    def _needed_from_tmp(self) -> list[Path]:
        """The paths in the real /tmp that must be mounted into the private one."""
        if not self._has_tmp:
            return []
        if self._can_overlay(TMP):
            return private.sockets_in_tmp()
        spec = self.spec
        pythons = (real_path(venv / "bin/python") for venv in self._venvs)
        paths = map(str, (spec.root, *self._allowed, *pythons))
        mentions = [*spec.environment.values(), *spec.checks, spec.setup or "", *paths]
        needed = [*private.needed_from_tmp(mentions), *private.sockets_in_tmp()]
        return [path for path in needed if path not in (*self._allowed, spec.root)]

    @cached_property
    def _copied_places(self) -> list[Path]:
        places = private.written_places(self.spec.environment)
        return [p for p in places if not p.is_relative_to(self.spec.root) and self._can_overlay(p)]

    @property
    def _home(self) -> Path:
        return private.home_of(self.spec.environment)

    @property
    def _venvs(self) -> list[Path]:
        return list(
            filter(file_kinds.is_venv, (self.spec.root / p for p in self.spec.origin.shared))
        )

    @property
    def _allowed(self) -> tuple[Path, ...]:
        return tuple(map(Path, self.spec.confinement.allow_write))

    @property
    def _is_apart(self) -> bool:
        return self.layout is not None and self.layout.method == "apart"

    @property
    def _has_tmp(self) -> bool:
        is_opened = self.role.writes == "checkout" and any(map(TMP.is_relative_to, self._allowed))
        return self.sandbox.mounts and not (self._is_apart or is_opened or self.spec.root == TMP)

    @property
    def _has_home(self) -> bool:
        return self._home in self._copied_places

    @property
    def _cache(self) -> Path:
        # Only roles that write share a cache: it could be used to plant code in a check.
        return self.spec.files.cache if self.role.writes == "checkout" else self.storage / "cache"

    def _can_overlay(self, folder: Path) -> bool:
        return self.host.can_overlay(self.spec.confinement, folder)
