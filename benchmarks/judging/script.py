"""The model for one case: a subagent that applies the patch, and a judge who is recorded."""

from benchmarks.relay.reading import Reader
from benchmarks.replay.script import PatchScript


class JudgedScript:
    def __init__(self, patch, relay, image_folder):
        """With no relay, the judge is the scripted one that approves everything."""
        self.scripted = PatchScript(patch)
        self.exchanges = []  # Each request to the judge with its reply, as text.
        self._relay = relay
        self._reader = Reader(image_folder)

    async def __call__(self, request):
        if request.role != "judge":
            return self.scripted(request)
        reply = await self._relay(request) if self._relay else self.scripted(request)
        asked, said = self._reader.request(request), self._reader.turn("assistant", reply.blocks)
        self.exchanges.append(f"{asked}\n\n{said}\n")
        return reply
