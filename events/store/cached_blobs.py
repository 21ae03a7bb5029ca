"""A run's blobs in an object store, with the local folder as a cache."""

import asyncio
import io
import logging
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from cachetools import LRUCache
from redis.exceptions import RedisError

from events import references
from events.errors import ReportableError
from events.store.blobs import BLOB_NAME, Blobs, DamagedBlobError, MissingBlobError
from events.store.durable import replacing
from events.store.objects import ObjectStore
from events.store.spool import Spool
from events.text import BlobName, name_of
from events.vocabulary import Event

logger = logging.getLogger(__name__)

SPOOLED_BYTES = 2**20  # An append waits for the upload of a larger blob.
MOST_SPOOLED = 256  # For one run and process. Beyond that, its agents wait for the store.
RETRY_SECONDS = 1.0

_transfers = ThreadPoolExecutor(32, "transfer")


class CachedBlobs(Blobs):
    def __init__(self, folder: Path, run: str, store: ObjectStore, spool: Spool) -> None:
        super().__init__(folder)
        self._run, self._store, self._spool = run, store, spool
        self._shared = LRUCache[BlobName, bool](1024)  # In the store, or in the spool.
        self._uploads: set[asyncio.Task[None]] = set()
        self._failure: ReportableError | None = None

    def put(self, data: bytes) -> BlobName:
        self.folder.mkdir(parents=True, exist_ok=True)
        with replacing(self.folder / (name := name_of(data))) as file:
            file.write(data)
        return name

    def get(self, name: BlobName) -> bytes:
        try:
            return super().get(name)
        except (MissingBlobError, DamagedBlobError):
            if not BLOB_NAME.fullmatch(name):
                raise
        # In this order, since a blob leaves the spool only after its upload.
        data = self._spool.get(self._run, name)
        if data is None:
            data = self._download(name)
        with suppress(OSError):  # A full disk must not keep anyone from looking at a run.
            self.put(data)
        return data

    def prefetch(self, names: Iterable[BlobName]) -> None:
        def fetch(name: BlobName) -> None:
            with suppress(MissingBlobError, DamagedBlobError):  # Its reader will say so.
                self.get(name)

        _for_each(fetch, (name for name in names if not (self.folder / name).exists()))

    @asynccontextmanager
    async def sharing(
        self, events: Sequence[Event], *, may_spool: bool
    ) -> AsyncIterator[dict[BlobName, bytes]]:
        spooled, large = dict[BlobName, bytes](), list[BlobName]()
        for name in references.blobs(events).difference(self._shared):
            with suppress(FileNotFoundError):  # It was not made here, so the store has it.
                if may_spool and (self.folder / name).stat().st_size <= SPOOLED_BYTES:
                    spooled[name] = self.get(name)
                elif (self.folder / name).exists():
                    large.append(name)
        if large:
            await asyncio.to_thread(self.upload, large)
        yield spooled
        self._shared.update(dict.fromkeys([*spooled, *large], True))
        for name in spooled:
            self._uploads.add(task := asyncio.create_task(self._unspool_with_retries(name)))
            task.add_done_callback(self._uploads.discard)

    def upload(self, names: Iterable[BlobName]) -> None:
        _for_each(self._upload, names)

    def require_store(self) -> None:
        if self._failure and len(self._uploads) > MOST_SPOOLED:
            raise self._failure.with_traceback(None)

    async def flush(self) -> None:
        await asyncio.gather(*map(self._unspool, await self._spool.names(self._run)))

    async def _unspool_with_retries(self, name: BlobName) -> None:
        with suppress(RedisError):  # It stays in the spool, for `flush`.
            while True:
                try:
                    await self._unspool(name)
                except ReportableError as error:
                    if self._failure is None:
                        logger.warning("%s", error, extra={"run": self._run})
                    self._failure = error
                    await asyncio.sleep(RETRY_SECONDS)
                    if await self._spool.has(self._run, name):  # The run may have been purged.
                        continue
                else:
                    self._failure = None
                return

    async def _unspool(self, name: BlobName) -> None:
        await asyncio.get_running_loop().run_in_executor(_transfers, self._upload, name)
        await self._spool.remove(self._run, name)

    def _upload(self, name: BlobName) -> None:
        self._store.put(self._key(name), self.get(name))

    def _download(self, name: BlobName) -> bytes:
        buffer, place = io.BytesIO(), f"{self._store.url.address}/{self._key(name)}"
        if not self._store.get(self._key(name), buffer):
            raise MissingBlobError(place)
        if name_of(data := buffer.getvalue()) != name:
            raise DamagedBlobError(place)
        return data

    def _key(self, name: BlobName) -> str:
        return f"runs/{self._run}/{self.folder.name}/{name}"


def _for_each(transfer: Callable[[BlobName], None], names: Iterable[BlobName]) -> None:
    list(_transfers.map(transfer, names))
