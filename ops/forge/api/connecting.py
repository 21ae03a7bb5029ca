"""Finds out which kind of forge a site is, and opens it."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import aiohttp
from yarl import URL

from events.errors import InputError
from ops.forge.api import github
from ops.forge.api.address import RepositoryAddress
from ops.forge.api.errors import ForgeUnavailableError
from ops.forge.api.forge import Forge
from ops.forge.api.gitea import Gitea
from ops.forge.api.replies import ForgeReply, error_for
from ops.forge.api.transport import ForgeTransport

TIMEOUT_SECONDS = 60.0


@asynccontextmanager
async def open_forge(address: RepositoryAddress, token: str | None) -> AsyncIterator[Forge]:
    token = (token or "").strip() or None
    if token and not re.fullmatch(r"[!-~]+", token):
        raise InputError("PERENNIAL_FORGE_TOKEN has characters that no token has. Set it again.")
    async with aiohttp.ClientSession(
        timeout=aiohttp.ClientTimeout(total=TIMEOUT_SECONDS), cookie_jar=aiohttp.DummyCookieJar()
    ) as session:
        yield await _connect(session, address, token)


async def _connect(
    session: aiohttp.ClientSession, address: RepositoryAddress, token: str | None
) -> Forge:
    def open_github(root: str, rest: str) -> Forge:
        spacing = github.WRITE_SPACING_SECONDS
        transport = ForgeTransport(session, root, token, github.HEADERS, spacing)
        return github.GitHub(address, transport, root + rest, f"{root}/graphql")

    site = address.site
    if site == "https://github.com":
        return open_github("https://api.github.com", "")
    anonymous = ForgeTransport(session, site)  # No token until the site is known to be a forge.
    version = await anonymous.read("GET", URL(f"{site}/api/v1/version"))
    if _is_gitea(version):
        return Gitea(address, ForgeTransport(session, f"{site}/api/v1", token), anonymous)
    meta = await anonymous.read("GET", URL(f"{site}/api/v3/meta"))
    if _is_github(meta):
        return open_github(f"{site}/api", "/v3")
    for reply in (version, meta):
        if isinstance(error := error_for(reply, None), ForgeUnavailableError):
            raise error
    raise InputError(
        f"{site} does not answer as GitHub, Gitea or Forgejo does. Check the repository's address."
    )


def _is_gitea(reply: ForgeReply) -> bool:
    if reply.status in (401, 403):  # It shows nothing to those who are not signed in.
        return "only signed in user" in reply.reason().lower()
    return reply.status == 200 and _fields(reply) == {"version"}


def _is_github(reply: ForgeReply) -> bool:
    # In private mode the reply is a 401, which has the header too.
    has_header = "x-github-enterprise-version" in reply.headers
    return has_header or "verifiable_password_authentication" in _fields(reply)


def _fields(reply: ForgeReply) -> set[str]:
    try:
        return set(reply.decode(dict[str, object]))
    except ForgeUnavailableError:
        return set()
