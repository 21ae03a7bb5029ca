"""A clone's `origin`: its forge, the token for that, and fetching and pushing."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from events.errors import InputError
from ops.forge import tokens
from ops.forge.api.address import RepositoryAddress, of_remote
from ops.forge.api.connecting import open_forge
from ops.forge.api.forge import Forge
from ops.settings import Config
from ops.stack import programs
from subagent_worker.workspace.git.process import Git, GitError

# Git asks a helper only for the site that it is set for, also after a redirect.
_HELPER = """!f() { echo username=x-access-token; printf 'password=%s\\n' "$FORGE_TOKEN"; }; f"""


class BranchMovedError(GitError):
    """Someone else has pushed to the run's branch."""


@dataclass(frozen=True)
class Remote:
    """Its git commands block."""

    forge: Forge
    me: str | None
    git: Git = field(repr=False)

    def tip_of(self, branch: str) -> str | None:
        lines = self.git.text("ls-remote", "origin", ref := f"refs/heads/{branch}").splitlines()
        return next((line.split()[0] for line in lines if line.endswith(f"\t{ref}")), None)

    def fetch(self, branch: str) -> str:
        """Update our copy of a branch, and return that copy's name."""
        options = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
        ref = f"refs/remotes/origin/{branch}"
        self.git.run("fetch", *options, "origin", f"+refs/heads/{branch}:{ref}")
        return ref

    def push(self, commit: str, branch: str, replaces: str | None) -> None:
        """Only `replaces` is ever overwritten, which is what the run itself pushed last."""
        current, ref = self.tip_of(branch), f"refs/heads/{branch}"
        if current == commit:
            return
        if self.git.text("lfs", "ls-files", "--name-only", commit, ok=(0, 1, 2)):
            self.git.run("lfs", "push", "origin", commit)  # Its hook would, but no hook runs.
        lease = [f"--force-with-lease={ref}:{current}"] if current and current == replaces else []
        options = ("--no-follow-tags", "--recurse-submodules=no", *lease)
        try:
            self.git.run("push", "--quiet", *options, "origin", f"{commit}:{ref}")
        except GitError as error:
            if current and not lease and " ! [rejected]" in str(error):
                raise BranchMovedError(f"origin/{branch} has commits that the run lacks.") from None
            raise


def address_of(directory: Path) -> RepositoryAddress:
    """This blocks."""
    programs.put_git_on_path()
    query = ("remote", "get-url", "origin")
    if not (url := Git.for_person(directory).text(*query, ok=(0, 2, 128))):
        raise InputError(
            f"{directory} has no remote named origin. Add one: git remote add origin URL"
        )
    return of_remote(url)


@asynccontextmanager
async def open_remote(config: Config, directory: Path) -> AsyncIterator[Remote]:
    address = await asyncio.to_thread(address_of, directory)
    token = tokens.require(config, address.site)
    async with open_forge(address, token) as forge:
        me = await forge.me()
        tokens.bind(config, address.site)
        yield Remote(forge, me, _git(config, directory, address.site, token))


def _git(config: Config, directory: Path, site: str, token: str) -> Git:
    """With the person's proxies, certificates and ssh agent. No helper stores the token."""
    kept = ("GIT_SSH", "GIT_SSL", "GIT_PROXY")
    own = {
        name: value
        for name, value in config.environment.items()
        if name.startswith(kept) or not name.startswith(("GIT_", "ANTHROPIC_", "PERENNIAL_", "LC_"))
    }
    git = Git.for_person(directory).using(
        **own | {"FORGE_TOKEN": token, "GIT_TERMINAL_PROMPT": "0"}
    )
    return git.configured({"credential.helper": "", f"credential.{site}.helper": _HELPER})
