"""GitHub, and GitHub Enterprise Server."""

from collections.abc import Callable
from datetime import datetime

from msgspec import Struct
from yarl import URL

from ops.forge.api.address import RepositoryAddress
from ops.forge.api.errors import ForgeError, NotFoundError
from ops.forge.api.forge import Forge, Item, escaped, list_of
from ops.forge.api.graphql import GitHubGraphql
from ops.forge.api.payloads import (
    IdJson,
    IssueEventJson,
    LineCommentJson,
    PullJson,
    ReviewJson,
    marked_title,
    plain_title,
)
from ops.forge.api.replies import ForgeReply
from ops.forge.api.transport import ForgeTransport
from ops.forge.api.types import CommitCheck, CommitState, PullRequest, ReviewComment

WRITE_SPACING_SECONDS = 1.0  # GitHub asks for this, to stay under its secondary rate limits.
PAGE_SIZE = 100
HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}


class _CheckOutputJson(Struct):
    title: str | None = None
    summary: str | None = None


class _CheckRunJson(IdJson, kw_only=True):
    name: str
    output: _CheckOutputJson
    conclusion: str | None = None
    completed_at: str | None = None
    html_url: str | None = None

    def convert(self) -> CommitCheck:
        state: CommitState = "failure"
        if self.conclusion in (None, "action_required"):  # That one waits for a person.
            state = "pending"
        elif self.conclusion in ("success", "neutral", "skipped", "cancelled", "stale"):
            state = "success"
        description = "\n".join(filter(None, [self.output.title, self.output.summary]))
        key = f"run-{self.id}-{state}-{self.completed_at or ''}"  # A run is updated in place.
        return CommitCheck(key, self.name, state, description, self.html_url or "")


class _CheckRunsJson(Struct):
    check_runs: list[_CheckRunJson]


class GitHub(Forge):
    _description_limit = 140

    def __init__(
        self, address: RepositoryAddress, transport: ForgeTransport, api: str, graphql: str
    ) -> None:
        super().__init__(address, transport, api)
        self._graphql = GitHubGraphql(transport, graphql)

    async def me(self) -> str | None:
        try:
            return await super().me()
        except ForgeError as error:
            if error.status == 403:
                return None
            raise

    async def may_have_changed(self, number: int, since: datetime) -> bool:
        return any(edit > since for edit in await self._graphql.last_edits(self.address, number))

    async def open_pull(
        self, branch: str, base: str, title: str, body: str, draft: bool
    ) -> PullRequest:
        if draft:
            try:
                return await self._post_pull(
                    head=branch, base=base, title=plain_title(title), body=body, draft=True
                )
            except ForgeError as error:
                if not _refuses_drafts(error):
                    raise
        return await super().open_pull(branch, base, title, body, draft)

    async def checks(self, commit: str) -> list[CommitCheck]:
        latest = {check.name: check for check in await super().checks(commit)}
        url = self._url(f"{self._repo}/commits/{escaped(commit)}/check-runs")
        try:
            runs = await self._pages(url, lambda reply: reply.decode(_CheckRunsJson).check_runs)
        except ForgeError as error:
            if error.status != 403:  # Reading check runs is a permission of its own.
                raise
            runs = []
        latest |= {run.name: run.convert() for run in sorted(runs, key=lambda run: run.id)}
        return list(latest.values())

    async def _can_write(self, login: str) -> bool:
        try:
            return await self._has_write_role(login)
        except NotFoundError:
            return False

    async def _issue_filter(self, label: str) -> dict[str, str]:
        return {} if "," in label else {"labels": label}  # A comma would make it two labels.

    async def _events(self, number: int) -> list[IssueEventJson]:
        return await self._list(f"{self._repo}/issues/{number}/events", IssueEventJson)

    async def _pulls_from(self, branch: str, state: str) -> list[PullJson]:
        head = f"{self.address.owner}:{branch}"
        pulls = await self._list(f"{self._repo}/pulls", PullJson, state=state, head=head)
        return [pull for pull in pulls if pull.head.ref == branch]

    async def _change_pull(self, number: int, title: str, body: str, draft: bool) -> None:
        now = await self._get(f"{self._repo}/pulls/{number}", PullJson)
        by_title = draft and not now.draft and now.has_draft_title
        if draft and not now.draft and not by_title:
            try:
                await self._graphql.set_draft(now.node_id, True)
            except ForgeError as error:
                if not _refuses_drafts(error):
                    raise
                by_title = True
        if (now.title, now.body or "") != (marked_title(title, by_title), body):
            await super()._change_pull(number, title, body, by_title)
        if now.draft and not draft:  # Last, so that the reviewers it notifies see the new text.
            await self._graphql.set_draft(now.node_id, False)

    async def _line_comments(
        self, number: int, reviews: list[ReviewJson]
    ) -> dict[int, list[ReviewComment]]:
        path = f"{self._repo}/pulls/{number}/comments"
        comments = await self._list(path, LineCommentJson) if reviews else []
        found: dict[int, list[ReviewComment]] = {}
        for each in sorted(comments, key=lambda comment: comment.id):
            converted = each.convert(each.line or each.original_line)
            found.setdefault(each.pull_request_review_id or 0, []).append(converted)
        return found

    async def _list(self, path: str, shape: type[Item], **query: str) -> list[Item]:
        return await self._pages(self._url(path, **query), lambda x: x.decode(list_of(shape)))

    async def _pages(self, first: URL, items_of: Callable[[ForgeReply], list[Item]]) -> list[Item]:
        found: dict[int, Item] = {}  # An item that moves on while we read is sent twice.
        url: URL | None = first.update_query(per_page=PAGE_SIZE)
        visited = set()
        while url and url not in visited:
            visited.add(url)
            reply = await self._transport.get(url)
            items = items_of(reply)
            if reply.is_cached and not reply.next_page and len(items) >= PAGE_SIZE:
                # A full last page keeps its ETag when another page comes to follow it.
                reply = await self._transport.get(url, use_cache=False)
                items = items_of(reply)
            found |= {item.id: item for item in items}
            url = reply.next_page
        return list(found.values())


def _refuses_drafts(error: ForgeError) -> bool:
    """Some plans have no drafts in private repositories."""
    return "draft pull requests are not supported" in str(error).lower()
