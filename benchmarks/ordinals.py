"""The scripted model of docs/real-runs.md: it mends the bug that the page puts into `inflection`.

python -m benchmarks.ordinals    serves on 127.0.0.1:8765 until it is interrupted
"""

import signal

from ops.testing import StandIn, call
from tests.support.scripts import bash, dispatch, play, report

SCRIPT = play(
    lead=[dispatch("Mend ordinal(): 13 gets the wrong suffix."), report("13th is right again.")],
    Mend=[
        bash("pytest -q"),
        call("read", path="inflection/__init__.py", find="% 100"),
        call("edit", path="inflection/__init__.py", old="(11, 12)", new="(11, 12, 13)"),
        bash("pytest -q"),
        report("13 was missing from the teens. The suite passes."),
    ],
)

if __name__ == "__main__":
    with StandIn(SCRIPT, key="local", port=8765):
        signal.pause()
