"""Reads where a repository is from a git remote or from the URL of an issue."""

import re
from ipaddress import ip_address
from urllib.parse import SplitResult, urlsplit

from msgspec import Struct

from events.errors import InputError

_DEFAULT_PORTS = {"http": 80, "https": 443}
_SCP_LIKE = re.compile(r"(?:[^/]*@)?(\[[^/\]]+\]|[^/:@]{2,}):(?!//)([^@]*)")
_HOST = re.compile(r"[\w.-]+|[0-9a-f:]+")
_SEGMENT = re.compile(r"(?!\.\.?$)[\w.~-]+", re.ASCII)
_ALIASES = {"ssh.github.com": "github.com", "www.github.com": "github.com"}

# Neither quotes the URL: where one is malformed, any part of it may be a password.
_NO_REMOTE = (
    "The git remote is not a repository on a forge. "
    "Use one like https://github.com/owner/name or git@github.com:owner/name.git."
)
_NO_ISSUE = "That is not the URL of an issue. Give one like https://github.com/owner/name/issues/1."


class RepositoryAddress(Struct, frozen=True):
    site: str  # Such as https://example.org/git. Never with credentials.
    owner: str
    name: str

    @property
    def url(self) -> str:
        return f"{self.site}/{self.owner}/{self.name}"


def of_remote(url: str) -> RepositoryAddress:
    url = url.strip()
    if "://" not in url and (scp := _SCP_LIKE.fullmatch(url)):
        url = f"ssh://{scp[1]}/{scp[2].lstrip('/')}"
    parts = _split(url, ("https", "http", "ssh", "git+ssh"), _NO_REMOTE)
    return _address(parts, parts.path.rstrip("/").removesuffix(".git"), _NO_REMOTE)


def of_issue(url: str) -> tuple[RepositoryAddress, int]:
    parts = _split(url.strip(), ("https", "http"), _NO_ISSUE)
    if not (found := re.fullmatch(r"(.*)/issues/([1-9][0-9]{0,17})/*", parts.path)):
        raise InputError(_NO_ISSUE)
    return _address(parts, found[1], _NO_ISSUE), int(found[2])


def is_loopback_host(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _split(url: str, schemes: tuple[str, ...], complaint: str) -> SplitResult:
    try:
        parts = urlsplit(url)
        if parts.scheme in schemes and _HOST.fullmatch(parts.hostname or "") and parts.port != 0:
            return parts
    except ValueError:
        pass  # Its text may quote a password.
    raise InputError(complaint)


def _address(parts: SplitResult, path: str, complaint: str) -> RepositoryAddress:
    segments = path.split("/")[1:]
    if len(segments) < 2 or not all(map(_SEGMENT.fullmatch, segments)):
        raise InputError(complaint)
    *prefix, owner, name = segments
    host = parts.hostname or ""
    host = _ALIASES.get(host, host)
    if host == "github.com" and prefix:
        raise InputError(complaint)
    if parts.scheme == "http" and not is_loopback_host(host):
        raise InputError(f"http:// would send the token to {host} unencrypted. Use https://.")
    # The port of an SSH server says nothing about the web server's.
    scheme, port = (parts.scheme, parts.port) if parts.scheme in _DEFAULT_PORTS else ("https", None)
    origin = f"{scheme}://[{host}]" if ":" in host else f"{scheme}://{host}"
    if port not in (None, _DEFAULT_PORTS[scheme]):
        origin += f":{port}"
    return RepositoryAddress("/".join([origin, *prefix]), owner, name)
