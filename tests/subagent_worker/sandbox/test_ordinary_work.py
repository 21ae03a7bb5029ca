"""Real tools, inside each sandbox. Packages are local, so that no registry is needed."""

import json
import os
from pathlib import Path

import pytest
from msgspec import structs

from subagent_worker.sandbox import Sandbox, denial_hint, private
from tests.support.machine import make_wheel


@pytest.fixture
def shell(world, sandbox):
    if not sandbox.overlays:
        world.env |= private.cache_variables(world.env, world.cache)
    return world.shell(sandbox)


@pytest.fixture
def wheel(world):
    return make_wheel(world.checkout, "greeting", "print('hello')").name


async def test_pip(world, shell, wheel):
    bundled = "import ensurepip, glob; print(*glob.glob(ensurepip.__path__[0] + '/*/pip*.whl'))"
    command = f"""set -e
        python -m venv --without-pip env
        env/bin/python "$(python -c "{bundled}")/pip" install -q --no-index {wheel}
        env/bin/python -m greeting"""
    assert (await world.output(shell, command)).endswith("hello\n")


async def test_uv(world, shell, wheel):
    shell.env["PYENV_ROOT"] = os.environ.get("PYENV_ROOT", str(Path.home() / ".pyenv"))
    command = f"""set -e
        uv venv -q --offline --python "$(which python)" env
        uv pip install -q --offline --python env {wheel}
        env/bin/python -m greeting"""
    assert (await world.output(shell, command)).endswith("hello\n")
    assert list(world.person.iterdir()) == []


async def test_npm(world, shell):
    package = world.checkout / "package"
    package.mkdir()
    (package / "package.json").write_text(json.dumps({"name": "greeting", "version": "1.0.0"}))
    (package / "index.js").write_text("console.log('hello')")
    command = """set -e
        tar czf greeting.tgz package && echo {} > package.json
        npm install --offline --no-audit --no-fund --no-update-notifier ./greeting.tgz
        node -e 'require("greeting")'"""
    assert (await world.output(shell, command)).endswith("hello\n")
    assert list(world.person.iterdir()) == []


async def test_a_file_can_be_renamed_into_another_folder(world, shell):
    await world.output(shell, "mkdir b; touch a; python -c \"import os; os.rename('a', 'b/a')\"")


async def test_make_and_a_c_compiler(world, shell):
    (world.checkout / "hello.c").write_text('#include <stdio.h>\nint main() { puts("hello"); }')
    assert await world.output(shell, "make -s hello && ./hello") == "hello\n"


async def test_git_commit_with_the_persons_identity(world, shell):
    (world.person / ".gitconfig").write_text("[user]\nname = Ada\nemail = ada@example.com\n")
    command = (
        "git init -qb main && touch a && git add a && git commit -qm A && git log --format=%an"
    )
    assert await world.output(shell, command) == "Ada\n"


async def test_a_later_command_reaches_a_server_on_a_local_port(world, shell):
    serve = (
        "import socket; s = socket.create_server(('127.0.0.1', 0));"
        "print(s.getsockname()[1], flush=True); s.accept()[0].send(b'hello')"
    )
    server = await world.start(shell, f'python -c "{serve}"')
    await world.until(lambda: server.output().endswith("\n"))
    assert await world.output(shell, f"cat < /dev/tcp/127.0.0.1/{int(server.output())}") == "hello"


async def test_terminals_shared_memory_and_temporary_files(world, shell):
    command = """set -e
        python -c 'import os, multiprocessing; os.openpty(); multiprocessing.Lock()'
        echo kept > $TMPDIR/note; mktemp > /dev/null; cat <(echo hello) > /dev/stdout"""
    assert await world.output(shell, command) == "hello\n"
    assert await world.output(shell, "cat $TMPDIR/note") == "kept\n"


async def test_caches_are_writable_and_toolchains_stay_in_reach(world, shell):
    (world.person / ".cargo/bin").mkdir(parents=True)
    (world.person / ".cargo/bin/tool").write_text("tool\n")
    caches = '"${XDG_CACHE_HOME:-$HOME/.cache}/a" "${CARGO_HOME:-$HOME/.cargo}/registry"'
    assert await world.output(shell, f"mkdir -p {caches} && cat ~/.cargo/bin/tool") == "tool\n"
    assert [path.name for path in world.person.rglob("*")] == [".cargo", "bin", "tool"]


async def test_a_denied_write_names_the_setting_that_then_allows_it(world, sandbox):
    (world.root / "opt").mkdir()
    _, output = await world.run(world.shell(sandbox), f"mkdir {world.root}/opt/bin")
    assert "--allow-write" in denial_hint(output, sandbox)
    policy = structs.replace(world.policy, writable=(*world.policy.writable, world.root / "opt"))
    await world.output(world.shell(sandbox, policy=policy), f"mkdir {world.root}/opt/bin")
    assert (world.root / "opt/bin").is_dir()


def test_other_output_gets_its_own_hint_or_none():
    bubblewrap = Sandbox("bubblewrap")
    assert "`network`" in denial_hint("connect: Network is unreachable", bubblewrap)
    assert denial_hint("3 tests failed: Permission denied", bubblewrap) == ""
