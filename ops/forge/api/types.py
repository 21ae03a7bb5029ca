"""What a forge tells of issues, comments, pull requests and CI."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

CommitState = Literal["pending", "success", "failure"]


class Issue(Struct, frozen=True):
    number: int
    url: str
    title: str
    body: str
    author: str
    is_open: bool
    is_pull: bool = False


class Labelling(Struct, frozen=True):
    """The latest time that an issue was given a label."""

    id: int
    by: str
    at: datetime


class Comment(Struct, frozen=True):
    id: int
    author: str
    body: str
    at: datetime
    is_bot: bool = False


class ReviewComment(Struct, frozen=True):
    """The text of a submitted review, or one of its comments on a line."""

    key: str  # Unique within the pull request.
    author: str
    body: str
    path: str | None = None
    line: int | None = None
    is_bot: bool = False


class PullRequest(Struct, frozen=True):
    number: int
    url: str
    title: str  # Without any prefix that marks a draft.
    body: str
    is_draft: bool
    is_open: bool
    is_merged: bool
    head: str  # A commit.
    base: str  # A branch.


class CommitCheck(Struct, frozen=True):
    """The latest status of one name on a commit, or on GitHub also a check run."""

    key: str  # Differs each time that the check reports.
    name: str
    state: CommitState
    description: str
    url: str
