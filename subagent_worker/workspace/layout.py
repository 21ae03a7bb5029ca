"""Joins a checkout with the person's ignored files, in the best way that the machine allows."""

import os
from collections.abc import Set
from pathlib import Path
from typing import Literal, get_args

from msgspec import Struct

from subagent_worker.workspace import ignored_files
from subagent_worker.workspace.git import Checkout
from subagent_worker.workspace.git.survey import folders_of, make_folder
from subagent_worker.workspace.host import WorkspaceSpec
from subagent_worker.workspace.relocation import Relocation

# overlay: at the person's path, over their ignored files.
# bind:    at the person's path, with copies of them.
# apart:   at its own path, with copies that are pointed at it.
Method = Literal["overlay", "bind", "apart"]
METHODS: tuple[Method, ...] = get_args(Method)  # A machine that can do one can do the later ones.


class Install(Struct, frozen=True):
    """Dependencies that were installed once, for every commit with the same manifests."""

    name: str  # Of its folder.
    recipe: str  # Equal for installs that ran the same commands, laid out by the same method.
    commit: str
    made_at: str = ""  # Where its sandbox showed the project.
    paths: tuple[str, ...] = ()  # The dependency folders that it holds.
    did_setup: bool = False  # `setup` ran, and did nothing but install.
    inputs: tuple[str, ...] = ()  # The tracked files that `setup` read.


class Layout(Struct, frozen=True):
    """How a workspace's files were laid out. It is stored, so every worker shows the same."""

    method: Method
    install: Install | None = None
    layered: bool = False  # The person's directory lies beneath the checkout.
    copied: tuple[str, ...] = ()
    linked: tuple[str, ...] = ()  # Too large to copy, so shown read-only.
    sees_root: bool = False  # Release 0.1 filled workspaces with links to the person's files.
    state: Literal["files", "ready", "used"] = "files"  # "ready" means that commands can run.


def lay_out(
    spec: WorkspaceSpec,
    checkout: Checkout,
    method: Method,
    shared: tuple[str, ...],
    hidden: Set[str],
    install: Install | None = None,
) -> Layout:
    """Add ignored files and dependencies to a checkout, replacing nothing that is there."""
    root, installed = spec.root, install.paths if install else ()
    for folder in spec.origin.empty_folders:
        make_folder(checkout.path, folder)
    shown = ignored_files.visible_paths(root, shared, {*hidden, *spec.origin.excluded})
    if method == "overlay":
        # overlayfs cannot rename a folder that is also in a lower layer, so small files are
        # copied instead of layered.
        small = {path for path in {*shown} & {*shared} if ignored_files.is_small_file(root / path)}
        ignored_files.copy(root, small, checkout.path)
        if beneath := [path for path in shown if path not in small]:
            ignored_files.write_mask(mask_of(checkout), root, beneath, checkout.path)
        return Layout(method, install, layered=bool(beneath))

    shown = [path for path in shown if {path, *folders_of([path])}.isdisjoint(installed)]
    huge = [path for path in shown if ignored_files.is_huge_data(root / path)]
    sources = [(root, root, [path for path in shown if path not in huge])]
    if install:
        sources.append((files_of(spec, install), Path(install.made_at), list(installed)))
    for source, made_at, paths in sources:
        copies = ignored_files.copy(source, paths, checkout.path)
        for path in copies if method == "apart" else ():
            relocation(spec, checkout, made_at).copied(checkout.path / path)
    for path in huge if method == "apart" else ():
        has_room = make_folder(checkout.path, path.rpartition("/")[0])
        if has_room and not os.path.lexists(checkout.path / path):
            (checkout.path / path).symlink_to(root / path)
    copied = tuple(path for _, _, paths in sources for path in paths)
    return Layout(method, install, copied=copied, linked=tuple(huge))


def layers(spec: WorkspaceSpec, checkout: Checkout, layout: Layout) -> tuple[Path, ...]:
    """What an overlay shows beneath the checkout, the topmost first."""
    if layout.method != "overlay":
        return ()
    install = layout.install
    installed = (files_of(spec, install),) if install and install.paths else ()
    return (*installed, *((mask_of(checkout), spec.root) if layout.layered else ()))


def relocation(spec: WorkspaceSpec, checkout: Checkout, source: Path) -> Relocation:
    excluded = tuple(spec.root / each for each in spec.origin.excluded)
    return Relocation(source, checkout.path, excluded if source == spec.root else ())


def mask_of(checkout: Checkout) -> Path:
    return checkout.path.with_name("mask")


def files_of(spec: WorkspaceSpec, install: Install) -> Path:
    return spec.files.installs / install.name / "files"


def outside_of(spec: WorkspaceSpec, install: Install) -> Path:
    """What the install wrote outside the project, such as Poetry's environment."""
    return spec.files.installs / install.name / "outside"
