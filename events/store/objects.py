"""The object store that PERENNIAL_STORE_URL names. Every call blocks."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any
from urllib.parse import parse_qsl, unquote, urlsplit

from events.errors import InputError, ReportableError
from events.store.durable import sync_path
from events.text import one_line

if TYPE_CHECKING:
    from obstore.store import ObjectStore as Client

_SCHEMES = ("s3", "gs", "az", "file")
_PLAIN_OPTIONS = ("endpoint", "region", "account_name", "virtual_hosted_style_request")
_FIX = "Check PERENNIAL_STORE_URL and the store's credentials."
# An answer that trying again would not change.
_REFUSAL = re.compile(r"status code: 4(?!08|29)\d\d")


class StoreUnavailableError(ReportableError):
    """The store does not answer. It is waited for, like Redis."""


@dataclass(frozen=True)
class StoreUrl:
    """For example `s3://KEY:SECRET@bucket/prefix?endpoint=https://host&region=eu`."""

    address: str  # With no secret and no option.
    options: dict[str, str]  # As obstore names them.

    @classmethod
    def parse(cls, url: str) -> "StoreUrl":
        scheme, _, rest = url.partition("://")
        place, _, query = rest.partition("?")
        login, _, place = place.rpartition("@") if scheme == "s3" else ("", "", place)
        if (
            scheme not in _SCHEMES
            or not place.strip("/")
            or place.startswith("/") != (scheme == "file")
        ):
            raise InputError(
                "PERENNIAL_STORE_URL is not the URL of a store. Use s3://BUCKET/PREFIX, "
                "gs://BUCKET/PREFIX, az://CONTAINER/PREFIX or file:///FOLDER."
            )
        options = dict(parse_qsl(query.replace("+", "%2B")))  # Keys hold "+", and never a space.
        if login:
            key, _, secret = map(unquote, login.partition(":"))
            options |= {"access_key_id": key, "secret_access_key": secret}
        return cls(f"{scheme}://{place.rstrip('/')}", options)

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
        with self._errors():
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
        """It gives up soon, since an event loop may be waiting."""
        return self._client(read_timeout=timedelta(seconds=5), timeout=timedelta(days=1))

    @cached_property
    def _writer(self) -> "Client":
        return self._client(timeout=timedelta(minutes=5))  # For each part of an upload.

    def _client(self, **limits: timedelta) -> "Client":
        from obstore import exceptions, store

        if folder := self.url.folder:
            return store.LocalStore(folder, mkdir=True, automatic_cleanup=True)
        http: dict[str, Any] = {"connect_timeout": timedelta(seconds=3), **limits}
        if urlsplit(self.url.options.get("endpoint", "")).scheme == "http":
            http["allow_http"] = True
        settings: dict[str, Any] = {
            "config": self.url.options,
            "client_options": http,
            "retry_config": {"max_retries": 3, "retry_timeout": timedelta(seconds=2)},
        }
        try:
            client: Client = store.from_url(self.url.address, **settings)
        except (exceptions.BaseError, ValueError) as error:
            raise InputError(self._describe("cannot be used", error) + f" {_FIX}") from None
        return client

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
    def _errors(self) -> Iterator[None]:
        from obstore import exceptions

        refusals = (exceptions.PermissionDeniedError, exceptions.UnauthenticatedError)
        try:
            yield
        except (exceptions.BaseError, FileNotFoundError) as error:
            is_missing = isinstance(error, FileNotFoundError)
            if is_missing and "NoSuchBucket" not in str(error):
                raise
            if (
                is_missing
                or self.url.folder
                or isinstance(error, refusals)
                or _REFUSAL.search(str(error))
            ):
                raise InputError(self._describe("refused", error) + f" {_FIX}") from None
            raise StoreUnavailableError(self._describe("does not answer", error)) from None

    def _describe(self, what: str, error: Exception) -> str:
        cause = str(error).partition("\n\nDebug source")[0]
        for secret in self.url.secrets:
            cause = cause.replace(secret, "***")
        return f"The store at {self.url.address} {what}: {one_line(cause, 400).rstrip('.')}."
