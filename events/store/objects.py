"""The object store that PERENNIAL_STORE_URL names. Every call blocks."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any
from urllib.parse import parse_qsl, unquote

from events.errors import InputError, ReportableError
from events.store.durable import sync_path
from events.text import one_line

if TYPE_CHECKING:
    from obstore.store import ObjectStore as Client

_IN_A_FOLDER = re.compile(r"(?P<scheme>file)://(?P<place>/+[^/].*)")
_IN_A_BUCKET = re.compile(
    r"(?P<scheme>s3|gs|az)://(?:(?<=s3://)(?P<key>[^:/@]+):(?P<secret>[^@]+)@)?"
    r"(?P<place>[\w.-]+(?:/[^?&=:@]*)?)(?:\?(?P<query>.*))?"
)
_PLAIN_OPTIONS = (
    "endpoint",
    "region",
    "account_name",
    "virtual_hosted_style_request",
    "allow_http",
)
_ENDPOINT = re.compile(r"(AWS|AZURE)_\w*ENDPOINT\w*")
_FIX = "Check PERENNIAL_STORE_URL and the store's credentials."
# An answer that trying again would not change.
_REFUSAL = re.compile(r"status code: (3|4(?!08|29))\d\d|redirect", re.IGNORECASE)


class StoreUnavailableError(ReportableError):
    """The store does not answer. It is waited for, like Redis."""


@dataclass(frozen=True)
class StoreUrl:
    """For example `s3://KEY:SECRET@bucket/prefix?endpoint=https://host&region=eu`."""

    address: str  # With no secret and no option.
    options: dict[str, str]  # As obstore names them.

    @classmethod
    def parse(cls, url: str) -> "StoreUrl":
        """Parse a URL. No error quotes it, since a mistake can put a secret in any part."""
        found = _IN_A_FOLDER.fullmatch(url.strip()) or _IN_A_BUCKET.fullmatch(url.strip())
        if not found:
            raise InputError(
                "PERENNIAL_STORE_URL is not the URL of a store. Use s3://BUCKET/PREFIX, "
                "s3://KEY:SECRET@BUCKET/PREFIX?endpoint=URL, gs://BUCKET/PREFIX, "
                "az://CONTAINER/PREFIX or file:///FOLDER."
            )
        parts = found.groupdict("")
        query = parts.get("query", "").replace("+", "%2B")  # Keys hold "+", and never a space.
        options = dict(parse_qsl(query))
        if key := parts.get("key"):
            options |= {
                "access_key_id": unquote(key),
                "secret_access_key": unquote(parts["secret"]),
            }
        if not all(re.fullmatch(r"[!-~]*", value) for value in options.values()):
            raise InputError("PERENNIAL_STORE_URL has a space or an odd character in an option.")
        if not re.match(r"https?://\S", options.get("endpoint", "https://usual")):
            raise InputError(
                "The endpoint in PERENNIAL_STORE_URL must begin with https:// or http://."
            )
        return cls(f"{parts['scheme']}://{parts['place'].rstrip('/')}", options)

    @property
    def folder(self) -> Path | None:
        scheme, _, place = self.address.partition("://")
        return Path(unquote(place)) if scheme == "file" else None

    @property
    def secrets(self) -> list[str]:
        return [value for name, value in self.options.items() if name not in _PLAIN_OPTIONS]


class ObjectStore:
    def __init__(self, url: StoreUrl) -> None:
        self.url = url
        self._outage: tuple[float, str] = (0.0, "")  # Until when reads fail at once, and why.

    def put(self, key: str, content: Path | bytes) -> None:
        with self._errors(may_be_missing=False):
            self._writer.put(key, content)
        if folder := self.url.folder:  # obstore syncs nothing.
            for path in (Path(key), *Path(key).parents):
                sync_path(folder / path)

    def get(self, key: str, into: IO[bytes]) -> bool:
        """Copy an object to a file. False if there is none."""
        try:
            with self._reading():
                for chunk in self._reader.get(key).stream():
                    into.write(chunk)
        except FileNotFoundError:
            return False
        return True

    def has(self, key: str) -> bool:
        try:
            with self._reading():
                self._reader.head(key)
        except FileNotFoundError:
            return False
        return True

    def sizes(self, folder: str) -> dict[str, int]:
        """The objects below a folder, by key."""
        with self._errors():
            return {
                each["path"]: each["size"] for page in self._writer.list(folder) for each in page
            }

    def delete(self, keys: list[str]) -> None:
        with self._errors():
            self._writer.delete(keys)

    @cached_property
    def _reader(self) -> "Client":
        """The client for reads. It gives up soon, since an event loop may be waiting."""
        return self._client(
            retry_seconds=2, read_timeout=timedelta(seconds=5), timeout=timedelta(days=1)
        )

    @cached_property
    def _writer(self) -> "Client":
        return self._client(retry_seconds=10, timeout=timedelta(minutes=5))  # For each part.

    def _client(self, retry_seconds: int, **limits: timedelta) -> "Client":
        from obstore import exceptions, store

        http: dict[str, Any] = {"connect_timeout": timedelta(seconds=3), **limits}
        if any(each.startswith("http://") for each in self._endpoints()):
            http["allow_http"] = True
        settings: dict[str, Any] = {
            "config": {k: value for k, value in self.url.options.items() if k != "allow_http"},
            "client_options": http,
            "retry_config": {"max_retries": 6, "retry_timeout": timedelta(seconds=retry_seconds)},
        }
        try:
            if folder := self.url.folder:
                return store.LocalStore(folder, mkdir=True, automatic_cleanup=True)
            client: Client = store.from_url(self.url.address, **settings)
        except (exceptions.BaseError, ValueError, OSError) as error:
            raise InputError(self._describe("cannot be used", error) + f" {_FIX}") from None
        return client

    def _endpoints(self) -> list[str]:
        """obstore takes the endpoint from the URL's options, or else from the environment."""
        variables = (value for name, value in os.environ.items() if _ENDPOINT.fullmatch(name))
        return [self.url.options.get("endpoint", ""), *variables]

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """After a read has failed slowly, others fail at once, so that few of them have to wait."""
        began, (until, why) = time.monotonic(), self._outage
        if began < until:
            raise StoreUnavailableError(why)
        try:
            with self._errors():
                yield
        except StoreUnavailableError as error:
            self._outage = (2 * time.monotonic() - began, str(error))
            raise

    @contextmanager
    def _errors(self, *, may_be_missing: bool = True) -> Iterator[None]:
        """Translate the client's errors. `FileNotFoundError` means a missing object, not bucket."""
        from obstore import exceptions

        refusals = (exceptions.PermissionDeniedError, exceptions.UnauthenticatedError, OSError)
        try:
            yield
        except (exceptions.BaseError, FileNotFoundError) as error:
            if isinstance(error, OSError) and may_be_missing and "NoSuchBucket" not in str(error):
                raise
            if self.url.folder or isinstance(error, refusals) or _REFUSAL.search(str(error)):
                raise InputError(f"{self._describe('refused', error)} {_FIX}") from None
            raise StoreUnavailableError(self._describe("does not answer", error)) from None
        except BaseException as error:
            if type(error).__name__ != "PanicException":  # Of Rust, over a malformed variable.
                raise
            raise InputError(f"The store at {self.url.address} cannot be used. {_FIX}") from None

    def _describe(self, what: str, error: Exception) -> str:
        cause = str(error).partition("\n\n")[0]
        for secret in self.url.secrets:
            cause = cause.replace(secret, "***")
        return f"The store at {self.url.address} {what}: {one_line(cause, 400).rstrip('.')}."
