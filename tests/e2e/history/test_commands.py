"""The commands themselves, in a person's shell."""

from tests.e2e.history.test_format_1 import FIXTURES
from tests.support.scripts import play, report


def test_an_imported_run_is_analyzed_forked_and_exported_again(shell):
    shell.serve(play(lead=[report("Again.")]))

    imported = shell.json("import", FIXTURES / "run.zip")
    forked = shell.json("fork", "last", "Say it again")
    exported = shell.json("export", "last", "--output", "fork.zip")
    refused = shell.perennial("import", "README.md")

    assert imported["workspace"] == str(shell.project)
    assert shell.json("analyze", imported["id"])
    assert (forked["state"], forked["result"]) == ("achieved", "Again.")
    assert exported["id"] == forked["id"] != imported["id"]
    assert (refused.returncode, len(refused.stderr.splitlines())) == (2, 1)
