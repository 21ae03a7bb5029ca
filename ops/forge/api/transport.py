"""Sends requests to one forge's API, and keeps the token from going anywhere else."""

import asyncio
import time
from urllib.request import getproxies, proxy_bypass

import aiohttp
from cachetools import LRUCache
from msgspec.structs import replace
from yarl import URL

from ops.forge.api.address import is_loopback_host
from ops.forge.api.errors import ForgeError, ForgeUnavailableError
from ops.forge.api.replies import ForgeReply, error_for, fit_to_show

RETRY_DELAYS = (0.2, 1.0)  # Seconds before each further try of a read.
CACHE_BYTES = 16 << 20
_HEADER_BYTES = 4096  # Roughly what a cached reply holds besides its body.
_MOST_REDIRECTS = 3


class ForgeTransport:
    """Only URLs under `root` are requested. Writes are at least `write_spacing` seconds apart."""

    def __init__(
        self,
        session: aiohttp.ClientSession,
        root: str,
        token: str | None = None,
        headers: dict[str, str] | None = None,
        write_spacing: float = 0.0,
    ) -> None:
        self._session, self._root, self._token = session, URL(root), token
        self._headers = {"Accept": "application/json", "User-Agent": "perennial"} | (headers or {})
        if token:
            self._headers["Authorization"] = f"Bearer {token}"
        self._cache: LRUCache[URL, ForgeReply] = LRUCache(CACHE_BYTES, _size)
        self._writing = asyncio.Lock()
        self._write_spacing, self._next_write = write_spacing, 0.0

    async def get(self, url: URL, *, use_cache: bool = True) -> ForgeReply:
        for _ in range(_MOST_REDIRECTS + 1):
            cached = self._cache.get(url) if use_cache else None
            reply = await self.read("GET", url, etag=cached.headers["etag"] if cached else None)
            if cached and reply.status == 304:
                return replace(cached, is_cached=True)
            if not (300 <= reply.status < 400 and (target := _redirect(reply))):
                break
            url = target
        self.require_success(reply)
        if "etag" in reply.headers and _size(reply) <= self._cache.maxsize:
            self._cache[url] = reply
        return reply

    async def read(
        self, method: str, url: URL, body: object = None, etag: str | None = None
    ) -> ForgeReply:
        """Send a request that changes nothing, so that it may be tried again. Any status is OK."""
        for delay in RETRY_DELAYS:
            try:
                reply = await self._send(method, url, body, etag)
                if reply.status < 500 or "retry-after" in reply.headers:
                    return reply
            except ForgeUnavailableError as error:
                if isinstance(error.__context__, TimeoutError):  # It has taken long enough.
                    raise
            await asyncio.sleep(delay)
        return await self._send(method, url, body, etag)

    async def write(self, method: str, url: URL, body: object) -> ForgeReply:
        """Send once only: a write whose reply is lost may have been carried out."""
        async with self._writing:
            await asyncio.sleep(max(0.0, self._next_write - time.monotonic()))
            try:
                return self.require_success(await self._send(method, url, body))
            finally:
                self._next_write = time.monotonic() + self._write_spacing

    def require_success(self, reply: ForgeReply) -> ForgeReply:
        if reply.status >= 300:
            raise error_for(reply, self._token)
        return reply

    def printable(self, text: str) -> str:
        return fit_to_show(text, self._token)

    async def _send(
        self, method: str, url: URL, body: object, etag: str | None = None
    ) -> ForgeReply:
        if not self._is_under_root(url):
            raise ForgeError(
                f"{self._root.host} points to an address outside its API, which is not followed. "
                "If the repository has moved, use its new address."
            )
        headers = self._headers | ({"If-None-Match": etag} if etag else {})
        try:
            async with self._session.request(
                method, url, json=body, headers=headers, allow_redirects=False, proxy=_proxy(url)
            ) as response:
                link = response.links.get("next")
                next_page = URL(link["url"]) if link else None
                content = await response.read()
                return ForgeReply(url, response.status, response.headers, content, next_page)
        except (aiohttp.ClientError, OSError, ValueError) as error:
            # Not the error's whole text, which may hold the request's headers or a proxy's URL.
            cause = getattr(error, "strerror", None) or type(error).__name__
            raise ForgeUnavailableError(
                f"{url.host} did not answer ({self.printable(str(cause))}). "
                "Check the connection, or try again later."
            ) from None

    def _is_under_root(self, url: URL) -> bool:
        root = self._root
        is_same_origin = (url.scheme, url.host, url.port) == (root.scheme, root.host, root.port)
        return is_same_origin and not url.user and url.path.startswith(root.path.rstrip("/") + "/")


def _size(reply: ForgeReply) -> int:
    return len(reply.body) + _HEADER_BYTES


def _redirect(reply: ForgeReply) -> URL | None:
    try:
        return reply.url.join(URL(reply.headers["location"]))
    except (KeyError, ValueError):
        return None


def _proxy(url: URL) -> str | None:
    """Read the proxy variables here, as aiohttp's `trust_env` would also read ~/.netrc."""
    host = url.host or ""
    if is_loopback_host(host) or proxy_bypass(f"{host}:{url.port}"):
        return None
    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy
