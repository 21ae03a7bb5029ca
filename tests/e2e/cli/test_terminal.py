"""The interactive path, in a real terminal."""

import asyncio
import io
import os
import signal
import termios
import threading

import pexpect

from events import vocabulary as v
from events.store.streams import PRESENT
from events.text import Text
from ops.runs import steering
from ops.testing import call
from tests.support.machine import PATIENCE, eventually
from tests.support.scripts import after, bash, dispatch, play, report, verdict, write
from tests.support.shell import BIN

ESCAPE = "\x1b]0;owned\x07"
BRIEF = call("submit_brief", goal="A file", acceptance=["a exists"], boundaries=[], assumptions=[])


def terminal(shell, *arguments, program=BIN / "perennial", **variables):
    child = pexpect.spawn(
        str(program),
        list(arguments),
        cwd=shell.project,
        env=shell.env | {"TERM": "xterm"} | variables,
        encoding="utf-8",
        timeout=PATIENCE,
        dimensions=(40, 120),
    )
    child.logfile_read, child.delaybeforesend = io.StringIO(), None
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
            maker=[bash(f"true # {ESCAPE}"), write("a"), report()],
            judge=[verdict("unverifiable", "That takes eyes.")],
        )
    )
    child = terminal(shell, "run", EDITOR="sed -i s/file/poem/")

    child.expect("What is the task.*> ")
    child.sendline("@README.md lacks a file")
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
    assert "@README.md lacks a file" in shell.api.requests[0].opening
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

    child = terminal(shell, "resume", "last", TERM="dumb")
    child.expect("Ready.*> ")
    shell.perennial("answer", "last", "Yes")
    assert exit_status(child) == 0 and "\x1b" not in child.logfile_read.getvalue()


def test_a_missing_key_comes_first_and_then_a_person_is_asked_to_trust(shell):
    shell.serve(play())
    (shell.project / "perennial.toml").write_text('allow_write = ["/opt"]\n')
    child = terminal(shell, "run", ANTHROPIC_API_KEY="")
    assert exit_status(child) == 2 and not (shell.home / "stack.log").exists()
    (only_line,) = child.logfile_read.getvalue().splitlines()
    assert "Set ANTHROPIC_API_KEY" in only_line and "perennial demo" in only_line

    child = terminal(shell, "run", "task")
    child.expect(r'allow_write = \["/opt"\].*Trust it')
    child.sendline("n")

    assert exit_status(child) == 2 and "perennial trust" in child.logfile_read.getvalue()


async def sees(child, pattern):
    """The stack of a `world` needs the event loop meanwhile."""
    await asyncio.to_thread(child.expect, pattern)


def is_restored(child):
    usual = termios.ECHO | termios.ICANON | termios.ISIG
    return termios.tcgetattr(child.child_fd)[3] & usual == usual


async def test_typing_steers_and_asks_and_never_answers_by_accident(world, shell):
    gate = threading.Event()
    questions = [after(gate, call("ask", question="Ready?")), call("ask", question="Sure?")]
    script = play(subagent=[*questions, write("a"), report()], answerer=["Nothing yet." + ESCAPE])
    view = await world.start(script, "test -f a", solo=True)
    child = terminal(shell, "watch", "last", **os.environ | {"TERM": "xterm"})

    await sees(child, "Criteria: 0 of 1 hold.*steer: ")
    child.send("\r保持简单x\x7f\r")
    await sees(child, "Said.")
    child.send("\N{FULLWIDTH QUESTION MARK}what is done\r")
    await sees(child, "Nothing yet.*tokens")
    child.send("\x1b[200~pasted\rlines\x1b[201~ and a half")
    await sees(child, "half")
    gate.set()
    await sees(child, r"asks: Ready\?")
    child.send(" more\r")
    await sees(child, "Said. The open question still waits")
    await sees(child, "> ")
    child.send("too late")
    await sees(child, "late")
    await steering.answer(world.session, await view.latest(), "From elsewhere")
    await sees(child, r"asks: Sure\?")
    child.send("\r")
    await sees(child, "That question is closed")
    child.send("\x15")
    await sees(child, "> ")
    child.send("Quite\r")
    await sees(child, "achieved")

    assert await asyncio.to_thread(exit_status, child) == 0
    said, answers = await world.events(view, v.Said), await world.events(view, v.Answered)
    assert [each.text.head for each in said] == ["保持简单", "pasted\nlines and a half more"]
    assert [each.text.head for each in answers] == ["From elsewhere", "Quite"]
    assert [each.role for each in world.api.requests if "what is done" in each.text] == ["answerer"]
    assert ESCAPE not in child.logfile_read.getvalue()


async def test_job_control_and_signals_leave_the_terminal_as_it_was(world, shell):
    view = await world.start(play(subagent=[lambda _: asyncio.Event().wait()]), "false", solo=True)
    await eventually(lambda: world.api.requests)
    await world.process("worker").kill()
    await world.session.log.redis.delete(PRESENT)  # As when their leases have run out.
    # Unlike bash, dash does not mend the terminal's mode after a job.
    variables = os.environ | {"TERM": "xterm", "PS1": "ready$ ", "PATH": shell.env["PATH"]}
    child = terminal(shell, "-i", program="sh", **variables)

    child.sendline("perennial watch last")
    await sees(child, "Nobody works on it: no worker is up.*stalled.*steer: ")
    child.send("kept\x1a")
    await sees(child, "Stopped")
    assert is_restored(child)
    child.sendline("bg")
    await sees(child, r"ready\$ .*ready\$ ")
    await view.append(v.Assumed(Text("It goes on in the background")))
    await sees(child, "goes on in the background")
    child.sendline("fg")
    await sees(child, "steer: .*kept")
    assert not is_restored(child)
    os.kill(os.tcgetpgrp(child.child_fd), signal.SIGTERM)
    await sees(child, "Terminated")
    assert is_restored(child)

    child.sendline("perennial watch last & wait $!; echo status=$?")
    await steering.cancel(view)
    await sees(child, "status=1\r")
    child.close()
