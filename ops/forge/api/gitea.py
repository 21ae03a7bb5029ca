"""Gitea, and Forgejo, which has the same API."""

import re
from collections.abc import Awaitable
from datetime import datetime
from itertools import count
from typing import TypeVar

from msgspec import Struct
from yarl import URL

from ops.forge.api.address import RepositoryAddress
from ops.forge.api.errors import ForgeError
from ops.forge.api.forge import Forge, Item, escaped, list_of
from ops.forge.api.payloads import (
    IdJson,
    IssueEventJson,
    IssueJson,
    LabelJson,
    LineCommentJson,
    PullJson,
    ReviewJson,
    StatusJson,
    UserJson,
)
from ops.forge.api.transport import ForgeTransport
from ops.forge.api.types import ReviewComment

T = TypeVar("T")

_PAGE_SIZE = "50"


class _TeamJson(IdJson, kw_only=True):
    permission: str = ""
    units_map: dict[str, str] | None = None

    @property
    def writes_code(self) -> bool:
        code = (self.units_map or {}).get("repo.code")
        return self.permission in ("admin", "owner") or code in ("write", "admin", "owner")


class _OrganisationRoleJson(Struct):
    is_owner: bool


class _RevisionJson(Struct):
    name: str  # HTML that holds the time of the edit.


class _RevisionsJson(Struct):
    results: list[_RevisionJson] | None


class Gitea(Forge):
    """`website` has no token, and is for what only the web pages tell."""

    _description_limit = 255

    def __init__(
        self, address: RepositoryAddress, transport: ForgeTransport, website: ForgeTransport
    ) -> None:
        super().__init__(address, transport, f"{address.site}/api/v1")
        self._website = website

    async def may_have_changed(self, number: int, since: datetime) -> bool:
        # An edit of the body leaves nothing in the timeline. It moves `updated_at`, but so does
        # any comment or label.
        if (await self._get(f"{self._repo}/issues/{number}", IssueJson)).updated_at <= since:
            return False
        events = await self._events(number)
        if any(event.type == "change_title" and event.created_at > since for event in events):
            return True
        edits = await self._body_edits(number)
        return edits is None or any(edit > since for edit in edits)

    async def _body_edits(self, number: int) -> list[datetime] | None:
        """The times in the page's "edited" menu, or None unless anyone may see the issue."""
        url = URL(f"{self.address.url}/issues/{number}/content-history/list?comment_id=0")
        try:
            reply = self._website.require_success(await self._website.read("GET", url))
            revisions = reply.decode(_RevisionsJson).results or []
            times = [re.findall(r' datetime="([^"]+)"', each.name) for each in revisions]
            edits = [datetime.fromisoformat(time) for (time,) in times]
        except (ForgeError, ValueError):
            return None
        return edits if all(edit.tzinfo for edit in edits) else None

    async def _can_write(self, login: str) -> bool:
        # Only an admin may ask this, and the answer leaves out what a team grants for code alone.
        if await _if_visible(self._has_write_role(login)):
            return True
        if not _includes(await self._list(f"{self._repo}/assignees", UserJson), login):
            return False
        try:
            teams = await self._list(f"{self._repo}/teams", _TeamJson)
        except ForgeError as error:
            if error.status == 405:  # A person owns the repository, so there are no teams.
                return True
            raise
        # Assignees are the writers, and also the members of teams that only read the code.
        return all(team.writes_code for team in teams) or await self._is_proven_writer(login, teams)

    async def _is_proven_writer(self, login: str, teams: list[_TeamJson]) -> bool:
        """For an assignee. A token sees the members only of its own teams and organisations."""
        owner, user = self.address.owner, escaped(login)
        path = f"/users/{user}/orgs/{owner}/permissions"
        if (role := await _if_visible(self._get(path, _OrganisationRoleJson))) and role.is_owner:
            return True
        for team in [team for team in teams if team.writes_code]:
            member = await _if_visible(self._get(f"/teams/{team.id}/members/{user}", UserJson))
            if member is not None:
                return True
        # Someone who is in no team can only be an assignee as a collaborator who writes.
        members = await _if_visible(self._list(f"/orgs/{owner}/members", UserJson)) or []
        return not _includes(members, login) and _includes(members, await self.me() or "")

    async def _issue_filter(self, label: str) -> dict[str, str]:
        # The server's filter misses issues if two labels share the name, and splits it at commas.
        labels = await self._list(f"{self._repo}/labels", LabelJson)
        shared = await _if_visible(self._list(f"/orgs/{self.address.owner}/labels", LabelJson))
        names = [x.name for x in labels + (shared or []) if x.is_named(label)]
        is_reliable = len(names) == 1 and "," not in label
        return {"type": "issues"} | ({"labels": names[0]} if is_reliable else {})

    async def _events(self, number: int) -> list[IssueEventJson]:
        return await self._list(f"{self._repo}/issues/{number}/timeline", IssueEventJson)

    async def _pulls_from(self, branch: str, state: str) -> list[PullJson]:
        pulls = await self._list(f"{self._repo}/pulls", PullJson, state=state)
        # Not `ref`, which becomes refs/pull/N/head once the branch is deleted.
        return [pull for pull in pulls if pull.head.label == branch]

    async def _line_comments(
        self, number: int, reviews: list[ReviewJson]
    ) -> dict[int, list[ReviewComment]]:
        found = {}
        for review in reviews:
            if review.comments_count:
                path = f"{self._repo}/pulls/{number}/reviews/{review.id}/comments"
                comments = sorted(await self._list(path, LineCommentJson), key=lambda x: x.id)
                found[review.id] = [x.convert(x.position or x.original_position) for x in comments]
        return found

    async def _statuses(self, path: str) -> list[StatusJson]:
        # The default order is by the second, so its pages can overlap and leave gaps.
        return await self._list(path, StatusJson, sort="highestindex")

    async def _list(self, path: str, shape: type[Item], **query: str) -> list[Item]:
        # Some lists have no Link header or a wrong total, and some ignore `page`, so read until
        # nothing is new. The first request names no page, for which the timeline comes whole.
        found: dict[int, Item] = {}
        for page in count(1):
            paging = {"limit": _PAGE_SIZE} | ({"page": str(page)} if page > 1 else {})
            reply = await self._transport.get(self._url(path, **query, **paging))
            items = [] if reply.body.strip() == b"null" else reply.decode(list_of(shape))
            if all(item.id in found for item in items):
                break
            found |= {item.id: item for item in items}
        return list(found.values())


def _includes(users: list[UserJson], login: str) -> bool:
    return any(user.login.lower() == login.lower() for user in users)


async def _if_visible(request: Awaitable[T]) -> T | None:
    try:
        return await request
    except ForgeError as error:
        if error.status in (403, 404):
            return None
        raise
