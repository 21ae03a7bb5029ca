"""One repository on a forge. There is deliberately no way to approve or to merge."""

from abc import ABC, abstractmethod
from datetime import datetime
from typing import ClassVar, TypeVar
from urllib.parse import quote

from yarl import URL

from ops.forge.api.address import RepositoryAddress
from ops.forge.api.payloads import (
    GHOST,
    CommentJson,
    IdJson,
    IssueEventJson,
    IssueJson,
    PermissionJson,
    PullJson,
    RepositoryJson,
    ReviewJson,
    StatusJson,
    UserJson,
    marked_title,
    plain_title,
)
from ops.forge.api.transport import ForgeTransport
from ops.forge.api.types import (
    Comment,
    CommitCheck,
    CommitState,
    Issue,
    Labelling,
    PullRequest,
    ReviewComment,
)

T = TypeVar("T")
Item = TypeVar("Item", bound=IdJson)


class Forge(ABC):
    """What GitHub and Gitea have in common. Get one from `open_forge`."""

    _description_limit: ClassVar[int]

    def __init__(self, address: RepositoryAddress, transport: ForgeTransport, api: str) -> None:
        self.address = address
        self._transport, self._api = transport, api
        self._repo = f"/repos/{address.owner}/{address.name}"

    async def me(self) -> str | None:
        """The token's login, or None for the token of a GitHub App or of GitHub Actions."""
        return (await self._get("/user", UserJson)).login

    async def default_branch(self) -> str:
        return (await self._get(self._repo, RepositoryJson)).default_branch

    async def can_write(self, login: str) -> bool:
        """Whether the user is known to have write or admin permission at this moment."""
        return login.lower() not in ("", GHOST) and await self._can_write(login)

    async def issue(self, number: int) -> Issue:
        return (await self._get(f"{self._repo}/issues/{number}", IssueJson)).convert()

    async def labelled(self, label: str) -> list[Issue]:
        """The open issues that have the label, oldest first."""
        query = await self._issue_filter(label)
        issues = await self._list(f"{self._repo}/issues", IssueJson, state="open", **query)
        return [
            issue.convert()
            for issue in sorted(issues, key=lambda issue: (issue.created_at, issue.number))
            if issue.pull_request is None and any(x.is_named(label) for x in issue.labels or ())
        ]

    async def labelling(self, number: int, label: str) -> Labelling | None:
        """The latest event that added the label, even if it has been removed since."""
        events = [event for event in await self._events(number) if event.adds(label)]
        if not events:
            return None
        last = max(events, key=lambda event: (event.created_at, event.id))
        return Labelling(last.id, last.actor.login if last.actor else last.author, last.created_at)

    @abstractmethod
    async def may_have_changed(self, number: int, since: datetime) -> bool:
        """Whether the title or body may have been edited in a later second than `since`.

        Read the issue first and ask afterwards, or an edit could fall between the two.
        """

    async def comments(self, number: int) -> list[Comment]:
        """The conversation of an issue or a pull request, oldest first."""
        found = await self._list(f"{self._repo}/issues/{number}/comments", CommentJson)
        return [each.convert() for each in sorted(found, key=lambda x: (x.created_at, x.id))]

    async def add_comment(self, number: int, body: str) -> Comment:
        path = f"{self._repo}/issues/{number}/comments"
        return (await self._write("POST", path, CommentJson, body=body)).convert()

    async def edit_comment(self, id: int, body: str) -> None:
        await self._write("PATCH", f"{self._repo}/issues/comments/{id}", IdJson, body=body)

    async def pull_for(self, branch: str) -> PullRequest | None:
        """The open pull request from this repository's own branch, or else the newest."""
        for state in ("open", "closed"):
            if own := [x for x in await self._pulls_from(branch, state) if not x.is_from_fork]:
                return max(own, key=lambda pull: pull.number).convert()
        return None

    async def pull(self, number: int) -> PullRequest:
        return (await self._get(f"{self._repo}/pulls/{number}", PullJson)).convert()

    async def open_pull(
        self, branch: str, base: str, title: str, body: str, draft: bool
    ) -> PullRequest:
        title = marked_title(title, draft)
        return await self._post_pull(head=branch, base=base, title=title, body=body)

    async def update_pull(self, pull: PullRequest, title: str, body: str, draft: bool) -> None:
        """Sends nothing if `pull` already reads so."""
        if (pull.title, pull.body, pull.is_draft) != (plain_title(title), body, draft):
            await self._change_pull(pull.number, title, body, draft)

    async def review_comments(self, number: int) -> list[ReviewComment]:
        """What submitted reviews say, oldest first, except for the text of an approval."""
        reviews = await self._list(f"{self._repo}/pulls/{number}/reviews", ReviewJson)
        reviews = [review for review in reviews if review.is_in_force]
        reviews.sort(key=lambda x: (x.submitted_at.timestamp() if x.submitted_at else 0, x.id))
        on_lines = await self._line_comments(number, reviews)
        found = []
        for review in reviews:
            if review.state != "APPROVED" and (review.body or "").strip():
                found.append(review.convert())
            found += on_lines.get(review.id, [])
        return found

    async def checks(self, commit: str) -> list[CommitCheck]:
        """The latest report of each name."""
        statuses = await self._statuses(f"{self._repo}/commits/{escaped(commit)}/statuses")
        latest = {status.context: status for status in sorted(statuses, key=lambda x: x.id)}
        return [status.convert(commit) for status in latest.values()]

    async def set_status(
        self, commit: str, name: str, state: CommitState, description: str
    ) -> None:
        # GitHub refuses characters that take four bytes in UTF-8, such as most emoji.
        text = "".join(c if c <= "\uffff" else "\ufffd" for c in " ".join(description.split()))
        if len(text) > self._description_limit:
            text = text[: self._description_limit - 1] + "…"
        path = f"{self._repo}/statuses/{escaped(commit)}"
        await self._write("POST", path, IdJson, context=name, state=state, description=text)

    @abstractmethod
    async def _can_write(self, login: str) -> bool: ...

    @abstractmethod
    async def _issue_filter(self, label: str) -> dict[str, str]:
        """A query that finds at least the issues with the label."""

    @abstractmethod
    async def _events(self, number: int) -> list[IssueEventJson]: ...

    @abstractmethod
    async def _pulls_from(self, branch: str, state: str) -> list[PullJson]:
        """Those from any branch of that name, in forks too."""

    @abstractmethod
    async def _line_comments(
        self, number: int, reviews: list[ReviewJson]
    ) -> dict[int, list[ReviewComment]]:
        """By the id of their review."""

    @abstractmethod
    async def _list(self, path: str, shape: type[Item], **query: str) -> list[Item]:
        """The items of every page."""

    async def _has_write_role(self, login: str) -> bool:
        path = f"{self._repo}/collaborators/{escaped(login)}/permission"
        return (await self._get(path, PermissionJson)).permission in ("write", "admin", "owner")

    async def _statuses(self, path: str) -> list[StatusJson]:
        return await self._list(path, StatusJson)

    async def _post_pull(self, **fields: object) -> PullRequest:
        return (await self._write("POST", f"{self._repo}/pulls", PullJson, **fields)).convert()

    async def _change_pull(self, number: int, title: str, body: str, draft: bool) -> None:
        path = f"{self._repo}/pulls/{number}"
        await self._write("PATCH", path, IdJson, title=marked_title(title, draft), body=body)

    async def _get(self, path: str, shape: type[T]) -> T:
        return (await self._transport.get(self._url(path))).decode(shape)

    async def _write(self, method: str, path: str, shape: type[T], **fields: object) -> T:
        return (await self._transport.write(method, self._url(path), fields)).decode(shape)

    def _url(self, path: str, **query: str) -> URL:
        return URL(self._api + path).with_query(query)


def escaped(segment: str) -> str:
    return quote(segment, safe="")


def list_of(shape: type[T]) -> type[list[T]]:
    return list[shape]  # type: ignore[valid-type]
