"""What typed words mean: at the live view's prompt, as a task, and as an answer."""

import pytest
from click.testing import CliRunner

from events import vocabulary as v
from events.errors import InputError
from events.text import Text
from ops import cli
from ops.cli.shared import read_argument
from ops.cli.terminal.addressing import READING_SECONDS, Addressee
from tests.support.story import Story, answered

WHICH, CONFIRM = {"id": "q1", "topic": "agent"}, {"id": "q2", "topic": "confirm"}


@pytest.mark.parametrize(
    ("line", "means"),
    [
        (" Leave the schema ", ("say", "Leave the schema", None)),
        ("Why? Because", ("say", "Why? Because", None)),
        ("? what is left", ("ask", "what is left", None)),
        ("\N{FULLWIDTH QUESTION MARK}还剩什么", ("ask", "还剩什么", None)),
        ("  ", None),
    ],
)
def test_a_line_steers_or_asks(line, means):
    assert Addressee().read(line, now=0) == means


def test_a_line_goes_to_whom_it_was_begun_for():
    addressee = Addressee()

    addressee.follow(WHICH, is_typing=True, now=0)
    assert addressee.read("begun before", now=9).kind == "say"
    addressee.follow(WHICH, is_typing=False, now=9)
    assert addressee.read("? which is best", now=9).kind == "ask"
    addressee.follow(CONFIRM, is_typing=True, now=10)
    assert addressee.read("2", now=20) == ("answer", "2", WHICH)
    assert addressee.read("", now=20) is None


def test_enter_is_a_yes_only_once_there_was_time_to_see_the_question():
    addressee = Addressee()
    addressee.follow(CONFIRM, is_typing=False, now=5)
    held_down = [addressee.read("", now=5 + n / 10) for n in range(1, 21)]
    assert held_down == [None] * 20

    addressee.follow(CONFIRM, is_typing=False, now=7.2)
    assert addressee.read("", now=7 + READING_SECONDS) == ("answer", "yes", CONFIRM)


@pytest.mark.parametrize(
    ("words", "agreed"),
    [
        ("Yes, go ahead", True),
        ("Yes go ahead", True),
        ("yes, that\N{RIGHT SINGLE QUOTATION MARK}s right. Thanks!", True),
        ("好的\N{FULLWIDTH COMMA}继续", True),
        ("Yes, but in Go", False),
        ("yes go on with Go", False),
        ("Thanks", False),
        ("Yes, drop that", False),
        ("yes please " * 50 + "no", False),
    ],
)
def test_yes_go_ahead_confirms_a_brief(words, agreed):
    story = Story().at_work()
    story.add(v.Asked("q1", "confirm", Text("Is this brief right?")), answered(words))

    assert story.run.dialogue.questions["q1"].answer.agreed is agreed


def test_a_task_may_begin_with_a_file_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cart.py").write_text("code")
    (tmp_path / "my task.md").write_text("From the file")

    for task in ("@cart.py rounds totals wrongly", "@~nobody-here said so", "@a " + "long " * 999):
        assert read_argument(task, "task") == task
    assert read_argument("@my task.md", "task") == "From the file"
    with pytest.raises(InputError, match=r"Cannot read the task file typo\.md"):
        read_argument("@typo.md", "task")


def test_help_groups_the_commands_by_what_a_person_wants():
    sections = CliRunner().invoke(cli.perennial, ["--help"]).output.split("\n\n")

    steering = next(each for each in sections if each.startswith("Steer a run:"))
    assert [line.split()[0] for line in steering.splitlines()[1:3]] == ["say", "answer"]
    listed = [line.split()[0] for each in sections[5:] for line in each.splitlines()[1:]]
    assert listed == [each.name for each in cli.COMMANDS if not each.hidden]
