"""Makes a git repository of two commits from two source releases."""

import shutil

from benchmarks.replay.cache import emptied
from benchmarks.replay.downloads import source_archive

# Building a release adds these. They are in no project's repository.
_PACKAGING = (
    "PKG-INFO",
    "*.egg-info",
    "Cargo.toml.orig",
    ".cargo_vcs_info.json",
    ".cargo-checksum.json",
)


def make_repository(shell, cache, releases, folder):
    shell.git(emptied(folder), "init", "--quiet", "--initial-branch", "main")
    made = {}
    for packages in (releases.before, releases.after):
        _unpack(shell, cache, releases, packages, folder)
        released = set(_files(shell, folder))
        # The later lock file starts from the earlier, so only what must change does.
        for name in made.keys() - released:
            (folder / name).write_bytes(made[name])
        shell.must(folder, releases.maintain)
        added = set(_files(shell, folder)) - released
        made = {name: (folder / name).read_bytes() for name in added}
        shell.git(folder, "add", "--all")
        shell.git(folder, "commit", "--quiet", "--no-gpg-sign", "-m", f"Release {packages[0]}")
        shell.git(folder, "tag", "--no-sign", f"v{packages[0].split()[1]}")
    return folder


def _unpack(shell, cache, releases, packages, folder):
    shell.git(folder, "read-tree", "--empty")
    shell.git(folder, "clean", "-dxffq")
    for package in packages:
        name, version = package.split()
        archive = source_archive(shell, cache, releases.registry, name, version)
        target = emptied(folder / "packages" / name) if len(packages) > 1 else folder
        shell.output(target, "tar", "-xmf", archive, "--strip-components=1", "--no-same-owner")
    for path in [path for pattern in _PACKAGING for path in folder.rglob(pattern)]:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
    if releases.ignore:
        with (folder / ".gitignore").open("a") as file:
            file.write("\n".join(["", *releases.ignore, ""]))


def _files(shell, folder):
    return shell.git(folder, "ls-files", "-z", "--others", "--exclude-standard").split("\0")[:-1]
