"""The interactive path, in a real terminal."""

import io

import pexpect

from ops.testing import call
from tests.support.machine import PATIENCE
from tests.support.scripts import bash, dispatch, play, report, verdict, write
from tests.support.shell import BIN

ESCAPE = "\x1b]0;owned\x07"
BRIEF = call("submit_brief", goal="A file", acceptance=["a exists"], boundaries=[], assumptions=[])


def terminal(shell, *arguments, **variables):
    child = pexpect.spawn(
        str(BIN / "perennial"),
        list(arguments),
        cwd=shell.project,
        env=shell.env | {"TERM": "xterm"} | variables,
        encoding="utf-8",
        timeout=PATIENCE,
        dimensions=(40, 120),
    )
    child.logfile_read = io.StringIO()
    return child


def exit_status(child):
    child.expect(pexpect.EOF)
    child.close()
    return child.exitstatus


def test_from_the_first_question_to_an_accepted_result(shell):
    shell.serve(
        play(
            clarifier=[call("ask", question=f"Which name?{ESCAPE}", options=["a", "b"]), BRIEF],
            planner=[call("submit_goal", criteria=[{"text": "It looks lovely"}])],
            lead=[dispatch("maker"), report(risks=ESCAPE)],
            maker=[bash(f"sleep 1.5 # {ESCAPE}"), write("a"), report()],
            judge=[verdict("unverifiable", "That takes eyes.")],
        )
    )
    child = terminal(shell, "run", "Make a file", EDITOR="sed -i s/file/poem/")

    child.expect("Which name.*2. b.*> ")
    child.sendline("1")
    child.expect("A file.*c1: It looks lovely.*Is this plan right.*> ")
    child.sendline("no")
    child.expect("Say what should change.*> ")
    child.sendline("edit")
    child.expect("A poem.*Is this plan right.*> ")
    child.sendline("")
    child.expect("That takes eyes.*> ")
    child.sendline("accept")

    assert exit_status(child) == 0
    screen = child.logfile_read.getvalue()
    assert "accepted" in screen and "achieved" not in screen and ESCAPE not in screen
    assert "└─" in screen and "cache hits" in screen
    assert "A poem" in [r for r in shell.api.requests if r.role == "planner"][-1].latest


def test_end_of_input_ctrl_c_and_an_answer_from_elsewhere(shell):
    shell.serve(play(subagent=[call("ask", question="Ready?"), write("a"), report()]))
    child = terminal(
        shell, "run", "Make a", "--no-clarify", "--solo", "--check", "test -f a", NO_COLOR="1"
    )
    child.expect("Ready.*> ")
    child.sendeof()
    assert exit_status(child) == 3 and "perennial answer" in child.logfile_read.getvalue()
    assert "\x1b[36m" not in child.logfile_read.getvalue()

    child = terminal(shell, "resume", "last")
    child.expect("Ready.*> ")
    child.sendintr()
    assert exit_status(child) == 130
    assert shell.json("status", "last")["state"] == "paused"

    child = terminal(shell, "resume", "last")
    child.expect("Ready.*> ")
    shell.perennial("answer", "last", "Yes")
    assert exit_status(child) == 0


def test_a_person_who_is_there_is_asked_to_trust_the_repository(shell):
    (shell.project / "perennial.toml").write_text('allow_write = ["/opt"]\n')
    child = terminal(shell, "run", "task")

    child.expect(r'allow_write = \["/opt"\].*Trust it')
    child.sendline("n")

    assert exit_status(child) == 2 and "perennial trust" in child.logfile_read.getvalue()
