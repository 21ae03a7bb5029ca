"""The JSON that GitHub and Gitea send, as far as it is used. Most of it is the same on both."""

import re
from datetime import datetime

from msgspec import Struct

from ops.forge.api.types import Comment, CommitCheck, CommitState, Issue, PullRequest, ReviewComment

GHOST = "ghost"  # Stands for a deleted user.
_GITEA_ACTIONS_ID = -2
_DRAFT_PREFIXES = re.compile(r"^(?:(?:WIP:|\[WIP\])\s*)+", re.IGNORECASE)


def plain_title(title: str) -> str:
    return _DRAFT_PREFIXES.sub("", title)


def marked_title(title: str, draft: bool) -> str:
    return f"WIP: {plain_title(title)}" if draft else plain_title(title)


class IdJson(Struct, kw_only=True):
    id: int


class UserJson(IdJson, kw_only=True):
    login: str
    type: str = ""


class AuthoredJson(IdJson, kw_only=True):
    user: UserJson | None = None
    body: str | None = None
    original_author: str = ""  # Gitea credits what was imported to the user who imported it.

    @property
    def author(self) -> str:
        return self.user.login if self.user and not self.original_author else GHOST

    @property
    def is_bot(self) -> bool:
        user = self.user
        return user is not None and (user.type == "Bot" or user.id == _GITEA_ACTIONS_ID)


class RepositoryJson(Struct):
    default_branch: str


class PermissionJson(Struct):
    permission: str


class LabelJson(IdJson, kw_only=True):
    id: int = 0  # Missing from GitHub's events.
    name: str

    def is_named(self, name: str) -> bool:
        return self.name.casefold() == name.casefold()  # As GitHub compares them.


class IssueJson(AuthoredJson, kw_only=True):
    number: int
    html_url: str
    title: str
    state: str
    created_at: datetime
    updated_at: datetime
    labels: list[LabelJson] | None = None
    pull_request: dict[str, object] | None = None

    def convert(self) -> Issue:
        is_open, is_pull = self.state == "open", self.pull_request is not None
        return Issue(
            self.number, self.html_url, self.title, self.body or "", self.author, is_open, is_pull
        )


class IssueEventJson(AuthoredJson, kw_only=True):
    """GitHub fills in `event` and `actor`; Gitea `type`, `user` and `body`."""

    created_at: datetime
    event: str = ""
    type: str = ""
    actor: UserJson | None = None
    label: LabelJson | None = None

    def adds(self, label: str) -> bool:
        is_addition = self.event == "labeled" or (self.type == "label" and self.body == "1")
        return is_addition and self.label is not None and self.label.is_named(label)


class CommentJson(AuthoredJson, kw_only=True):
    created_at: datetime

    def convert(self) -> Comment:
        return Comment(self.id, self.author, self.body or "", self.created_at, self.is_bot)


class BranchJson(Struct):
    ref: str
    sha: str
    label: str | None = None
    repo: IdJson | None = None  # None for a fork that was deleted.


class PullJson(AuthoredJson, kw_only=True):
    number: int
    html_url: str
    title: str
    state: str
    head: BranchJson
    base: BranchJson
    draft: bool = False
    merged_at: datetime | None = None
    node_id: str = ""

    @property
    def is_from_fork(self) -> bool:
        return self.head.repo is None or self.head.repo != self.base.repo

    @property
    def has_draft_title(self) -> bool:
        return plain_title(self.title) != self.title

    def convert(self) -> PullRequest:
        return PullRequest(
            number=self.number,
            url=self.html_url,
            title=plain_title(self.title),
            body=self.body or "",
            is_draft=self.draft or self.has_draft_title,
            is_open=self.state == "open",
            is_merged=self.merged_at is not None,
            head=self.head.sha,
            base=self.base.ref,
        )


class ReviewJson(AuthoredJson, kw_only=True):
    state: str
    submitted_at: datetime | None = None
    dismissed: bool = False
    comments_count: int = 0

    @property
    def is_in_force(self) -> bool:
        submitted = ("APPROVED", "COMMENTED", "CHANGES_REQUESTED", "COMMENT", "REQUEST_CHANGES")
        return self.state in submitted and not self.dismissed

    def convert(self) -> ReviewComment:
        return ReviewComment(f"review-{self.id}", self.author, self.body or "", is_bot=self.is_bot)


class LineCommentJson(AuthoredJson, kw_only=True):
    path: str
    pull_request_review_id: int | None = None
    line: int | None = None
    original_line: int | None = None
    # Lines of the new and the old file on Gitea, but offsets into the diff on GitHub.
    position: int | None = None
    original_position: int | None = None

    def convert(self, line: int | None) -> ReviewComment:
        key, body = f"comment-{self.id}", self.body or ""
        return ReviewComment(key, self.author, body, self.path, line or None, self.is_bot)


class StatusJson(IdJson, kw_only=True):
    context: str
    state: str = ""
    status: str = ""  # Gitea's name for `state`.
    description: str | None = None
    target_url: str | None = None

    def convert(self, commit: str) -> CommitCheck:
        states: dict[str, CommitState] = {
            "pending": "pending",
            "failure": "failure",
            "error": "failure",
        }
        return CommitCheck(
            key=f"status-{commit}-{self.id}",  # Gitea counts from 1 for each commit.
            name=self.context,
            state=states.get(self.state or self.status, "success"),
            description=self.description or "",
            url=self.target_url or "",
        )
