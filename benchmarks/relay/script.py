"""The script for `StandIn` that hands each request to the player, and waits for the reply."""

import asyncio
import itertools

from benchmarks.relay.folder import POLL_SECONDS
from benchmarks.relay.reading import Reader, fingerprint
from ops.settings.schema import Settings
from ops.testing import Reply

# A player may think for longer than perennial lets a stream be silent.
PATIENT_SETTINGS = f'[models."{Settings().model}"]\nsilence_seconds = 86400\n'


class Relay:
    def __init__(self, folder):
        self._folder = folder
        self._reader = Reader(folder.path)
        self._numbers = itertools.count(1)
        self._open = {}

    async def __call__(self, request):
        # If perennial gives up, this call is cancelled. The resent request finds its number here.
        key = fingerprint(request)
        if key not in self._open:
            self._open[key] = next(self._numbers)
            self._folder.post(self._open[key], self._reader.request(request))
        number = self._open[key]
        while (blocks := self._folder.reply(number)) is None:
            await asyncio.sleep(POLL_SECONDS)
        self._open.pop(key, None)
        return Reply(*blocks)
