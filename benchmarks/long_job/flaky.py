"""A test that fails at random. It asks a server what to do, since a check keeps no files."""

import asyncio
from contextlib import asynccontextmanager
from dataclasses import dataclass

from benchmarks.long_job.seeds import beside_tests

NAME = "test_by_chance"
_TEST = """import socket
import unittest


class TestChance(unittest.TestCase):
    def {name}(self):
        with socket.create_connection(("127.0.0.1", {port})) as server:
            self.assertEqual(server.recv(1), b"1")
"""


@dataclass(frozen=True)
class Flaky:
    patch: bytes
    comes: int  # The piece that adds the test.
    goes: int  # The piece that removes it, so that the job can end with upstream's tree.


@asynccontextmanager
async def flaky_test(upstream, plan, chance, rate):
    """It is in the suite from a tenth of the way to the last piece. None if it never fails."""
    if not rate:
        yield None
        return

    def answer(_, client):
        client.write(b"0" if chance.random() < rate else b"1")
        client.close()

    async with await asyncio.start_server(answer, "127.0.0.1") as server:
        piece = plan.pieces[len(plan.pieces) // 10]
        text = _TEST.format(name=NAME, port=server.sockets[0].getsockname()[1])
        edit = {beside_tests(upstream, piece.commit, f"{NAME}.py"): text}
        patch = upstream.diff(piece.commit, upstream.with_files(piece.commit, edit))
        yield Flaky(patch, piece.number, plan.pieces[-1].number)
