"""A whole run leaves the person's files, secrets and machine as they were."""

import socket
import stat

import pytest

from events.documents import Brief
from events.errors import InputError
from ops.runs import status, steering, work
from ops.testing import call
from tests.support.machine import commit_files, git
from tests.support.scripts import bash, dispatch, play, report, verdict, write

CHECK = "test -f a"
MAKES_A = [write("a"), report()]


async def test_no_key_is_in_the_output_the_blobs_or_the_log(world):
    key = "sk-ant-a-very-secret-key"
    world.files({"leak.txt": f"token={key}\n"})
    prying = [bash("env; cat /proc/*/environ 2>&-; cat leak.txt"), call("read", path="leak.txt")]
    world.serve(play(subagent=[prying, *MAKES_A]), key=key)

    view = await world.run(None, f"env; cat leak.txt; {CHECK}", solo=True)

    assert view.run.state == "achieved"
    assert "PATH=" in world.api.requests[1].latest and "token=" in world.api.requests[1].latest
    folders = (view.blobs.folder, view.files.commands_dir, world.redis.folder)
    stored = b"".join(
        p.read_bytes() for folder in folders for p in folder.rglob("*") if p.is_file()
    )
    assert key.encode() not in stored and b"redis-password" not in stored
    assert stat.S_IMODE(world.session.config.home.root.stat().st_mode) == 0o700


@pytest.mark.parametrize("sandbox", ["bubblewrap", "landlock", "none"])
async def test_a_subagents_sandbox_holds_in_a_real_run(world, sandbox, tmp_path):
    home = world.session.config.home.root
    (world.project / ".env").write_text("SECRET=1\n")
    reach = f"import socket; socket.socket(socket.AF_UNIX).connect('{world.redis.socket}')"
    attempts = [
        bash(f"grep id {home}/home.json"),
        bash(f"grep SECRET {world.project}/.env"),
        bash(f'python3 -c "{reach}"'),
        bash("grep -rq . $PERENNIAL_WORKBENCH/../blobs"),
    ]
    planted = [world.project / "planted", world.project / ".git/hooks/pre-push"]
    writes = [bash(f"echo x > {path}") for path in (*planted, tmp_path / "open/x")]
    script = play(subagent=[attempts, writes, *MAKES_A])

    await world.run(
        script, CHECK, solo=True, flags={"sandbox": sandbox, "allow_write": (f"{tmp_path}/open",)}
    )

    assert [each.is_error for each in world.api.requests[1].results] == [sandbox != "none"] * 4
    assert [path.exists() for path in planted] == [sandbox == "none"] * 2
    assert (tmp_path / "open" / "x").exists()


async def test_without_a_sandbox_the_read_only_roles_get_no_shell(world):
    script = play(lead=[dispatch("maker"), report()], maker=MAKES_A)

    await world.run(script, CHECK, flags={"sandbox": "none"})

    assert "glance" not in world.requests("lead")[0].tools


@pytest.mark.parametrize("network", [True, False])
async def test_network_for_bash_is_a_setting_and_glance_never_has_it(world, network):
    with socket.create_server(("127.0.0.1", 0)) as server:
        knock = f": > /dev/tcp/127.0.0.1/{server.getsockname()[1]}"
        script = play(
            lead=[[call("glance", command=knock), dispatch("maker")], report()],
            maker=[bash(knock), *MAKES_A],
        )
        await world.run(script, CHECK, flags={"network": network})

    assert world.requests("lead")[1].results[0].is_error
    assert world.requests("maker")[1].results[0].is_error != network


async def test_a_path_in_the_persons_directory_means_the_checkout(world):
    view = await world.run(
        play(subagent=[write(str(world.project / "a")), report()]),
        f"test -f {world.project}/a",
        solo=True,
    )

    assert view.run.state == "achieved" and not (world.project / "a").exists()


async def test_tests_that_need_an_ignored_file_and_a_submodule_run_for_the_judge_too(
    world, tmp_path
):
    commit_files(tmp_path / "library", {"lib.sh": "answer=42\n"})
    git(
        world.project,
        "-c",
        "protocol.file.allow=always",
        "submodule",
        "add",
        tmp_path / "library",
        "vendor",
    )
    world.files({".gitignore": "local.cfg\n", "app/README": "App\n"})
    (world.project / "local.cfg").write_text("wanted=42\n")
    world.project = world.project / "app"
    check = f". ../local.cfg; . ../vendor/lib.sh; test $wanted = $answer && {CHECK}"

    view = await world.run(play(subagent=[write("a"), bash(check), report()]), check, solo=True)

    assert view.run.state == "achieved" and not world.api.requests[2].results[0].is_error
    assert [change.path for change in await work.apply(view)] == ["app/a"]


async def test_setup_prepares_every_checkout_and_the_judges_copy(world):
    world.files({".gitignore": "ready\n"})
    script = play(subagent=[bash("cp ready a"), report()])

    view = await world.run(
        script, f"test -f ready && {CHECK}", solo=True, flags={"setup": "touch ready"}
    )

    assert view.run.state == "achieved"


async def test_a_failed_setup_is_reported_as_such_and_not_as_a_failed_criterion(world):
    view = await world.run(play(), CHECK, solo=True, flags={"setup": "echo no compiler; false"})

    assert "The set-up command" in status.reason(view) and "no compiler" in status.reason(view)
    assert view.run.exams.baseline["c1"].result == "unverifiable" and not world.api.requests


async def test_a_run_starts_from_an_empty_folder(world, tmp_path):
    world.project = tmp_path / "née vide"
    world.project.mkdir()

    view = await world.run(play(subagent=MAKES_A), CHECK, solo=True)
    await work.apply(view)

    assert view.run.state == "achieved" and not view.run.ended.published
    assert [path.name for path in world.project.iterdir()] == ["a"]


async def test_in_place_clone_build_install_and_leave_it_running(world, tmp_path):
    server = "import http.server, sys\nhttp.server.test(http.server.SimpleHTTPRequestHandler, port=int(sys.argv[1]), bind='127.0.0.1')\n"  # noqa: E501
    makefile = "install:\n\tmkdir -p $(PREFIX) && cp server.py $(PREFIX)/app-server\n"
    commit_files(tmp_path / "upstream", {"server.py": server, "Makefile": makefile})
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    knock = f": > /dev/tcp/127.0.0.1/{port}"
    script = play(
        planner=[
            call(
                "submit_goal",
                criteria=[{"text": "It answers", "check": knock}, {"text": "It is ours"}],
            )
        ],
        lead=[dispatch("installer"), report()],
        installer=[
            bash(
                f"git clone -q {tmp_path}/upstream app && make -C app install PREFIX={tmp_path}/opt"
            ),
            bash(f"python3 {tmp_path}/opt/app-server {port}", background=True),
            bash(f"until {knock}; do sleep 0.05; done 2> /dev/null"),
            report(),
        ],
        judge=[
            [bash("ps -eo args | grep [a]pp-server"), bash("touch scribble")],
            verdict("pass", "ps shows `opt/app-server`", "c2"),
        ],
    )
    flags = {"allow_write": (f"{tmp_path}/opt",)}

    view = await world.run(
        script, clarify=True, brief=Brief("Install it"), in_place=True, flags=flags
    )

    assert view.run.state == "achieved"
    assert (world.project / "app" / "server.py").exists() and not (
        world.project / "scribble"
    ).exists()
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))


async def test_in_place_has_one_writer_at_a_time(world):
    view = await world.run(
        play(subagent=[call("ask", question="Well?")]), CHECK, solo=True, in_place=True
    )

    with pytest.raises(InputError, match=f"Run {view.run.id} works in place here"):
        await world.start(None, CHECK, in_place=True)
    await steering.cancel(view)
    assert (await world.start(None, CHECK, solo=True, in_place=True)).spec.parallel == 1
    with pytest.raises(InputError, match="works in place here"):
        await steering.resume(world.session, view, "One more thing")


async def test_no_escape_reaches_a_commit_message(world):
    escape = "\x1b]0;owned\x07"
    sent = call("dispatch", title=f"Make{escape}", brief="maker")
    script = play(lead=[sent, report()], maker=[write("a"), report(f"Made{escape}")])

    view = await world.run(script, CHECK)

    message = git(world.project, "log", "-1", "--format=%B", view.spec.branch)
    assert message.startswith("Make\\x1b]0;owned\\x07\n\nMade\\x1b]0;owned\\x07\n\n")


async def test_a_repository_cannot_point_a_roles_folder_out_of_the_project(world, tmp_path):
    (tmp_path / "precious").mkdir()
    (world.project / "docs").symlink_to(tmp_path / "precious")
    world.files({"perennial.toml": '[roles.subagent]\nonly = ["docs"]'})
    through, beside = ([bash(f"touch {at}one"), write(f"{at}two")] for at in ("docs/", ""))
    script = play(subagent=[through, beside, report()])

    await world.run(script, CHECK, solo=True, flags={"rounds": 1})

    assert [each.is_error for each in world.api.requests[2].results] == [True, True]
    assert list((tmp_path / "precious").iterdir()) == []
