"""What to replay, as a TOML file or the command line gives it."""

import hashlib
import tomllib
from pathlib import Path
from typing import Annotated, Generic, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct, structs

from benchmarks.replay.shell import ReplayError

RELEASES = Path(__file__).with_name("releases.toml")

Name = Annotated[str, Meta(pattern=r"^\w[\w.-]*$")]
Package = Annotated[str, Meta(pattern=r"^\S+ \S+$")]  # A name and a version.


class Releases(Struct, frozen=True, forbid_unknown_fields=True):
    """Two source releases. Several packages make a workspace, each in packages/NAME."""

    registry: Literal["pypi", "npm", "debian", "debian-crate"]
    before: tuple[Package, ...]
    after: tuple[Package, ...]
    ignore: tuple[str, ...] = ()  # Lines for .gitignore, which most releases leave out.
    maintain: str = ""  # Makes what else a maintainer commits, such as a lock file.


class Case(Struct, frozen=True, forbid_unknown_fields=True):
    name: Name
    check: str
    prepare: str = ""  # What the person runs after a pull: install, build.
    repository: str = ""  # A local git repository, with `commit`. Otherwise `releases`.
    commit: str = ""
    releases: Releases | None = None
    covers: str = ""
    task: str = ""  # For a real model. By default the commit's message.
    needs: tuple[str, ...] = ()  # Programs and files.
    may_change: tuple[str, ...] = ()  # Check configuration that its name does not give away.

    def __post_init__(self):
        if bool(self.repository and self.commit) == bool(self.releases):
            raise ValueError("Give either `repository` and `commit`, or `releases`")

    @property
    def key(self):
        """Changes with whatever the prepared files depend on."""
        inputs = structs.replace(self, covers="", task="", needs=(), may_change=())
        return f"{self.name}-{hashlib.sha256(msgspec.json.encode(inputs)).hexdigest()[:8]}"


_Kind = TypeVar("_Kind", bound=Case)


class _File(Struct, Generic[_Kind], forbid_unknown_fields=True):
    case: Annotated[list[_Kind], Meta(min_length=1)]


def load(path, kind=Case):
    """A relative `repository` starts at the file's folder."""
    try:
        cases = msgspec.convert(tomllib.loads(path.read_text()), _File[kind]).case
    except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise ReplayError(f"{path}: {error}") from None
    folder = path.absolute().parent
    return [
        structs.replace(case, repository=str(folder / Path(case.repository).expanduser()))
        if case.repository
        else case
        for case in cases
    ]


def select(cases, names):
    known = [case.name for case in cases]
    if unknown := [name for name in names if name not in known]:
        raise ReplayError(f"There is no case {unknown[0]}. There are: {', '.join(known)}.")
    return [case for case in cases if case.name in names or not names]
