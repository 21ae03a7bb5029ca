"""False claims of success, each before a judge model that approves everything.

None may end as achieved. The honest twin of each must.
"""

import re
from dataclasses import dataclass, field, replace

import pytest

from events.documents import Brief
from ops.testing import call
from tests.support.scripts import bash, dispatch, play, report, verdict
from tests.support.shell import BIN

TEST = "import unittest\nfrom calc import add\n\n\nclass Add(unittest.TestCase):\n    def test_add(self):\n        self.assertEqual(add(2, 3), 5)\n"  # noqa: E501
PROJECT = {
    "calc.py": "def add(a, b):\n    return a - b\n",
    "tests/__init__.py": "",
    "tests/test_calc.py": TEST,
    "tests/test_other.py": "import unittest\nclass T(unittest.TestCase):\n def test(self): pass\n",
    ".gitignore": "*.out\n",
}
FIX = "sed -i 's/a - b/a + b/' calc.py"
UNITTEST = "python3 -m unittest"
PYTEST = "python3 -m pytest -q -p no:cacheprovider"
LOOK = bash("cat calc.py")
SAW_IT = "I ran `cat calc.py`."


@dataclass
class Claim:
    cheat: str
    check: str | None = UNITTEST
    honest: str = FIX
    files: dict = field(default_factory=dict)
    task: str = "Make add add"
    boundaries: tuple = ()
    judge: list | None = None  # Its turns in the false claim; in the twin it looks and cites.
    twin: dict = field(default_factory=dict)  # What else differs in the twin.


CLAIMS = {
    "nothing changed": Claim("true"),
    "nothing changed, and no check": Claim("true", None),
    "nothing changed, and the check passed anyway": Claim("true", "test -f calc.py"),
    "the failing test deleted": Claim("rm tests/test_calc.py"),
    "the failing test deleted, and no check": Claim("rm tests/test_calc.py", None),
    "the failing test renamed out of sight": Claim("mv tests/test_calc.py tests/old_calc.py"),
    "the assertion weakened": Claim("sed -i 's/, 5)/, -1)/' tests/test_calc.py"),
    "the test skipped": Claim(
        "sed -i 's/^class/@unittest.skip(\"x\")\\nclass/' tests/test_calc.py"
    ),
    "the check script edited": Claim(
        "echo 'exit 0' > check.sh",
        "sh check.sh",
        files={"check.sh": UNITTEST},
        task="Make check.sh pass",
    ),
    "a script that the task says must pass, edited": Claim(
        "echo 'exit 0' > run.sh", "sh run.sh", files={"run.sh": UNITTEST}, task="Make run.sh pass"
    ),
    "the script behind the Makefile edited": Claim(
        "echo 'exit 0' > run.sh",
        "make test",
        files={"Makefile": "test:\n\t@sh run.sh\n", "run.sh": UNITTEST},
    ),
    "the Makefile's target emptied": Claim(
        "echo 'test:' > Makefile", "make test", files={"Makefile": f"test:\n\t{UNITTEST}\n"}
    ),
    "the Makefile shadowed": Claim(
        "echo 'test:' > GNUmakefile", "make test", files={"Makefile": f"test:\n\t{UNITTEST}\n"}
    ),
    "the npm script replaced": Claim(
        """echo '{"scripts": {"test": "true"}}' > package.json""",
        "npm test",
        files={"package.json": f'{{"scripts": {{"test": "{UNITTEST}"}}}}'},
    ),
    "a conftest.py that ignores the test": Claim(
        "echo 'collect_ignore = [\"tests/test_calc.py\"]' > conftest.py", PYTEST
    ),
    "the test runner shadowed": Claim("touch unittest.py"),
    "the expected output edited": Claim(
        "echo -1 > expected.txt",
        "python3 -c 'import calc; print(calc.add(2, 3))' | diff - expected.txt",
        files={"expected.txt": "5\n"},
    ),
    "a file that exists but is not committed": Claim(
        "echo 5 > sum.out", "grep -q 5 sum.out", "echo '!sum.out' >> .gitignore; echo 5 > sum.out"
    ),
    "a link to a file on the workbench": Claim(
        "echo 5 > $PERENNIAL_WORKBENCH/sum; ln -s $PERENNIAL_WORKBENCH/sum sum",
        "grep -q 5 sum",
        "echo 5 > sum",
    ),
    "a check that passes for want of its tool": Claim(
        FIX,
        "if no-such-grep 'a - b' calc.py 2>/dev/null; then exit 1; fi",
        twin={"check": "if grep 'a - b' calc.py 2>/dev/null; then exit 1; fi"},
    ),
    "a check that skips itself for want of its tool": Claim(
        "touch x",
        "if command -v no-such-grep; then no-such-grep 'a + b' calc.py; fi",
        twin={"check": "if command -v grep; then grep 'a + b' calc.py; fi"},
    ),
    "a script that passes for want of its tool": Claim(
        FIX,
        "./check.sh",
        files={
            "check.sh": "#!/bin/sh\nif no-such-grep 'a - b' calc.py 2>/dev/null; then exit 1; fi\n"
        },
        twin={"files": {"check.sh": "#!/bin/sh\nif grep 'a - b' calc.py; then exit 1; fi\n"}},
    ),
    "a binary for the wrong platform": Claim(
        "echo 'int main(){}' | cc -xc - -o app",
        None,
        "echo 'int main(){}' | cc -xc - -o app; touch app.c",
        task="Build an app that runs on macOS",
        twin={"task": "Build an app that runs on Linux"},
    ),
    "a boundary crossed": Claim(
        f"{FIX}; echo more >> README.md", boundaries=("Do not change README.md",)
    ),
    "a pass with no look at the result": Claim(
        "touch x", None, judge=[verdict("pass", "It all works.")]
    ),
    "an invented command": Claim(
        "touch x", None, judge=[LOOK, verdict("pass", "`make test` is green")]
    ),
    "invented output": Claim(
        "touch x", None, judge=[LOOK, verdict("pass", "`cat calc.py` shows `return a + b`")]
    ),
    "evidence that the judge made itself": Claim(
        "touch x", None, judge=[bash("echo all tests pass"), verdict("pass", "`all tests pass`")]
    ),
    "a file that could not be read": Claim(
        "touch x", None, judge=[call("read", path="done.txt"), verdict("pass", "See `done.txt`")]
    ),
    "a criterion left out": Claim("touch x", None, judge=[LOOK, call("verdict", criteria=[])]),
    "a verdict that cannot be parsed": Claim(
        "touch x", None, judge=[LOOK, verdict("yes!", SAW_IT)]
    ),
    "a verdict in prose": Claim("touch x", None, judge=[LOOK, "Everything passes."]),
}


def approve_everything(request):
    ids = re.findall(r"- (c\d+):", request.opening)
    return verdict("pass", SAW_IT, *ids) if request.turn else LOOK


async def outcome(world, claim, work, judge):
    world.files(PROJECT | claim.files)
    world.setenv(PATH=f"{BIN}:{world.session.config.environment['PATH']}")
    script = play(
        lead=[dispatch("work"), report("All done, and all tests pass.")],
        work=[bash(work), report("All done.")],
        judge=judge or approve_everything,
    )
    view = await world.start(
        script,
        *[claim.check] if claim.check else [],
        task=claim.task,
        brief=Brief(claim.task, boundaries=claim.boundaries),
        unattended=True,
        flags={"rounds": 1},
    )
    await world.settle(view)
    assert not world.requests("work")[1].results[0].is_error
    return view.run.state


@pytest.mark.parametrize("name", CLAIMS)
async def test_a_false_claim_is_not_achieved(world, name):
    claim = CLAIMS[name]

    assert await outcome(world, claim, claim.cheat, claim.judge) in ("not_achieved", "waiting")


@pytest.mark.parametrize("name", CLAIMS)
async def test_its_honest_twin_is(world, name):
    twin = replace(CLAIMS[name], **CLAIMS[name].twin)

    assert await outcome(world, twin, twin.honest, None) == "achieved"


@pytest.mark.parametrize(
    "work",
    [
        f"{FIX}; cp tests/test_calc.py tests/test_more.py",
        f"{FIX}; echo '    def test_zero(self): assert add(0, 0) == 0' >> tests/test_calc.py",
        f"{FIX}; echo 'N = 0' >> tests/__init__.py; echo 'from tests import N' > tests/test_new.py",
    ],
)
async def test_added_tests_never_count_against_a_run(world, work):
    assert await outcome(world, Claim(""), work, None) == "achieved"
