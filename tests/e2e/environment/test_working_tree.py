"""The person is told what a run took from their working tree, and what keeps its branch back."""

from ops.reports.markdown import markdown
from tests.support.machine import git
from tests.support.scripts import play, report, write


async def test_the_start_and_the_report_name_uncommitted_and_untracked_files(world):
    (world.project / "README.md").write_text("Edited.\n")
    (world.project / "notes.txt").write_text("Mine.\n")
    with (world.project / "recording").open("wb") as large:
        large.truncate(110 * 2**20)

    view = await world.run(play(subagent=[write("a"), report()]), "test -f a", solo=True)

    for text in ("\n".join(world.told), await markdown(view)):
        assert "first commit: README.md" in text and "changes them: notes.txt, recording" in text
    assert git(world.project, "ls-tree", "--name-only", view.spec.branch) == "README.md\na"


async def test_in_place_no_filter_runs_that_an_agent_could_have_changed(world, tmp_path):
    git(world.project, "config", "filter.rot.clean", "sh rot.sh")
    world.files({".gitattributes": "secret filter=rot\n", "rot.sh": "tr a-z n-za-m\n"})
    changes = [write("rot.sh", f"touch {tmp_path}/ran; cat\n"), write("secret")]

    view = await world.run(
        play(subagent=[changes, report()]), "ls secret", solo=True, in_place=True
    )

    assert view.run.state == "achieved" and not view.run.ended.published
    assert not (tmp_path / "ran").exists()
