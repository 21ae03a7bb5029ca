"""Agents and checks live in the person's own world, and leave it as it was."""

import shutil

import pytest

from events import vocabulary as v
from ops.runs import steering
from ops.testing import call
from tests.support.machine import eventually, free_port, git
from tests.support.scripts import bash, dispatch, play, report, write

CHECK = "test -f a"
MAKES_A = [write("a"), report()]


def add_ignored(world, files):
    world.files({".gitignore": "node_modules/\nbuild/\nlocal/\n.env\n"})
    for name, text in files.items():
        (world.project / name).parent.mkdir(parents=True, exist_ok=True)
        (world.project / name).write_text(text)


def results(world, part, turn):
    """Without the notice that another test's server may cause."""
    texts = (each.text for each in world.requests(part)[turn].results)
    return [text.partition("\n[Another agent")[0] for text in texts]


async def test_ignored_files_can_be_changed_and_no_change_reaches_a_check(world, machine):
    add_ignored(
        world, {"node_modules/dep/index.js": "theirs\n", "build/stale": "", ".env": "KEY=1"}
    )
    spoil = "cat node_modules/dep/index.js; rm -r node_modules; mkdir -p node_modules/dep build"
    spoil += "; echo ours | tee node_modules/dep/index.js build/stale $TMPDIR/left > /dev/null"
    clean = "grep -q theirs node_modules/dep/index.js && ! ls build .env $TMPDIR/left 2>&- | grep ."
    script = play(subagent=[bash(spoil), call("read", path="node_modules/dep/index.js"), *MAKES_A])

    view = await world.run(script, f"{clean} && {CHECK}", solo=True, flags=machine)

    assert view.run.state == "achieved"
    assert results(world, "subagent", 1) + results(world, "subagent", 2) == ["theirs", "1\tours"]
    assert (world.project / "node_modules/dep/index.js").read_text() == "theirs\n"


@pytest.mark.parametrize("flags", [{}, {"overlays": False}])
async def test_the_project_is_at_its_own_path_and_tmp_is_private(world, tmp_path, flags):
    mine = f"/tmp/{tmp_path.parent.name}-{tmp_path.name}"
    tool = tmp_path / "toolchain/bin/tool"
    tool.parent.mkdir(parents=True)
    shutil.copy("/bin/echo", tool)
    world.setenv(PATH=f"{tool.parent}:{world.session.config.environment['PATH']}")
    script = play(subagent=[[bash(f"pwd; tool seen > {mine}"), call("read", path=mine)], *MAKES_A])

    view = await world.run(
        script, f"! test -e {mine} && : > {mine} && {CHECK}", solo=True, flags=flags
    )

    assert view.run.state == "achieved"
    assert results(world, "subagent", 1) == [str(world.project), "1\tseen"]
    assert not (tmp_path / mine).exists()


async def test_home_is_the_persons_but_what_is_written_there_stays_with_its_writer(world, home):
    (home / ".cache/browsers").mkdir()
    (home / ".cache/browsers/one").write_text("theirs\n")
    (home / ".netrc").write_text("private\n")
    spoil = (
        "cat ~/.cache/browsers/one ~/.netrc 2>&-; echo ours > ~/.cache/browsers/one; mkdir ~/.m2"
    )
    check = f"grep theirs ~/.cache/browsers/one && mkdir ~/.m2 && {CHECK}"

    view = await world.run(play(subagent=[bash(spoil), *MAKES_A]), check, solo=True)

    assert view.run.state == "achieved" and results(world, "subagent", 1) == ["theirs"]
    assert (home / ".cache/browsers/one").read_text() == "theirs\n" and not (home / ".m2").exists()


async def test_what_the_commit_lacks_does_not_show_through(world):
    add_ignored(world, {"node_modules/dep/index.js": "", "local/.env": "KEY=1", "local/hosts": ""})
    world.files({"gone/file": "", "moved/file": ""})
    script = play(subagent=[bash("git rm -qr gone && git mv moved a"), report()])
    check = "test -f a/file && ! ls -d gone moved local/.env 2>&- | grep . && test -f local/hosts"

    assert (await world.run(script, check, solo=True)).run.state == "achieved"


async def test_a_workspace_package_is_the_runs_own_though_it_is_linked_by_name(world, machine):
    world.files({"packages/ui/index.js": "module.exports = 1\n"})
    add_ignored(world, {"node_modules/runner/index.js": "require('ui')\n"})
    (world.project / "node_modules/ui").symlink_to(world.project / "packages/ui")
    script = play(subagent=[write("packages/ui/index.js", "throw 1\n"), *MAKES_A])

    view = await world.run(
        script, f"node node_modules/runner && {CHECK}", solo=True, flags=machine | {"rounds": 1}
    )

    assert view.run.state == "not_achieved"
    assert "throw 1" in view.text(view.run.findings["c1"].evidence)


async def test_the_persons_refs_and_terminal_are_there(world):
    for ref in ("refs/remotes/origin/main", "refs/heads/work", "refs/tags/v1"):
        git(
            world.project,
            "update-ref",
            ref,
            git(world.project, "commit-tree", "HEAD^{tree}", "-m", ref),
        )
    world.setenv(TERM="xterm-256color")
    check = "git diff --check origin/main && git log work v1 && [ $TERM = xterm-256color ]"

    view = await world.run(play(subagent=MAKES_A), f"{check} && {CHECK}", solo=True)

    assert view.run.state == "achieved"


async def test_an_allowed_path_is_written_through_also_inside_the_project(world, home, machine):
    add_ignored(world, {"local/old": ""})
    opened = [world.project / "local", home / "opt"]
    script = play(
        subagent=[[bash(f"touch {p}/one") for p in opened], write(f"{opened[0]}/two"), *MAKES_A]
    )
    check = f"test -f {opened[1]}/one && {CHECK}"

    view = await world.run(
        script, check, solo=True, flags=machine | {"allow_write": tuple(map(str, opened))}
    )

    assert view.run.state == "achieved"
    assert sorted(path.name for path in opened[0].iterdir()) == ["old", "one", "two"]


async def test_glance_can_build_and_nothing_that_it_writes_lasts(world, machine):
    add_ignored(world, {"node_modules/dep": "theirs\n"})
    world.files({"main.c": "int main() { return 7; }\n"})
    build = (
        "cc main.c && ./a.out; echo $?; echo x | tee -a main.c node_modules/dep > $TMPDIR/glanced"
    )
    look = "ls a.out $TMPDIR/glanced 2>&-; git status --porcelain; cat node_modules/dep"
    turns = [
        call("glance", command=build),
        call("read", path="main.c"),
        call("glance", command=look),
    ]
    script = play(lead=[turns, dispatch("maker"), report()], maker=MAKES_A)

    view = await world.run(script, CHECK, flags=machine)

    assert view.run.state == "achieved"
    assert results(world, "lead", 1) == ["7", "1\tint main() { return 7; }", "theirs"]


async def test_in_place_a_check_and_a_glance_can_write_and_leave_nothing(world):
    glance = call("glance", command="touch scribble && ls a")
    script = play(lead=[dispatch("maker"), glance, report()], maker=MAKES_A)

    view = await world.run(script, f"touch scribble && {CHECK}", in_place=True)

    assert view.run.state == "achieved" and results(world, "lead", 2) == ["a"]
    assert not (world.project / "scribble").exists()


async def test_an_agent_hears_unasked_that_its_background_command_has_ended(world, machine):
    server = bash("echo $$ > $TMPDIR/pid; echo serving; exec sleep 600", background=True)
    stop = bash("until [ -s $TMPDIR/pid ]; do sleep 0.01; done; kill $(cat $TMPDIR/pid)")

    def until_told(request):
        return MAKES_A if "has ended" in request.latest else bash(f"echo {request.turn}")

    view = await world.run(
        play(subagent=[server, stop, until_told]), CHECK, solo=True, flags=machine
    )

    assert "has ended.\nserving\n[Exit status 143.]" in world.requests("subagent")[-1].latest
    assert view.run.state == "achieved" and len(await world.events(view, v.Collected)) == 1


async def test_what_an_agent_started_outlives_its_worker(world):
    world.setenv(PERENNIAL_LEASE_SECONDS=1)
    asks = call("ask", question="Ready?")
    script = play(subagent=[bash("sleep 600 &"), asks, bash("pkill -e -x sleep"), *MAKES_A])
    view = await world.run(script, CHECK, solo=True)
    await world.process("worker").kill()
    await world.spawn("worker")

    await steering.answer(world.session, view, "Yes")
    await world.until(view, lambda run: run.ended)

    assert results(world, "subagent", 3)[0].startswith("sleep killed")


async def test_on_a_shared_loopback_a_clash_of_ports_is_told_at_once(world):
    port = free_port()
    serve = f"python3 -m http.server -b 127.0.0.1 {port} &> /dev/null &"
    knock = f"until : > /dev/tcp/127.0.0.1/{port}; do sleep 0.02; done 2> /dev/null"

    async def once_it_serves(_):
        await eventually(lambda: len(world.requests("first")) > 1)
        return bash(f"{serve} {knock}")

    async def once_the_other_is_told(_):
        await eventually(lambda: len(world.requests("second")) > 1)
        return MAKES_A

    script = play(
        lead=[[dispatch("first"), dispatch("second")], report()],
        first=[bash(f"{serve} {knock}"), once_the_other_is_told],
        second=[once_it_serves, report()],
    )
    await world.run(script, CHECK, flags={"private_loopback": False})

    assert f"Another agent listens on port {port}" in world.requests("second")[1].latest
    assert str(port) not in world.requests("first")[1].latest


async def test_a_workspace_that_the_first_release_laid_out_goes_on_with_its_work(world):
    add_ignored(world, {"node_modules/dep/index.js": "theirs\n"})
    asks = call("ask", question="Ready?")
    script = play(
        subagent=[write("half"), asks, bash("cat half node_modules/dep/index.js"), *MAKES_A]
    )
    view = await world.run(script, f"test -f half && {CHECK}", solo=True)
    await world.process("worker").drain()
    workspace = view.files.workspaces / "1"
    next(workspace.glob("desk-*/layout.json")).unlink()
    (workspace / "files/node_modules/dep").mkdir(parents=True)
    (workspace / "files/node_modules/dep/index.js").symlink_to(
        world.project / "node_modules/dep/index.js"
    )
    await world.spawn("worker")

    await steering.answer(world.session, view, "Yes")
    await world.until(view, lambda run: run.ended)

    assert view.run.state == "achieved" and results(world, "subagent", 3) == ["made\ntheirs"]


async def test_an_empty_folder_is_there_and_what_a_dotenv_links_to_is_not(world, machine):
    add_ignored(world, {"local/dev.vars": "KEY=private\n"})
    (world.project / ".env").symlink_to("local/dev.vars")
    (world.project / "empty").mkdir()
    script = play(subagent=[bash("cat local/dev.vars 2>&-; ls -d empty"), *MAKES_A])

    view = await world.run(script, f"touch empty/x && {CHECK}", solo=True, flags=machine)

    assert view.run.state == "achieved" and results(world, "subagent", 1) == ["empty"]


@pytest.mark.parametrize("flags", [{}, {"sandbox": "landlock"}], ids=["overlays", "landlock"])
async def test_java_can_make_a_temporary_file_though_it_ignores_tmpdir(world, flags):
    main = 'java.nio.file.Files.delete(java.nio.file.Files.createTempFile("a", ""));'
    source = f"class T {{ public static void main(String[] a) throws Exception {{ {main} }} }}"
    script = play(subagent=[write("T.java", source), report()])
    check = "test -f T.java && java -XX:TieredStopAtLevel=1 T.java"

    view = await world.run(script, check, solo=True, flags=flags)

    assert view.run.state == "achieved"
