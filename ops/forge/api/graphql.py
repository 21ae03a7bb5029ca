"""What GitHub offers only through GraphQL: when an issue was edited, and the draft state."""

from datetime import datetime
from typing import Any

import msgspec
from msgspec import Struct
from yarl import URL

from ops.forge.api.address import RepositoryAddress
from ops.forge.api.errors import ForgeError, ForgeUnavailableError, NotFoundError
from ops.forge.api.replies import ForgeReply, rate_limit_error
from ops.forge.api.transport import ForgeTransport

_EDITS = """
query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) {
    issue(number: $number) {
      lastEditedAt
      timelineItems(itemTypes: [RENAMED_TITLE_EVENT], last: 1) {
        nodes { ... on RenamedTitleEvent { createdAt } }
      }
    }
  }
}
"""
_MUTATION = "mutation($id: ID!) { %s(input: {pullRequestId: $id}) { pullRequest { isDraft } } }"


class _GraphqlErrorJson(Struct):
    message: str
    type: str = ""


class _GraphqlReplyJson(Struct):
    data: dict[str, Any] | None = None
    errors: list[_GraphqlErrorJson] = []


class GitHubGraphql:
    def __init__(self, transport: ForgeTransport, url: str) -> None:
        self._transport, self._url = transport, URL(url)

    async def last_edits(self, address: RepositoryAddress, number: int) -> list[datetime]:
        """When the issue's body and its title were last edited, if they ever were."""
        variables = {"owner": address.owner, "name": address.name, "number": number}
        request = {"query": _EDITS, "variables": variables}
        data = self._data(await self._transport.read("POST", self._url, request))
        try:
            issue = data["repository"]["issue"]
            renames = [node["createdAt"] for node in issue["timelineItems"]["nodes"]]
            times = [time for time in [issue["lastEditedAt"], *renames] if time is not None]
            return msgspec.convert(times, list[datetime])
        except (KeyError, TypeError, msgspec.ValidationError):
            raise self._incomplete() from None

    async def set_draft(self, node_id: str, draft: bool) -> None:
        name = "convertPullRequestToDraft" if draft else "markPullRequestReadyForReview"
        request = {"query": _MUTATION % name, "variables": {"id": node_id}}
        self._data(await self._transport.write("POST", self._url, request))

    def _data(self, reply: ForgeReply) -> dict[str, Any]:
        """GraphQL reports most failures with the status 200."""
        answer = self._transport.require_success(reply).decode(_GraphqlReplyJson)
        if answer.errors:
            error = answer.errors[0]
            if error.type.startswith("RATE_LIMIT"):
                raise rate_limit_error(reply)
            if error.message.startswith("Something went wrong"):  # Its form of a 500.
                raise self._incomplete()
            kind = NotFoundError if error.type == "NOT_FOUND" else ForgeError
            raise kind(f"{self._url.host} refused: {self._transport.printable(error.message)}")
        if not answer.data:
            raise self._incomplete()
        return answer.data

    def _incomplete(self) -> ForgeUnavailableError:
        return ForgeUnavailableError(f"{self._url.host} left a query unanswered. Try again later.")
