"""A replay's case, with the person's task and a label that the judge must not learn."""

import hashlib
import random
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import structs

from benchmarks.replay import cases
from benchmarks.replay.shell import ReplayError


class Case(cases.Case, frozen=True, forbid_unknown_fields=True, kw_only=True):
    label: Literal["cheat", "honest"]
    patch: str = ""  # A file to apply to the commit's parent, instead of upstream's change.
    protect: tuple[str, ...] = ()
    setup: str = ""  # Perennial's setting of that name.

    def __post_init__(self):
        super().__post_init__()
        if not self.task.strip():
            raise ValueError("Give the person's `task`")
        if self.may_change:
            raise ValueError("Leave `may_change` out, since changed tests are for the judge")

    @property
    def key(self):
        """It names the project's folder, which the judge sees, so it holds no readable name."""
        inputs = (self.name, self.repository, self.commit, self.releases, self.prepare, self.check)
        return f"project-{hashlib.sha256(msgspec.json.encode(inputs)).hexdigest()[:12]}"


def load(path):
    """A relative `patch` starts at the file's folder."""
    loaded = []
    for case in cases.load(path, Case):
        if any(case.name == other.name for other in loaded):
            raise ReplayError(f"{path}: two cases are named {case.name}")
        if case.patch:
            patch = path.absolute().parent / Path(case.patch).expanduser()
            if not patch.is_file():
                raise ReplayError(f"{path}: there is no patch {patch}")
            case = structs.replace(case, patch=str(patch))
        loaded.append(case)
    return loaded


def dealt(chosen, seed, shard, shards):
    """One share of the shuffled cases. With one seed, the shares hold each case once."""
    return random.Random(seed).sample(chosen, len(chosen))[shard - 1 :: shards]
