"""A lead that dispatches 10,000 times, then recalls: `python -m benchmarks.long_run [TURNS]`."""

import asyncio
import itertools
import os
import random
import re
import statistics
import sys
from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness import Stack, context_of
from judge.tools import TOOLS
from ops.runs.planning import BUILT_IN_ROLES
from ops.testing import Reply, call
from ops.testing.prompt import render
from tests.support.scripts import dispatch, report, write

BRIEF_CHARACTERS, SUMMARY_CHARACTERS = 6_560, 1_900  # Together, 2.2K tokens a turn.
KILLS_AT = (0.15, 0.20, 0.25)  # Early, so that the last worker has time to slow down.

SERVICES = "billing search login export upload email invoice calendar payroll shipping"
SETTINGS = (
    "retry limit,cache size,request timeout,batch length,pool capacity,"
    "queue depth,listening port,log retention,page count,token lifetime"
)
TOPICS = list(itertools.product(SERVICES.split(), SETTINGS.split(",")))
FACTS = (
    "The {setting} of the {service} service is now {value}.",
    "For {service} we settled on a {setting} of {value}.",
    "{service} only works with its {setting} at {value}.",
)
QUESTIONS = (
    "What is the {setting} of the {service} service?",
    "which {setting} did we choose for {service}",
    "{service} {setting}",
    "how are {setting}s configured in {service}?",
)
_VERBS = "Renamed Tested Moved Reviewed Split Simplified Documented Measured Fixed Configured"
_THINGS = "parser handler schema fixture module request cache queue page log token pool batch"
_REASONS = (
    "because the old one was hard to follow",
    "and all of its tests still pass",
    "so that we can choose another later",
    "which is what the brief asked for",
    "without any change in how it works",
)


def prose(chance, characters):
    """Routine sentences. One names a service and another a setting, as a fact does."""
    service, setting = chance.choice(TOPICS)
    sentences = [f"This touches the {service} service.", f"The {setting} was left alone."]
    while sum(map(len, sentences)) + len(sentences) < characters - 40:
        verb, thing = chance.choice(_VERBS.split()), chance.choice(_THINGS.split())
        sentences.append(f"{verb} the {thing} {chance.choice(_REASONS)}.")
    chance.shuffle(sentences)
    return " ".join(sentences)


@dataclass
class Turn:
    piece: int
    at: float
    context: int
    cached: int
    opens: bool  # It is the first of its generation.


class Model:
    """Reads its place from the conversation, so a request that is sent again does no harm."""

    def __init__(self, pieces):
        self.pieces, self.turns, self.ranks = pieces, [], {}
        places = random.Random(0).sample(range(1, pieces + 1), len(TOPICS))
        self.planted = dict(zip(places, TOPICS, strict=True))
        self._asked = dict(enumerate(places, pieces + 1))

    def __call__(self, request):
        return self._lead(request) if request.role == "lead" else self._subagent(request)

    def _lead(self, request):
        done = max(map(int, re.findall(r"Piece (\d+) is done", request.latest)), default=0)
        cached = request.usage["cache_read_input_tokens"]
        turn = Turn(done, request.received_at, context_of(request), cached, request.turn == 0)
        self.turns.append(turn)
        if done in self._asked and request.results:
            found = re.findall(r"^#\d+ (\w+, \S+):", request.results[0].text, re.MULTILINE)
            wanted = f"report, sub-{self._asked[done]}"
            self.ranks[done] = found.index(wanted) + 1 if wanted in found else None
        if "<handoff-due>" in request.latest:
            note = prose(random.Random(-done), 4_000)
            return Reply(call("handoff", summary=f"Piece {done} is done. {note}"))
        if done == self.pieces + len(TOPICS):
            return Reply(report())
        piece = done + 1
        work = dispatch(f"Piece {piece} {prose(random.Random(f'brief {piece}'), BRIEF_CHARACTERS)}")
        if piece not in self._asked:
            return Reply(work)
        service, setting = self.planted[self._asked[piece]]
        question = QUESTIONS[piece % len(QUESTIONS)].format(service=service, setting=setting)
        return Reply(call("recall", query=question), work)

    def _subagent(self, request):
        piece = int(request.opening.split()[1])
        chance = random.Random(piece)
        summary, details = prose(chance, SUMMARY_CHARACTERS), prose(chance, 400)
        if piece in self.planted:  # In the details, which the lead is never shown.
            service, setting = self.planted[piece]
            fact = chance.choice(FACTS).format(service=service, setting=setting, value=piece)
            details = f"{details} {fact}"
        result = [write("result")] if piece == 1 else []
        return Reply(*result, report(f"Piece {piece} is done. {summary}", details=details))


def cpu_seconds(stack):
    """Of the stack's processes and Redis. Unlike the clock, it ignores the machine's other work."""
    pids = [stack.redis.process.pid, *(process.pid for process in stack.processes)]
    stats = [Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids]
    return sum(int(stat[11]) + int(stat[12]) for stat in stats) / os.sysconf("SC_CLK_TCK")


async def measure(pieces):
    model, tenth, cpu = Model(pieces), pieces // 10, {}

    async def reach(piece):
        while not model.turns or model.turns[-1].piece < piece:
            await asyncio.sleep(0.02)

    async def sample(name, start):
        await reach(start)
        before = cpu_seconds(stack)
        await reach(start + tenth)
        cpu[name] = (cpu_seconds(stack) - before) / tenth

    async def accompany():
        await sample("first", 1)
        for share in KILLS_AT:
            await reach(pieces * share)
            stack.replace(*stack.all("worker"))
        await sample("last", pieces - tenth)

    async with Stack(model, "lease_seconds = 3\nreview = false") as stack:
        view = await stack.start("Do every piece", "test -f result")
        await asyncio.gather(stack.finish(view), accompany())

    print(f"{pieces:,} dispatches, {view.run.position:,} events, {len(KILLS_AT)} workers killed")
    for name, start in (("first", 0), ("last", pieces - tenth)):
        turns = [turn for turn in model.turns if start <= turn.piece < start + tenth]
        seconds = statistics.median(b.at - a.at for a, b in itertools.pairwise(turns))
        print(
            f"{name} {tenth:,}: peak context {max(turn.context for turn in turns):,}; "
            f"a turn takes {seconds * 1000:.1f} ms (median), {cpu[name] * 1000:.1f} ms of CPU"
        )
    steps = [(a, b) for a, b in itertools.pairwise(model.turns) if not b.opens]
    growth = statistics.median(b.context - a.context for a, b in steps)
    print(f"growth a turn: {growth:,.0f}; peak: {max(turn.context for turn in model.turns):,}")
    print(f"generations: {view.run.agents['lead'].generations}")
    misses = sum(b.cached < a.context for a, b in steps)
    print(f"simulated cache misses after a generation's first request: {misses} of {len(steps):,}")
    for top in (1, 3):
        found = sum(rank is not None and rank <= top for rank in model.ranks.values())
        print(f"facts in recall's top {top}: {found} of {len(TOPICS)}")
    asking = [turn for turn in model.turns if turn.piece >= pieces]
    first, *later = (b.at - a.at for a, b in itertools.pairwise(asking))
    print(f"a turn with recall: {statistics.median(later):.2f} s; the first, {first:.1f} s")


def print_prefixes():
    for name, role in BUILT_IN_ROLES.items():
        tools = [TOOLS.definitions[tool] for tool in role.tools]
        prompt = render({"model": "", "system": role.prompt, "tools": tools}, [])
        print(f"fixed prefix of {name}: {prompt.tokens:,} tokens")


if __name__ == "__main__":
    print_prefixes()
    asyncio.run(measure(int(sys.argv[1]) if sys.argv[1:] else 10_000))
