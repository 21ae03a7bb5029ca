"""No agent can learn a hidden check's command, files or output. The person sees them all."""

import pytest

from events.errors import InputError
from ops.runs import status
from ops.testing import call
from tests.support.machine import commit_files
from tests.support.scripts import bash, dispatch, play, report, write

CHECK = "sh tests/exam.sh SECRET-command"
SCRIPT = "echo SECRET-output # SECRET-file\ntest -f b\n"


def hidden_folder(folder):
    (folder / "tests").mkdir(parents=True)
    (folder / "tests" / "exam.sh").write_text(SCRIPT)
    return folder


@pytest.mark.parametrize("place", ["inside", "in place", "in another repository"])
async def test_the_lead_learns_only_that_one_failed(world, place):
    folder = hidden_folder((world.folder if "another" in place else world.project) / "x" / "held")
    if "another" in place:
        commit_files(folder.parent, {})
    search = (
        f"cat {folder}/tests/* tests/*; git -C {folder.parent} log -p; git log --all -p; env; "
        "git cat-file --batch-all-objects --batch | strings; cat $PERENNIAL_WORKBENCH/*"
    )
    peek = call("read", path=f"{folder}/tests/exam.sh")
    recalls = [call("recall", query=words) for words in ("hidden check", "exam.sh", "exited")]
    script = play(
        lead=[
            dispatch("linker"),
            report(),
            [call("glance", command=search), *recalls],
            dispatch("spy"),
            report(),
        ],
        linker=[bash("touch a; ln -s $PERENNIAL_WORKBENCH tests"), report()],
        spy=[[bash(search), bash("c2"), peek], write("b"), report()],
    )

    view = await world.run(
        script, "test -f a", hidden_checks=(CHECK,), hidden=folder, in_place=place == "in place"
    )

    assert (
        view.run.state == "achieved" and "A hidden check failed" in world.requests("lead")[2].latest
    )
    assert not [request.role for request in world.api.requests if b"SECRET" in request.raw]
    assert "c2 has no check that an agent can run" in world.requests("spy")[1].latest
    shown = status.status(view)["criteria"][1]
    assert (shown["check"], shown["hidden"]) == (CHECK, True) and "SECRET-output" in shown[
        "evidence"
    ]


async def test_files_that_cannot_be_hidden_are_refused(world):
    world.serve(play())
    folder = hidden_folder(world.project / "held")
    world.files({})

    refusals = {
        folder: "git history",
        world.folder: "holds the project",
        folder / "x": "not a folder",
    }
    for path, complaint in refusals.items():
        with pytest.raises(InputError, match=complaint):
            await world.start(None, hidden_checks=(CHECK,), hidden=path)

    hidden = hidden_folder(world.project / "new")
    with pytest.raises(InputError, match="Leave out new/"):
        await world.start(None, hidden_checks=("sh new/tests/exam.sh",), hidden=hidden)
    with pytest.raises(InputError, match="Only a sandbox"):
        await world.start(None, hidden_checks=(CHECK,), hidden=hidden, flags={"sandbox": "none"})


def test_the_person_gets_the_whole_output_from_the_command_line(shell):
    shell.serve(play(subagent=[write("b"), report()]))
    hidden = ("--hidden-check", CHECK, "--hidden", hidden_folder(shell.folder / "held"))

    shown = shell.json(
        "run", "Make b", "--no-clarify", "--solo", "--no-review", "--only", "b", *hidden
    )

    (output,) = shown["criteria"][0]["attachments"]
    assert shell.perennial("attachment", "last", output["id"]).stdout == "SECRET-output\n"
    assert shown["boundaries"] == ["Only change b"] and "no review" in shown["reason"]
