"""Access control and security headers for the web server."""

import hmac
import secrets
from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler

from events.store.durable import create_once
from events.store.home import Home

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def token_of(home: Home) -> str:
    path = home.root / "web-token"
    if not path.exists():
        home.identify()
        create_once(path, secrets.token_urlsafe(24).encode())
    return path.read_text().strip()


async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


@dataclass(frozen=True)
class Guard:
    """Checks host, origin and token. The token is no cookie, as every port would get that."""

    token: str
    names: frozenset[str]
    loopback: bool

    @web.middleware
    async def check(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        host = request.headers.get("Host", "")
        # A Prometheus elsewhere may know this machine by any name.
        is_public = request.path == "/metrics" and not self.loopback
        if not (is_public or self._is_ours(host)):
            raise web.HTTPForbidden(text="Unknown host. Name it with perennial serve --allow-host.")
        if request.headers.get("Origin") not in (None, f"http://{host}", f"https://{host}"):
            raise web.HTTPForbidden(text="Another site may not use this server.")
        if request.path.startswith("/api/") and not self.is_owner(request):
            run = request.match_info.get("run")
            if not (run and _carries(request, self.reading_token(run))):
                raise web.HTTPUnauthorized(text="Open the address that `perennial serve` printed.")
            if request.method not in ("GET", "HEAD"):
                raise web.HTTPForbidden(text="This link only lets you read the run.")
        return await handler(request)

    def is_owner(self, request: web.Request) -> bool:
        return _carries(request, self.token)

    def reading_token(self, run: str) -> str:
        """It opens one run, for reading alone. It lasts as long as the owner's token."""
        return hmac.new(self.token.encode(), ascii(run).encode(), "sha256").hexdigest()[:32]

    def _is_ours(self, host: str) -> bool:
        """Guards against DNS rebinding: only known names and plain addresses are served."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name in self.names or ip_address(name).is_loopback or not self.loopback
        except ValueError:
            return False


def _carries(request: web.Request, token: str) -> bool:
    bearer = request.headers.get("Authorization", "").removeprefix("Bearer ")
    given = bearer or request.query.get("token", "")  # An EventSource can set no header.
    return bool(given) and given.isascii() and secrets.compare_digest(given, token)
