"""Instructions that are added to the result of a file tool."""

from pathlib import PurePosixPath
from types import SimpleNamespace

from events.spec import ScopedInstruction
from subagent_worker.tools.scoped_instructions import covering, unseen_text


def test_instructions_that_were_stored_by_folder_are_shown_as_before():
    stored = {"web": "From web/CLAUDE.md:\nNo jQuery."}
    spec = SimpleNamespace(instructions=stored, scoped_instructions=())

    def shown(path, conversation=""):
        return unseen_text(covering(spec, PurePosixPath(path)), conversation.__contains__, 9000)

    assert shown("web/a") == f"\n\n<instructions>\n{stored['web']}\n</instructions>"
    assert shown("website/a") == shown("web/b", shown("web/a")) == ""


def test_what_does_not_fit_comes_with_later_calls_and_nothing_comes_twice():
    rules = [ScopedInstruction(f"{n}.md", f"Rule {n}. " + "x" * 2000, ".") for n in range(5)]
    rules += [rules[0], ScopedInstruction("long.md", "y" * 30_000, ".")]
    results = []

    for _ in range(5):
        results.append(unseen_text(rules, "".join(results).__contains__, 5000))

    assert max(map(len, results)) <= 5000 and results[-1] == ""
    assert "2.md, 3.md, 4.md, long.md]" in results[0]
    assert ["".join(results).count(f"Rule {n}.") for n in range(5)] == [1] * 5
    assert "[Read long.md for the rest.]" in results[3]
