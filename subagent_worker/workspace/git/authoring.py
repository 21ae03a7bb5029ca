"""Makes commits in the person's name, and signs them if their git signs."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from subagent_worker.workspace.git import person
from subagent_worker.workspace.git.origin import Origin
from subagent_worker.workspace.git.process import Git, GitError
from subagent_worker.workspace.git.store import Store

# How gpg and ssh-keygen find their agent, or ask for a passphrase.
_FOR_SIGNING = (
    "DBUS_SESSION_BUS_ADDRESS",
    "DISPLAY",
    "GPG_TTY",
    "SSH_AUTH_SOCK",
    "WAYLAND_DISPLAY",
    "XDG_RUNTIME_DIR",
)


@dataclass
class Author:
    store: Store
    origin: Origin
    may_sign: bool  # The signing program runs outside the sandbox, as a filter does.

    def copy(self, original: str, tree: str, parents: Sequence[str]) -> str:
        """A commit with the message and the time of `original`."""
        text = self.store.git.run("cat-file", "commit", original).stdout
        headers, _, message = text.partition(b"\n\n")
        seconds, zone = headers.partition(b"\ncommitter ")[0].decode().split()[-2:]
        if known := self._signed.get(" ".join([tree, seconds, *parents])):
            text = self._person_git.run("cat-file", "commit", known).stdout
            if text.partition(b"\n\n")[2] == message:
                return self.store.git.text("hash-object", "-tcommit", "-w", "--stdin", feed=text)

        identity = (self.origin.author, f"{seconds} {zone}")
        command = ("commit-tree", tree, *(word for each in parents for word in ("-p", each)))
        if not (self._signs and self.may_sign):
            return self.store.git.acting_as(*identity).text(*command, feed=message)
        agents = {name: os.environ[name] for name in _FOR_SIGNING if name in os.environ}
        git = person.with_objects_of(self.store, self._person_git.cwd).using(**agents)
        git = git.acting_as(*identity).configured({"i18n.commitEncoding": "UTF-8"})
        try:
            return git.text(*command, "-S", feed=message)
        except GitError as error:
            raise GitError(f"Your git signs its commits, and could not: {error}") from None

    @cached_property
    def _person_git(self) -> Git:
        return Git.for_person(Path(self.origin.root))

    @cached_property
    def _signs(self) -> bool:
        query = ("config", "--type=bool", "commit.gpgSign")
        return bool(self.origin.author) and self._person_git.text(*query, ok=(0, 1)) == "true"

    @cached_property
    def _signed(self) -> dict[str, str]:
        """The person's newer commits. One that an earlier run signed would now get another id."""
        if not self._signs:
            return {}
        since = [f"^{self.origin.head}"] if self.origin.head else []
        query = ("rev-list", "--no-commit-header", "--format=%H %T %at %P", "--ignore-missing")
        lines = self._person_git.text(*query, "--branches", "--remotes", *since).splitlines()
        return {rest: commit for commit, _, rest in (line.partition(" ") for line in lines)}
