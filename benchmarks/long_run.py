"""A lead that dispatches 10,000 times, then recalls: `python -m benchmarks.long_run [TURNS]`."""

import asyncio
import itertools
import os
import random
import re
import statistics
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import Stack, context_of
from events.vocabulary import ToolFinished, ToolStarted
from judge.tools import TOOLS
from ops.runs import steering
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
# Written by a model that had not seen the ranking, which must never be tuned on them.
HELD_OUT = tomllib.loads(Path(__file__).with_name("facts.toml").read_text("utf-8"))["fact"]
RIVALS = [rival for fact in HELD_OUT for rival in fact["rivals"]]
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


class Planted(NamedTuple):
    piece: int  # Whose report holds it.
    text: str
    query: str
    language: str | None = None  # Of a held-out fact.


def plant(pieces):
    """Both sets of facts, in the order of asking, and the rivals. No report gets more than one."""
    places, planted = random.Random(0).sample(range(1, pieces + 1), len(TOPICS)), []
    for n, (piece, (service, setting)) in enumerate(zip(places, TOPICS, strict=True), 1):
        chance, names = random.Random(piece), {"service": service, "setting": setting}
        report_of(chance)  # The form of the fact is drawn after the report.
        text = chance.choice(FACTS).format(**names, value=piece)
        planted.append(
            Planted(piece, text, QUESTIONS[(pieces + n) % len(QUESTIONS)].format(**names))
        )
    free = sorted(set(range(1, pieces + 1)) - set(places))
    others = iter(random.Random(1).sample(free, len(HELD_OUT) + len(RIVALS)))
    planted += [Planted(next(others), f["text"], f["query"], f["language"]) for f in HELD_OUT]
    return planted, dict(zip(others, RIVALS, strict=True))


def report_of(chance):
    return prose(chance, SUMMARY_CHARACTERS), prose(chance, 400)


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
        facts, rivals = plant(pieces)
        self.planted = {fact.piece: fact for fact in facts}
        self._additions = rivals | {fact.piece: fact.text for fact in facts}
        self._asked = dict(enumerate(self.planted.values(), pieces + 1))
        self.may_recall = False  # Until then, the lead stops at a question before the first.

    def __call__(self, request):
        return self._lead(request) if request.role == "lead" else self._subagent(request)

    def _lead(self, request):
        done = max(map(int, re.findall(r"Piece (\d+) is done", request.latest)), default=0)
        cached = request.usage["cache_read_input_tokens"]
        turn = Turn(done, request.received_at, context_of(request), cached, request.turn == 0)
        self.turns.append(turn)
        if done in self._asked and request.results:
            found = re.findall(r"^#\d+ (\w+, \S+):", request.results[0].text, re.MULTILINE)
            wanted = f"report, sub-{self._asked[done].piece}"
            self.ranks[self._asked[done]] = found.index(wanted) + 1 if wanted in found else None
        if "<handoff-due>" in request.latest:
            note = prose(random.Random(-done), 4_000)
            return Reply(call("handoff", summary=f"Piece {done} is done. {note}"))
        if done == self.pieces + len(self.planted):
            return Reply(report())
        piece = done + 1
        work = dispatch(f"Piece {piece} {prose(random.Random(f'brief {piece}'), BRIEF_CHARACTERS)}")
        if piece not in self._asked:
            return Reply(work)
        if not self.may_recall:
            return Reply(call("ask", question=f"Piece {done} is done. Shall I recall?"))
        return Reply(call("recall", query=self._asked[piece].query), work)

    def _subagent(self, request):
        piece = int(request.opening.split()[1])
        summary, details = report_of(random.Random(piece))
        if piece in self._additions:  # In the details, which the lead is never shown.
            details = f"{details} {self._additions[piece]}"
        result = [write("result")] if piece == 1 else []
        return Reply(*result, report(f"Piece {piece} is done. {summary}", details=details))


def cpu_seconds(stack):
    """Of the stack's processes and Redis. Unlike the clock, it ignores the machine's other work."""
    pids = [stack.redis.process.pid, *(process.pid for process in stack.processes)]
    stats = [Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids]
    return sum(int(stat[11]) + int(stat[12]) for stat in stats) / os.sysconf("SC_CLK_TCK")


async def until_question(view):
    while not view.run.dialogue.open:
        assert not (view.run.ended or view.run.paused), view.run.paused or view.run.ended
        await asyncio.sleep(0.5)
        await view.refresh()


def recall_seconds(entries):
    """For each recall, the time from its recorded start to its recorded result."""
    calls = (each for each in entries if isinstance(each.event, ToolStarted | ToolFinished))
    times = [each.at for each in calls if each.event.tool == "recall"]
    return [end - start for start, end in zip(times[::2], times[1::2], strict=True)]


def print_ranks(title, ranks):
    first, top = (sum(rank is not None and rank <= n for rank in ranks) for n in (1, 3))
    print(f"{title}: of {len(ranks)}, {first} come first and {top} are in recall's top three")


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

    async def recall_on_a_new_worker():
        stack.replace(*stack.all("worker"))
        model.may_recall = True
        await steering.answer(stack.session, view, f"Piece {pieces} is done. Yes.")

    async with Stack(model, "lease_seconds = 3\nreview = false") as stack:
        view = await stack.start("Do every piece", "test -f result")
        await asyncio.gather(accompany(), until_question(view))
        await recall_on_a_new_worker()
        await stack.finish(view)
        recalls = recall_seconds(await view.log.read(view.run.id, agent="lead"))
        stored = sum(file.stat().st_size for file in view.files.search_index.glob("*"))

    print(
        f"{pieces:,} dispatches, {view.run.position:,} events, {len(KILLS_AT) + 1} workers killed"
    )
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
    ranks = [(fact.language, model.ranks.get(fact)) for fact in model.planted.values()]
    print_ranks("facts from templates", [rank for language, rank in ranks if not language])
    print_ranks("held-out facts", [rank for language, rank in ranks if language])
    for wanted in dict.fromkeys(fact["language"] for fact in HELD_OUT):
        print_ranks(f"  {wanted}", [rank for language, rank in ranks if language == wanted])
    first, *later = recalls
    print(f"the run's first recall, on a worker that has just started: {first:.2f} s")
    print(f"later ones: {statistics.median(later):.2f} s (median), {max(later):.2f} s at most")
    print(f"the stored index: {stored / 1e6:.1f} MB")


def print_prefixes():
    for name, role in BUILT_IN_ROLES.items():
        tools = [TOOLS.definitions[tool] for tool in role.tools]
        prompt = render({"model": "", "system": role.prompt, "tools": tools}, [])
        print(f"fixed prefix of {name}: {prompt.tokens:,} tokens")


if __name__ == "__main__":
    turns = int(sys.argv[1]) if sys.argv[1:] else 10_000
    fewest = len(TOPICS) + len(HELD_OUT) + len(RIVALS)
    if turns < fewest:
        sys.exit(f"Give at least {fewest} turns, one for each fact and rival.")
    print_prefixes()
    asyncio.run(measure(turns))
