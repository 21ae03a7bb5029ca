"""Changes to the files that define a repository's CI. A push would run them with its secrets."""

from collections.abc import Iterable
from typing import NamedTuple

from events.errors import ReportableError
from events.text import name_of
from subagent_worker.boundaries.globs import matches
from subagent_worker.workspace.git.store import TreeDifference

_FOLDERS = (
    ".buildkite",
    ".circleci",
    ".forgejo/actions",
    ".forgejo/workflows",
    ".gitea/actions",
    ".gitea/workflows",
    ".github/actions",
    ".github/workflows",
    ".woodpecker",
)
_FILES = (
    "**/action.y*ml",
    "**/jenkinsfile*",
    ".cirrus.*",
    ".drone.*",
    ".gitlab-ci.yml",
    ".travis.yml",
    ".woodpecker.y*ml",
    "*appveyor.yml",
    "*azure-pipelines*.y*ml",
    "bitbucket-pipelines.yml",
    "cloudbuild.y*ml",
)


class CiChange(NamedTuple):
    paths: list[str]
    digest: str  # Of their contents, so that allowing one change allows no later one.


class CiChangeError(ReportableError):
    def __init__(self, change: CiChange, diff: str) -> None:
        super().__init__(
            f"Nothing was pushed: the work changes {', '.join(change.paths[:10])}, which your CI "
            "would run with its secrets. Read that, then add --allow-ci-changes."
        )
        self.change, self.diff = change, diff


def change_in(differences: Iterable[TreeDifference]) -> CiChange | None:
    found = [each for each in differences if _defines_ci(each.path.lower())]
    digest = name_of(ascii([(each.path, each.new) for each in found]).encode())[:16]
    return CiChange([each.path for each in found], digest) if found else None


def _defines_ci(path: str) -> bool:
    # A link in place of a folder above them would move them.
    is_above = any(folder.startswith(f"{path}/") for folder in _FOLDERS)
    return is_above or matches(path, (*_FOLDERS, *_FILES))
