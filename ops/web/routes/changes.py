"""Routes for reviewing a run's work."""

import asyncio
from dataclasses import dataclass, field

from aiohttp import web
from cachetools import LRUCache

from ops.runs import work
from ops.web import review
from ops.web.review import ChangedFile, Comparison
from ops.web.routes.shared import as_json, number, run_of
from ops.web.run_history import RunHistory


@dataclass(frozen=True)
class ChangeRoutes:
    # A page asks for each file of a list in turn, and commits never change.
    _lists: LRUCache[Comparison, list[ChangedFile]] = field(default_factory=lambda: LRUCache(16))

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/runs/{run}/diff", self.diff),
            web.get("/api/runs/{run}/pieces", self.pieces),
            web.get("/api/runs/{run}/{extent:pieces|work}/{commit}", self.files),
            web.get("/api/runs/{run}/{extent:pieces|work}/{commit}/{file}", self.hunks),
        ]

    async def diff(self, request: web.Request) -> web.Response:
        diff = await work.diff(await run_of(request))
        text = diff[: work.DIFF_BYTES].decode(errors="replace")
        return as_json({"text": text, "cut": len(diff) > work.DIFF_BYTES})

    async def pieces(self, request: web.Request) -> web.Response:
        return as_json(await asyncio.to_thread(review.pieces, await run_of(request)))

    async def files(self, request: web.Request) -> web.Response:
        _, compared, files = await self._compare(request)
        return as_json({"base": compared.old, "files": [each.shown for each in files]})

    async def hunks(self, request: web.Request) -> web.Response:
        history, compared, files = await self._compare(request)
        place, offset = number(request.match_info["file"]), number(request.query.get("offset"))
        if place is None or place >= len(files):
            raise web.HTTPNotFound(text="There is no such file in this list.")
        file = files[place].diff
        return as_json(await asyncio.to_thread(review.hunks, history, compared, file, offset or 0))

    async def _compare(
        self, request: web.Request
    ) -> tuple[RunHistory, Comparison, list[ChangedFile]]:
        history, named = await run_of(request), request.match_info
        is_piece = named["extent"] == "pieces"
        compared = Comparison.of(history.run.branch, named["commit"], is_piece=is_piece)
        if (files := self._lists.get(compared)) is None:
            files = self._lists[compared] = await asyncio.to_thread(review.files, history, compared)
        return history, compared, files
