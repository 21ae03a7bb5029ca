"""Fetches source releases with each registry's own client, as this machine has it set up."""

import re

from benchmarks.replay import tools
from benchmarks.replay.cache import emptied
from benchmarks.replay.shell import ReplayError

# A Debian release holds one version of a package, so consecutive versions come from these.
_DEBIAN_SUITES = ("bullseye", "bookworm", "trixie")
_DEBIAN_KEYS = "/usr/share/keyrings/debian-archive-keyring.gpg"


def source_archive(shell, cache, registry, name, version):
    kept = cache.downloads / f"{registry}-{name.replace('/', '+')}-{version}"
    if not kept.exists():
        folder = emptied(cache.scratch / kept.name)
        fetch = {
            "pypi": _from_pypi,
            "npm": _from_npm,
            "debian": _from_debian,
            "debian-crate": _from_debian_crate,
        }[registry]
        fetch(shell, cache, folder, name, version).rename(kept)
    return kept


def _from_pypi(shell, cache, folder, name, version):
    tools.provide(shell, cache, ["python3"])
    # No copy may stay in the client's cache, where a model could read it.
    options = ("--no-deps", "--no-cache-dir", "--no-binary", name)
    shell.output(folder, "python3", "-m", "pip", "download", *options, f"{name}=={version}")
    return next(folder.glob("*.tar.gz"))


def _from_npm(shell, cache, folder, name, version):
    tools.provide(shell, cache, ["npm"])
    shell.output(folder, "npm", "pack", "--silent", "--cache", folder, f"{name}@{version}")
    return next(folder.glob("*.tgz"))


def _from_debian(shell, cache, folder, name, version):
    options, wanted = _find_in_debian(shell, cache, ("showsrc", "--only-source"), name, version)
    only = ("--only-source", "--download-only", "--tar-only")
    shell.output(folder, "apt-get", *options, "source", *only, wanted)
    return next(folder.glob("*.orig.tar.[gxb]z*"))


def _from_debian_crate(shell, cache, folder, name, version):
    """Debian's package of a Rust library is the crate's source, tests included."""
    options, wanted = _find_in_debian(shell, cache, ("show",), f"librust-{name}-dev", version)
    shell.output(folder, "apt-get", *options, "download", wanted)
    shell.output(folder, "dpkg-deb", "--extract", next(folder.glob("*.deb")), folder)
    crates = folder / "usr" / "share" / "cargo" / "registry"
    shell.output(crates, "tar", "-cf", folder / "crate.tar", f"{name}-{version}")
    return folder / "crate.tar"


def _find_in_debian(shell, cache, query, name, version):
    """`version` is upstream's, since Debian's own revision changes with each security update."""
    tools.provide(shell, cache, ["apt-get", _DEBIAN_KEYS])
    options = _private_index(shell, cache.downloads / "apt")
    shown = shell.output(cache.downloads, "apt-cache", *options, *query, name).decode()
    found = re.search(rf"^Version: ((\d+:)?{re.escape(version)}-\S+)", shown, re.MULTILINE)
    if not found:
        raise ReplayError(f"Debian has no {name} {version} in {', '.join(_DEBIAN_SUITES)}")
    return options, f"{name}={found[1]}"


def _private_index(shell, state):
    """Options that give apt its own package lists, so the system's stay as they are."""
    listed = ("indextargets", "--format", "$(REPO_URI)", "Label: Debian")
    mirrors = shell.output(state.parent, "apt-get", *listed).decode().split()
    if not mirrors:
        raise ReplayError("apt knows no Debian mirror. Add one, and run `apt-get update`")
    (state / "lists" / "partial").mkdir(parents=True, exist_ok=True)
    (state / "sources.list").write_text(
        "".join(
            f"{kind} [signed-by={_DEBIAN_KEYS}] {mirrors[0]} {suite} main\n"
            for suite in _DEBIAN_SUITES
            for kind in ("deb", "deb-src")
        )
    )
    options = (
        f"-oDir::Etc::SourceList={state / 'sources.list'}",
        "-oDir::Etc::SourceParts=-",
        f"-oDir::State::Lists={state / 'lists'}",
        f"-oDir::Cache={state}",
    )
    # A suite that the mirror has dropped fails this, but matters only to the cases that use it.
    shell.run(state, "apt-get", *options, "update", capture=False)
    return options
