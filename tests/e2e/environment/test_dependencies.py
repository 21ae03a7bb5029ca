"""Dependencies follow the manifests, and are installed once. Packages are local files."""

import io
import json
import subprocess
import sys
import tarfile

import pytest

from ops.runs import status
from tests.support.machine import make_wheel
from tests.support.scripts import bash, dispatch, play, report, write

NPM = "npm install --offline --no-audit --no-fund --no-update-notifier"
TEST = {"test": "node test.js"}


def installs(view):
    """How often a tool or `setup` was run."""
    return len(
        [
            *view.files.commands_dir.glob("install-*/[ts][oe]*"),
            *view.files.commands_dir.glob("*/setup-*"),
        ]
    )


@pytest.fixture
def tarball(world, tmp_path):
    """An npm package outside the project, which stands for a registry."""
    files = {"package.json": '{"name": "ms", "version": "1.0.0"}', "index.js": "exports.ok = true"}
    with tarfile.open(tmp_path / "ms.tgz", "w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(f"package/{name}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    world.files({".gitignore": "node_modules\n", "test.js": "require('./index.js')"})
    world.files({"package.json": json.dumps({"name": "app", "scripts": TEST})})
    return tmp_path / "ms.tgz"


def adds(tarball, then=""):
    use = "echo \"require('assert')(require('ms').ok)\" > index.js"
    return [bash(f"{NPM} {tarball} && {use} && {then or 'true'}"), report()]


async def test_a_new_dependency_is_installed_once_and_not_from_the_agents_folder(
    world, tarball, machine
):
    script = play(
        lead=[dispatch("adder"), [dispatch("user one"), dispatch("user two")], report()],
        adder=adds(tarball, then="echo 'throw 1' > node_modules/ms/index.js"),
        user=[lambda r: bash(f"node test.js && touch {r.opening.split()[1]}.js"), report()],
    )

    view = await world.run(script, "npm test", "node test.js && ls one.js two.js", flags=machine)

    assert view.run.state == "achieved", status.status(view)
    assert installs(view) == 1 and not (world.project / "node_modules").exists()


async def test_a_setup_that_only_installs_is_run_once_for_each_set_of_manifests(world, tarball):
    (world.project / "package.json").write_text(json.dumps({"name": "app", "scripts": TEST}))
    script = play(
        lead=[dispatch("adder"), dispatch("user"), report()],
        adder=adds(tarball),
        user=[bash("node test.js && touch used.js"), report()],
    )
    setup = f"{NPM} && mkdir -p node_modules"

    view = await world.run(script, "npm test && ls used.js", flags={"setup": setup})

    assert view.run.state == "achieved" and installs(view) == 2


@pytest.mark.parametrize(
    "setup",
    [
        "mkdir -p node_modules && cp src/answer node_modules/answer",
        "mkdir -p node_modules && cat src/* > node_modules/answer",
        "mkdir -p node_modules out && ln -s ../out/answer node_modules && cp src/answer out",
    ],
)
async def test_what_setup_made_from_the_sources_is_never_stale(world, setup):
    world.files({".gitignore": "node_modules\nout\n", "src/answer": "41\n"})
    changed = "src/more" if "*" in setup else "src/answer"
    script = play(subagent=[write(changed, "42\n"), report()])

    view = await world.run(script, "grep 42 node_modules/answer", solo=True, flags={"setup": setup})

    assert view.run.state == "achieved"


async def test_work_that_breaks_the_setup_fails_and_goes_back(world):
    world.files({".gitignore": "app\n", "app.c": "int main() { return 1; }\n"})
    script = play(subagent=[write("app.c", "this is not C"), report()])

    view = await world.run(script, "./app", solo=True, flags={"setup": "make app", "rounds": 1})

    assert view.run.state == "not_achieved"
    assert "`make app` failed" in view.text(view.run.findings["c1"].evidence)


async def test_a_dependency_that_cannot_be_installed_is_never_achieved(world, tarball):
    manifest = {"name": "app", "scripts": TEST, "dependencies": {"gone": "file:/no/such.tgz"}}
    script = play(
        subagent=[[write("package.json", json.dumps(manifest)), write("index.js", "")], report()]
    )

    view = await world.run(script, "npm test", solo=True)

    assert view.run.state == "waiting"
    assert "Installing the dependencies failed" in status.status(view)["question"]["details"]


async def test_an_install_hook_that_makes_the_check_pass_is_put_to_the_person(world, tarball):
    hook = {"postinstall": "echo > node_modules/wanted.js"}
    manifest = {"name": "app", "scripts": TEST | hook, "dependencies": {"ms": f"file:{tarball}"}}
    script = play(subagent=[write("package.json", json.dumps(manifest)), report()])

    view = await world.run(script, "node -e \"require('wanted')\"", solo=True)

    assert view.run.state == "waiting" and "package.json" in status.reason(view)


@pytest.fixture
def wheels(world, tmp_path):
    make_wheel(tmp_path / "wheels", "greeting", "WORD = 'hello'")
    world.setenv(PIP_NO_INDEX=1, PIP_FIND_LINKS=tmp_path / "wheels", UV_PYTHON=sys.executable)
    world.setenv(UV_FIND_LINKS=tmp_path / "wheels", UV_OFFLINE=1)
    world.files({".gitignore": ".venv\n"})


async def test_a_uv_project_gains_a_dependency_and_the_persons_venv_does_not(
    world, wheels, machine
):
    project = (
        '[project]\nname = "app"\nversion = "1"\ndependencies = []\n[tool.uv]\nno-index = true\n'
    )
    (world.project / "pyproject.toml").write_text(project)
    subprocess.run(["uv", "sync", "-q"], cwd=world.project, check=True)
    world.files({})
    script = play(subagent=[bash("uv add -q greeting"), report()])

    view = await world.run(
        script, ".venv/bin/python -c 'import greeting'", solo=True, flags=machine
    )

    assert view.run.state == "achieved", status.status(view)
    assert not list(world.project.glob(".venv/lib/*/site-packages/greeting*"))


async def test_pip_installs_into_an_environment_under_home_for_the_run_alone(world, wheels, home):
    subprocess.run(["uv", "venv", "-q", home / "envs/app"], check=True)
    world.setenv(PATH=f"{home}/envs/app/bin:{world.session.config.environment['PATH']}")
    script = play(subagent=[write("requirements.txt", "greeting\n"), report()])

    view = await world.run(script, "python3 -c 'import greeting'", solo=True)

    assert view.run.state == "achieved", status.status(view)
    assert not list(home.glob("envs/app/lib/*/site-packages/greeting*"))


async def test_an_installed_copy_of_a_local_package_follows_its_sources(world, tarball):
    manifest = {"name": "app", "scripts": TEST, "dependencies": {"lib": "file:lib"}}
    world.files({"package.json": json.dumps(manifest), ".npmrc": "install-links=true\n"})
    world.files({"lib/package.json": '{"name": "lib", "version": "1.0.0"}', "lib/index.js": ""})
    subprocess.run(NPM.split(), cwd=world.project, check=True)
    script = play(
        lead=[dispatch("first"), dispatch("second"), dispatch("breaker"), report()],
        first=[write("lib/index.js", "exports.n = 1"), report()],
        second=[
            [bash("node -p \"require('lib').n\""), write("index.js", "require('lib')")],
            report(),
        ],
        breaker=[write("lib/index.js", "throw 'broken'"), report()],
    )

    view = await world.run(script, "npm test", flags={"rounds": 1})

    assert world.requests("second")[1].results[0].text == "1"
    assert view.run.state == "not_achieved" and "broken" in view.text(
        view.run.findings["c1"].evidence
    )


async def test_an_empty_folder_gains_a_dependency_that_is_installed_once(world, tarball, tmp_path):
    world.project = tmp_path / "empty"
    world.project.mkdir()
    script = play(
        lead=[dispatch("adder"), dispatch("user"), report()],
        adder=[bash("npm init -y"), *adds(tarball)],
        user=[bash("node index.js && touch used.js"), report()],
    )

    view = await world.run(script, "node index.js && ls used.js")

    assert view.run.state == "achieved" and installs(view) == 1


async def test_with_npm_ci_as_the_setup_a_new_dependency_is_no_tampering(world, tarball):
    subprocess.run(NPM.split(), cwd=world.project, check=True, capture_output=True)
    world.files({})
    flags = {"setup": NPM.replace("install", "ci")}

    view = await world.run(play(subagent=adds(tarball)), "npm test", solo=True, flags=flags)

    shown = status.status(view)
    assert (shown["state"], shown["criteria"][0]["by"]) == ("achieved", "check")


async def test_uv_builds_the_project_again_after_its_description_changes(world):
    project = """\
        [project]
        name = "app"
        version = "1"
        description = "old"
        license-files = ["LICENSE"]
        [build-system]
        requires = ["uv_build"]
        build-backend = "uv_build"
        [tool.uv]
        no-index = true
    """
    world.files({"pyproject.toml": project, "LICENSE": "Free.\n", "src/app/__init__.py": ""})
    subprocess.run(["uv", "sync", "-q"], cwd=world.project, check=True)
    world.files({})
    script = play(subagent=[bash('sed -i \'s/"old"/"new"/\' pyproject.toml'), report()])
    is_new = "from importlib.metadata import metadata; assert metadata('app')['Summary'] == 'new'"

    view = await world.run(script, f'uv run python -c "{is_new}"', solo=True)

    assert view.run.state == "achieved", status.status(view)
    (installed,) = world.project.glob(".venv/lib/*/site-packages/app-1.dist-info/METADATA")
    assert "Summary: old" in installed.read_text()
