"""Stores segments in the background as runs grow, so that no `recall` has to build them."""

import asyncio
import logging
from weakref import WeakKeyDictionary

from events.state.view import RunView
from events.store.connection import PREFIX
from subagent_worker.context.recall.storage import SegmentStore, full_spans

logger = logging.getLogger(__name__)

LEASE_SECONDS = 5


class Indexer:
    def __init__(self, skipped_tools: frozenset[str]) -> None:
        self._skipped = skipped_tools
        self._filled = WeakKeyDictionary[RunView, int]()
        self.tasks: dict[RunView, asyncio.Task[None]] = {}
        self._one_at_a_time = asyncio.Lock()  # Agents need the other threads.

    def notice(self, view: RunView) -> None:
        """Start on a run if its log has filled another span. This is cheap enough to call often."""
        spans = full_spans(view.run.position)
        if spans > self._filled.get(view, 0) and view not in self.tasks:
            self.tasks[view] = asyncio.create_task(self._fill(view, spans))
            self.tasks[view].add_done_callback(lambda _: self.tasks.pop(view))

    async def _fill(self, view: RunView, spans: int) -> None:
        # The lease only saves work: two workers that build a segment write equivalent files.
        redis, lease = view.log.redis, f"{PREFIX}indexing:{view.run.id}"
        try:
            async with self._one_at_a_time:
                if not await redis.set(lease, 1, nx=True, ex=LEASE_SECONDS):
                    return
                await SegmentStore(view, self._skipped).fill(spans)
                await redis.delete(lease)
        except Exception:  # It is tried again after the next span, or by a `recall`.
            logger.exception("Could not index the log", extra={"run": view.run.id})
        self._filled[view] = spans
