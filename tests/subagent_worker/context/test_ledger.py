"""The ledger, which tells a fresh conversation what the run has done."""

from events import vocabulary as v
from events.text import Text
from subagent_worker.context.ledger import ledger, notes
from tests.support.story import Story, dispatched


def test_the_ledger_grows_with_the_logarithm_of_the_run():
    story, sizes = Story().at_work(), {}
    for number in range(1, 10_001):
        child = f"sub-{number}"
        story.add(dispatched(number), v.AgentStarted(child, "subagent", "", "2", "work", "lead"))
        story.add(v.AgentEnded(child, "reported", Text("Done"), risks=Text("A doubt " * 9)))
        story.add(v.Noted("lead", Text("A decision " * 20)))
        if number in (100, 1000, 10_000):
            sizes[number] = len(ledger(story.run, lambda text: text.head, True, 24_000))

    assert sizes[10_000] - sizes[1000] < 1.5 * (sizes[1000] - sizes[100]) < 1000
    assert "sub-10000 “Piece 10000” reported: Done" in ledger(
        story.run, lambda text: text.head, True, 24_000
    )


def test_notes_fit_the_room_in_any_script_and_the_newest_is_always_there():
    story = Story().at_work()
    for number in range(20):
        story.add(v.Noted("lead", Text(f"{number}:{'住所' * 500}")))

    ample, scant = (notes(story.run, lambda text: text.head, False, n) for n in (24_000, 2_000))

    assert 9_000 < len(ample.encode()) < 12_000
    assert "(19 older ones)\n- 19:住所" in scant
