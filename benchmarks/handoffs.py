"""What handoffs save on 23 subagents of 13 to 205 steps: `python -m benchmarks.handoffs`."""

import asyncio
from collections import Counter

from benchmarks.harness import Stack
from events import vocabulary as v
from ops.testing import Reply, call
from subagent_worker.model.prices import list_price
from tests.support.scripts import dispatch, play, report, write

STEPS = (13, 21, 26, 32, 37, 42, 48, 54, 60, 66, 73, 80, 85, 89, 94, 99, 105, 112, 120, 129, 142)
STEPS += (162, 205)
MODELS = ("claude-opus-5-5", "claude-opus-5")


def text(tokens):
    return ("word " * 200 + "\n") * (tokens // 250) + "word" * (tokens % 250)


# With the blocks around them: a start of 4.3K tokens, 2.8K a step, and 20K read again.
BRIEF, NOTE = text(3_305), text(2_000)
FILES = {"source": text(2_710), "background": text(4_910)}
READ_AGAIN = [call("read", path="background", limit=100 + n) for n in range(4)]


class Subagents:
    def __init__(self):
        self.steps = Counter()

    def __call__(self, request):
        name = request.opening.split()[0]
        if "<handoff-due>" in request.latest:
            return Reply(call("handoff", summary=NOTE))
        if request.turn == 0 and self.steps[name]:
            return Reply(*READ_AGAIN)
        self.steps[name] += 1
        step = self.steps[name]
        if step == STEPS[int(name)]:
            return Reply(report())
        # A generation that changes no file counts as barren. A repeated call counts as a loop.
        change = [write(f"work-{name}", str(step))] if request.turn <= 1 else []
        return Reply(*change, call("read", path="source", limit=100 + step))


async def bills(model, handoffs):
    """The usage of each subagent's requests, and of those among them that wrote a note."""
    pieces = [dispatch(f"{number} {BRIEF}") for number in range(len(STEPS))]
    lead = [pieces[:8], pieces[8:16], pieces[16:], report()]  # All would not fit in one reply.
    settings = f"""
        model = "{model}"
        review = false
        roles.lead.ceiling = 200_000
        roles.subagent.handoffs = {str(handoffs).lower()}
    """
    subagents = Subagents()
    async with Stack(play(lead=lead, subagent=subagents), settings, files=FILES) as stack:
        view = await stack.start("Do every piece", "test -f work-0")
        await stack.finish(view)
        entries = await view.log.read(view.run.id)
    assert subagents.steps.total() == sum(STEPS)
    usages, notes = {}, []
    for entry in entries:
        match entry.event:
            case v.Billed(agent, usage=usage) if agent != "lead":
                usages.setdefault(agent, []).append(usage)
            case v.GenerationBegan(agent, cause="note"):
                notes.append(usages[agent][-1])
    return list(usages.values()), notes


def input_usd(price, agents):
    costs = (price.of(usage) for usages in agents for usage in usages)
    return sum(cost.total - cost.output for cost in costs)


def hit_rate(agents):
    usages = [usage for usages in agents for usage in usages]
    return sum(usage.cache_read for usage in usages) / sum(usage.context for usage in usages)


async def main():
    # With handoffs off no price affects the tokens, so one run serves both models.
    off, forced = await bills(MODELS[0], handoffs=False)
    longest = max(off, key=len)
    growth = (longest[-1].context - longest[0].context) / (len(longest) - 1)
    print(
        f"off: {sum(map(len, off)):,} requests, {len(forced)} handoffs; a start of "
        f"{longest[0].context:,} tokens, {growth:,.0f} a step; simulated hits {hit_rate(off):.1%}"
    )
    for model in MODELS:
        on, notes = await bills(model, handoffs=True)
        price, longest = list_price(model), max(on, key=len)
        before, after = input_usd(price, off), input_usd(price, on)
        written = sum(price.of(usage).output for usage in notes)
        turn = next(n for n, usage in enumerate(longest) if usage in notes)
        again = longest[turn + 2].context - longest[turn + 1].context
        print(
            f"{model}: {len(notes)} handoffs, the first at {longest[turn].context:,} tokens, "
            f"{again:,} read again; simulated hits {hit_rate(on):.1%}\n"
            f"  input ${after:.2f} against ${before:.2f}: {after / before:.1%}\n"
            f"  with the notes' output, ${written:.2f}: {(after + written) / before:.1%}"
        )


if __name__ == "__main__":
    asyncio.run(main())
