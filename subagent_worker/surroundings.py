"""What an agent's sandbox shows and allows: its walls, its mounts and its variables."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from events.spec import Role
from subagent_worker import layout as layouts
from subagent_worker.layout import Layout
from subagent_worker.sandbox import Mount, Sandbox, Walls, credential_paths, private
from subagent_worker.sandbox.private import TMP
from subagent_worker.sandbox.walls import real_path
from subagent_worker.site import Site, WorkspaceSpec
from subagent_worker.workspace import Checkout, litter


@dataclass(frozen=True)
class Surroundings:
    spec: WorkspaceSpec
    site: Site
    role: Role
    checkout: Checkout
    layout: Layout | None  # None in place.
    storage: Path  # Receives what the agent writes outside the project.
    scratch: Path  # $TMPDIR, where there is no private /tmp.
    network: bool

    @cached_property
    def sandbox(self) -> Sandbox:
        return self.site.sandbox(self.spec.confinement)

    @property
    def top(self) -> Path:
        """Where commands find the project."""
        return self.checkout.path if self._is_apart else self.spec.root

    @cached_property
    def walls(self) -> Walls:
        files, writes = self.spec.files, self.role.writes == "checkout"
        shared = (*self._allowed, files.workbench) if self.role.writes != "copy" else self._allowed
        project = self._project()
        own = (self.scratch,) if self._has_home else (self.scratch, self._cache)
        writable = (*project.writable, *own, *(shared if writes else ()))
        for folder in writable:
            with suppress(OSError):  # It may be a file, or not ours to create.
                folder.mkdir(parents=True, exist_ok=True)
        # Other roles see an allowed path as it is, or as a copy where it lies in one.
        seen = (path for path in shared if not (writes or self._is_copied(path)))
        readable = (*project.readable, self.spec.repository.objects, *seen, *self._from_tmp)
        hidden = (*project.hidden, *self._hidden)
        walls = Walls(writable, readable, hidden, self.network).resolved()
        outside = (mount for mount in self._outside() if walls.may_read(mount.path))
        mounts = (*(mount for mount in outside if not walls.may_write(mount.path)), *project.mounts)
        return Walls(walls.writable, walls.readable, walls.hidden, self.network, mounts)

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

    def _project(self) -> Walls:
        root, files, layout = self.spec.root, self.checkout.path, self.layout
        if layout is None and self.role.writes != "checkout":
            if self._can_overlay(root):
                return Walls(mounts=tuple(private.copy_on_write(root, self.storage, None)))
            return Walls(readable=(root,))
        # A repository could make one of the role's folders a link to anywhere.
        named = (real_path(files / folder) for folder in self.role.only)
        only = [path for path in named if path.is_relative_to(files)]
        writable, readable = (tuple(only), (files,)) if self.role.only else ((files,), ())
        if layout is None:  # Hooks and config in .git would later run outside the sandbox.
            return Walls(writable, (*readable, root / ".git"))
        linked = tuple(root / path for path in layout.linked)
        if self._is_apart:
            # With the person's own files hidden, no check can pass on their code by mistake.
            is_open = layout.sees_root or private.home_of(self.spec.environment).is_relative_to(
                root
            )
            return Walls(writable, (*readable, *linked), () if is_open else (root,))
        beneath = layouts.layers(self.spec, self.checkout, layout)
        mounts = [Mount(root, files, beneath, writable=not self.role.only)]
        mounts += [Mount(root / path.relative_to(files), path) for path in only]
        return Walls(readable=linked, mounts=tuple(mounts))

    def _outside(self) -> Iterator[Mount]:
        if self._has_tmp:
            layers = (TMP,) if self._can_overlay(TMP) else ()
            yield Mount(TMP, private.changes_to(TMP, self.storage), layers)
        install = self.layout.install if self.layout else None
        installed = layouts.outside_of(self.spec, install) if install else None
        for place in self._copied_places:
            layer = private.changes_to(place, installed) if installed else None
            yield from private.copy_on_write(place, self.storage, layer)

    @cached_property
    def _copied_places(self) -> list[Path]:
        places = private.written_places(self.spec.environment)
        return [p for p in places if not p.is_relative_to(self.spec.root) and self._can_overlay(p)]

    def _is_copied(self, path: Path) -> bool:
        places = [*self._copied_places, *([TMP] if self._can_overlay(TMP) else [])]
        is_ours = path.is_relative_to(self.site.home) or path.is_relative_to(self.spec.root)
        return not is_ours and any(map(path.is_relative_to, places))

    @cached_property
    def _hidden(self) -> list[Path]:
        spec, root = self.spec, self.spec.root
        dotenvs = (root / ".env", root / spec.origin.subdirectory / ".env")
        paths = [
            *dotenvs,
            *self.site.hidden,
            *credential_paths(private.home_of(spec.environment)),
            *map(Path, spec.confinement.hide),
        ]
        if self.layout and not self._is_apart:
            # The person's directory is out of sight. Only what the commit holds needs hiding.
            paths = [
                path
                for path in map(real_path, paths)
                if not path.is_relative_to(root)
                or (
                    path.name != ".env"
                    and os.path.lexists(self.checkout.path / path.relative_to(root))
                )
            ]
        return [self.site.home, *paths]

    @cached_property
    def _from_tmp(self) -> list[Path]:
        """What a private /tmp would keep from commands, though they need it."""
        if not self._has_tmp or any(
            map(TMP.is_relative_to, self._allowed if self.role.writes == "checkout" else ())
        ):
            return []
        if self._can_overlay(TMP):
            return private.sockets_in_tmp()
        spec = self.spec
        pythons = (real_path(venv / "bin/python") for venv in self._venvs)
        paths = map(str, (spec.root, *self._allowed, *pythons))
        mentions = [*spec.environment.values(), *spec.checks, spec.setup or "", *paths]
        needed = private.needed_from_tmp(mentions)
        return [
            *(p for p in needed if p not in (*self._allowed, spec.root)),
            *private.sockets_in_tmp(),
        ]

    @property
    def _venvs(self) -> list[Path]:
        return list(filter(litter.is_venv, (self.spec.root / p for p in self.spec.origin.lent)))

    @property
    def _allowed(self) -> tuple[Path, ...]:
        return tuple(map(Path, self.spec.confinement.allow_write))

    @property
    def _is_apart(self) -> bool:
        return self.layout is not None and self.layout.method == "apart"

    @property
    def _has_tmp(self) -> bool:
        return self.sandbox.mounts and not self._is_apart and self.spec.root != TMP

    @property
    def _has_home(self) -> bool:
        return private.home_of(self.spec.environment) in self._copied_places

    @property
    def _cache(self) -> Path:
        # Only those who do the work share one: a cache is a place to plant code.
        return self.spec.files.cache if self.role.writes == "checkout" else self.storage / "cache"

    def _can_overlay(self, folder: Path) -> bool:
        return self.site.can_overlay(self.spec.confinement, folder)
