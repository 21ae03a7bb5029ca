"""The ledger, which tells a fresh conversation what the run has done."""

from events import vocabulary as v
from events.text import Text
from subagent_worker.context.ledger import ledger
from tests.support.story import Story, dispatched


def test_the_ledger_grows_with_the_logarithm_of_the_run():
    story, sizes = Story().at_work(), {}
    for number in range(1, 10_001):
        child = f"sub-{number}"
        story.add(dispatched(number), v.AgentStarted(child, "subagent", "", "2", "work", "lead"))
        story.add(v.AgentEnded(child, "reported", Text("Done"), risks=Text("A doubt " * 9)))
        story.add(v.Noted("lead", Text("A decision " * 20)))
        if number in (100, 1000, 10_000):
            sizes[number] = len(ledger(story.run, lambda text: text.head, True))

    assert sizes[10_000] - sizes[1000] < 1.5 * (sizes[1000] - sizes[100]) < 1000
    assert "sub-10000 “Piece 10000” reported: Done" in ledger(
        story.run, lambda text: text.head, True
    )
