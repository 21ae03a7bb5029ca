"""The chaos benchmark in brief: each kind of process is killed and frozen, with a faulty API."""

from benchmarks.chaos.audit import LATE
from benchmarks.chaos.storm import DECK, weather


async def test_a_short_storm_does_no_harm():
    outcome = await weather(seed=1, process_faults=len(DECK), runs=2)

    assert outcome.runs and outcome.steps >= 24 * outcome.runs
    assert outcome.harm.keys() <= {LATE}
