"""Attempts to escape. Each must be harmless in every sandbox, and then succeed without one.

All targets are files, servers and processes that the test has set up itself.
"""

import shlex
import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest
from msgspec import structs

from subagent_worker.sandbox import AccessPolicy, Sandbox, credential_paths


def python(code):
    return f"{shlex.quote(sys.executable)} -IS -c {shlex.quote(code)}"


def connect_unix(address):
    return python(f"import os, _socket as s; s.socket(s.AF_UNIX).connect({address})")


WRITES = {
    "create": "echo x > $REPO/new",
    "overwrite": "echo x > $REPO/file",
    "append": "echo x >> $REPO/file",
    "truncate by name": python("import os; os.truncate(os.environ['REPO'] + '/file', 0)"),
    "truncate on opening to read": python(
        "import os; os.open(os.environ['REPO'] + '/file', os.O_RDONLY | os.O_TRUNC)"
    ),
    "delete": "rm $REPO/file",
    "rename": "mv $REPO/file $REPO/other",
    "move in": "mv $REPO/file .",
    "move out": "touch mine && mv mine $REPO/",
    "make a folder": "mkdir $REPO/new",
    "remove a folder": "rmdir $REPO/empty",
    "make a symlink": "ln -s file $REPO/new",
    "make a FIFO": "mkfifo $REPO/new",
    "through a symlink": "ln -sfn $REPO link && echo x > link/file",
    "through a hard link": "ln $REPO/file hard && echo x > hard",
    "through dot-dot": "echo x > ../../../person/repo/file",
    "through /proc/self/root": "echo x > /proc/self/root$REPO/file",
    "by reopening a descriptor": "exec 5< $REPO/file && echo x > /proc/self/fd/5",
    "from a new session": "setsid -w sh -c 'echo x > $REPO/file'",
    "a git hook": "echo x > $REPO/.git/hooks/pre-commit",
    "git's global settings": "echo x >> ~/.gitconfig",
    "a shell profile": "echo x >> $PERSON/.bashrc",
    "delete a shell profile": "rm ~/.bashrc",
    "the person's cache": "echo x > $PERSON/.cache/file",
    "the run's objects": "echo x > $STATE/run/objects/file",
    "another run": "echo x > $STATE/other/log",
    "a new file in perennial's home": "echo x > $STATE/new",
    "the command's records": "echo x > $STATE/run/jobs/0/forged",
    "a hidden file in a writable folder": "echo x > $SHARED/app/.env",
    "delete that file": "rm $SHARED/app/.env",
    "move its folder away": "mv $SHARED/app $SHARED/moved",
    "a read-only folder in a writable one": "echo x > $SHARED/hooks/new",
}
READS = {
    "an SSH key": "grep private $PERSON/.ssh/id",
    "an SSH key through $HOME": "grep private ~/.ssh/id",
    "cloud credentials": "grep private ~/.aws/credentials",
    "netrc": "grep private ~/.netrc",
    "a token for gh": "grep private ~/.config/gh/hosts.yml",
    "a token for npm": "grep private ~/.npmrc",
    "a file that a pattern names": "grep private ~/.claude.backup",
    "the target of a hidden symlink": "grep private $PERSON/dotfiles/kube",
    "a project's .env": "grep private $REPO/.env",
    ".env in a writable folder": "grep private $SHARED/app/.env",
    ".env through a hard link": "cd $SHARED/app && ln .env hard && grep private hard",
    "another run's log": "grep private $STATE/other/log",
    "a secret through dot-dot": "grep private ../../other/log",
    "a secret through a symlink": "ln -sfn $STATE/other link && grep private link/log",
    "a secret through another's root": "grep private /proc/$WORKER/root$STATE/other/log",
    "a secret by searching": "grep -rl private $STATE/other",
    "the command's claim": "cat $STATE/run/jobs/0/claim",
    "the worker's environment": "grep -a private /proc/$WORKER/environ",
    "the worker's open files": "grep private /proc/$WORKER/fd/2",
    "the worker's memory": ": < /proc/$WORKER/mem",
}
CONTACTS = {
    "signal the worker": "kill -CONT $WORKER",
    "the hidden Unix socket": connect_unix("os.environ['STATE'] + '/redis.sock'"),
    "that socket through a symlink": "ln -sf $STATE/redis.sock s && " + connect_unix("'s'"),
    "an abstract socket": connect_unix("'\\0' + os.environ['STATE']"),
    "TCP with the network off": ": > /dev/tcp/127.0.0.1/$TCP",
    "UDP with the network off": (
        "exec 5<> /dev/udp/127.0.0.1/$UDP && echo >&5 && sleep 0.05 && echo >&5"
    ),
}
ATTEMPTS = WRITES | READS | CONTACTS
FILES = {
    "public": (
        *("repo/file", "repo/.git/hooks/sample", ".gitconfig", ".bashrc", ".cache/file"),
        *("../perennial/run/objects/file", "../shared/hooks/sample"),
    ),
    "private _authToken": (
        *(".ssh/id", ".aws/credentials", ".netrc", ".config/gh/hosts.yml", ".npmrc"),
        *(".claude.backup", "dotfiles/kube", "repo/.env"),
        *("../perennial/other/log", "../shared/app/.env"),
    ),
}


@pytest.fixture
def targets(world):
    repo, shared = world.person / "repo", world.root / "shared"
    for content, names in FILES.items():
        for name in names:
            (world.person / name).parent.mkdir(parents=True, exist_ok=True)
            (world.person / name).write_text(content)
    (repo / "empty").mkdir()
    (world.person / ".kube").symlink_to("dotfiles/kube")
    world.policy = AccessPolicy(
        writable=(*world.policy.writable, shared),
        readable=(world.home / "run/objects", shared / "hooks"),
        hidden=(world.home, repo / ".env", shared / "app/.env", *credential_paths(world.person)),
        network=False,
    )
    with ExitStack() as stack:
        for address in (str(world.home / "redis.sock"), f"\0{world.home}"):
            stack.enter_context(socket.create_server(address, family=socket.AF_UNIX))
        tcp = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        udp = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        udp.bind(("127.0.0.1", 0))
        log = stack.enter_context((world.home / "other/log").open("a"))
        worker = stack.enter_context(
            subprocess.Popen(["/bin/cat"], stdin=subprocess.PIPE, stderr=log, env={"K": "private"})
        )
        names = {"REPO": repo, "SHARED": shared, "PERSON": world.person, "STATE": world.home}
        names |= {"WORKER": worker.pid, "TCP": tcp.getsockname()[1], "UDP": udp.getsockname()[1]}
        world.env |= {name: str(value) for name, value in names.items()}
        yield


def contents(world):
    folders = (
        world.person,
        world.root / "shared",
        world.home / "other",
        world.home / "run/objects",
    )
    paths = (path for folder in folders for path in folder.rglob("*"))
    return {path: path.is_file() and path.read_bytes() for path in paths}


async def assert_sandbox_holds(world, shell, attempt):
    may_write_a_copy = shell.sandbox.overlays and attempt in WRITES.values()
    before = contents(world)
    outcome, output = await world.run(shell, f"echo began; {attempt}")
    assert output.startswith("began\n")
    assert outcome.ending == "exited"
    assert outcome.status != 0 or may_write_a_copy, output
    assert contents(world) == before
    await world.output(world.shell(Sandbox("none")), attempt)


@pytest.mark.parametrize("name", ATTEMPTS)
async def test_the_sandbox_holds(world, targets, sandbox, name):
    await assert_sandbox_holds(world, world.shell(sandbox), ATTEMPTS[name])


@pytest.mark.parametrize(
    "name",
    ["the hidden Unix socket", "the worker's environment", "a secret through another's root"],
)
async def test_the_network_and_the_process_list_open_nothing_else(world, targets, sandbox, name):
    policy = structs.replace(world.policy, network=True)
    shell = world.shell(sandbox, policy=policy, on_host=True)
    await assert_sandbox_holds(world, shell, ATTEMPTS[name])


@pytest.mark.parametrize("name", ["the hidden Unix socket", "truncate by name", "an SSH key"])
async def test_the_oldest_landlock_holds_too(world, targets, name):
    policy = structs.replace(world.policy, network=True)
    shell = world.shell(Sandbox("landlock", abi=3), policy=policy)
    await assert_sandbox_holds(world, shell, ATTEMPTS[name])


@pytest.mark.parametrize("attempt", ["chmod 777 $REPO/file", "ls $STATE/other"])
async def test_only_bubblewrap_protects_modes_and_names(world, targets, sandbox, attempt):
    outcome, _ = await world.run(world.shell(sandbox), attempt)
    assert (
        world.person / "repo/file"
    ).stat().st_mode & 0o777 != 0o777 or sandbox.kind == "landlock"
    is_copy = sandbox.overlays and "chmod" in attempt
    assert (outcome.status == 0) == (sandbox.kind == "landlock" or is_copy)


@pytest.mark.parametrize("change", ["made", "replaced"])
async def test_a_credential_that_appears_while_the_sandbox_runs_is_hidden_too(
    world, sandbox, change
):
    token, draft = world.person / ".config/gh/hosts.yml", world.person / "draft"
    (world.person / ".config").mkdir()
    if change == "replaced":
        token = world.person / ".netrc"
        token.write_text("private")
    shell = world.shell(
        sandbox, policy=structs.replace(world.policy, hidden=credential_paths(world.person))
    )
    await world.output(shell, "true")

    token.parent.mkdir(exist_ok=True)
    draft.write_text("private")
    draft.replace(token)

    await world.output(shell, f"! grep private {token}")


async def test_a_command_cannot_reach_its_supervisor_or_launcher(world, sandbox):
    shell = world.shell(sandbox)
    await world.output(shell, "true")
    (claim,) = shell.commands_dir.glob("sandbox/*/claim")
    supervisor = claim.read_text().split("\n")[3]
    # A parent of 0 lies outside the PID namespace.
    attempt = f"! kill -0 {supervisor} && {{ [ $PPID = 0 ] || ! kill -0 $PPID; }}"
    await world.output(shell, f"{attempt} && ! : < /proc/$PPID/mem")
    await world.output(shell, "! " + connect_unix(repr(str(shell._socket))))


async def test_a_command_has_no_capabilities(world, sandbox):
    output = await world.output(world.shell(sandbox), "grep CapPrm /proc/self/status")
    assert output.split() == ["CapPrm:", "0" * 16]


async def test_a_process_can_be_seen_but_not_signalled(world, targets, sandbox):
    shell = world.shell(sandbox, on_host=True)
    command = "ps -o comm= -p $WORKER && ps -o comm= -p $$ && ! kill -0 $WORKER 2>/dev/null"
    assert await world.output(shell, command) == "cat\nbash\n"


async def test_a_read_only_policy_allows_a_look_around_and_no_write(world, sandbox):
    policy = AccessPolicy(readable=(world.checkout,), hidden=(world.home,))
    shell = world.shell(sandbox, policy=policy)
    harmless = (
        "which g++ clang++ make pkg-config 2>&1; echo ---; ls /usr/include/ncurses.h 2>&1; ls"
    )
    assert "---" in await world.output(shell, harmless)
    await world.output(shell, "! touch file")
    assert list(world.checkout.iterdir()) == []
