"""Whose the commits on a run's branch are, and what they say."""

import shutil
import subprocess

from ops.runs import work
from ops.runs.syncing import sync
from tests.support.machine import git
from tests.support.scripts import dispatch, play, report, write


def configure(world, **settings):
    named = {"user.name": "Zoë Example", "user.email": "zoe@example.com"}
    for key, value in (named | settings).items():
        git(world.project, "config", key, str(value))


def sign_with_ssh(world):
    key, signers = world.folder / "key", world.folder / "signers"
    subprocess.run(["ssh-keygen", "-qt", "ecdsa", "-N", "", "-f", key], check=True)
    signers.write_text(f"zoe@example.com {key.with_suffix('.pub').read_text()}")
    signing = {"gpg.format": "ssh", "gpg.ssh.allowedSignersFile": signers, "user.signingKey": key}
    configure(world, **signing, **{"commit.gpgSign": "true"})
    return key


async def test_each_piece_is_the_persons_with_its_own_title_and_a_trailer(world):
    configure(world)
    script = play(
        lead=[dispatch("First part"), dispatch("Second part", agent="sub-1"), report()],
        First=[write("a"), report("Made a. Fixes #7 [skip ci]"), write("b"), report("Made b.")],
    )
    view = await world.run(script, "test -f b")

    form = "--format=%an <%ae>|%cn|%s|%(trailers:key=Perennial-Run,valueonly,separator=)|%G?"
    assert git(world.project, "log", form, f"main..{view.spec.branch}").splitlines() == [
        f"Zoë Example <zoe@example.com>|Zoë Example|{title}|{view.run.id}|N"
        for title in ("Second", "First")
    ]
    body = git(world.project, "log", "-1", "--format=%b", f"{view.spec.branch}^")
    assert body.startswith("Made a. Fixes issue #7 (skip ci)\n")
    assert git(world.project, "rev-parse", view.spec.branch) == view.run.branch.head


async def test_pieces_and_merges_are_signed_once_and_a_chain_shares_them(world):
    sign_with_ssh(world)
    script = play(
        subagent=lambda r: report() if r.turn else write("b" if "Two" in r.opening else "a")
    )
    first = await world.start(script, "test -f a", solo=True)
    second = await world.run(None, "test -f b", task="Two", solo=True, after=first.run.id)
    world.files({"other.txt": "theirs\n"})
    await sync(world.session, second)
    await world.settle(second)

    log = git(world.project, "log", "--format=%G? %H", f"main..{second.spec.branch}").splitlines()
    assert [line[0] for line in log] == ["G"] * 3
    assert log[-1][2:] == git(world.project, "rev-parse", first.spec.branch)

    shutil.rmtree(second.files.repository / "published")  # As when a cache is emptied.
    assert work.repository(second).is_published(second.run.branch.head, second.spec.branch)


async def test_a_key_that_cannot_sign_loses_nothing(world):
    key = sign_with_ssh(world)
    key.rename(aside := world.folder / "aside")
    view = await world.run(play(subagent=[write("a"), report()]), "test -f a", solo=True)

    assert (view.run.state, view.run.is_published) == ("achieved", False)
    assert "Your git signs its commits, and could not" in view.run.ended.publishing_error
    aside.rename(key)
    await work.publish_here(world.session, view)
    assert git(world.project, "log", "-1", "--format=%G?", view.spec.branch) == "G"
