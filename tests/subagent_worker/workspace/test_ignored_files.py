import os
import venv

import pytest

from subagent_worker.workspace import ignored_files
from tests.support.machine import wait_for

# What setuptools writes for an editable install, cut down to its working parts.
FINDER = """\
import importlib.util, sys
MAPPING: dict[str, str] = {{'app': '{source}/app'}}
class Finder:
    def find_spec(name, path=None, target=None):
        if name in MAPPING:
            return importlib.util.spec_from_file_location(name, MAPPING[name] + '/__init__.py')
sys.meta_path.append(Finder)
"""


def test_a_check_has_the_ignored_file_and_the_submodule(person, with_submodule, start):
    person.commit({".gitignore": "local.cfg\n"}).write({"local.cfg": "setting\n"})
    run = start()
    judges_copy = run.agent(run.work("echo two > lib/lib.py"))
    assert judges_copy.sh("cat local.cfg lib/lib.py; git status --porcelain") == "setting\ntwo"


def test_an_edit_to_an_ignored_file_stays_in_its_checkout_and_is_reported(person, start):
    person.commit({".gitignore": "local.cfg\ndata/\n"}).write({"local.cfg": "1", "data/a": "1"})
    before = person.contents()
    run = start()
    agent = run.agent()
    wait_for(lambda: any(agent.checkout.touched(agent.write({"local.cfg": "2"}) / "local.cfg")))
    agent.write({"data/b": "2", ".gitignore": ""})
    assert run.changed(agent.snapshot()) == {".gitignore": "modified"}
    assert agent.checkout.left_out() == ["data/b", "local.cfg"]
    agent.reset(run.base)
    assert agent.contents() == person.contents() == before


def test_huge_data_is_linked_and_dependencies_are_copied_whatever_their_size(
    person, start, monkeypatch
):
    monkeypatch.setattr(ignored_files, "HUGE_BYTES", 10_000)
    person.commit({".gitignore": "data/\nnode_modules/\n"})
    person.write({"data/set/a": bytes(20_000), "node_modules/big/a": bytes(20_000)})
    agent = start().agent()
    assert (agent / "data").readlink() == person / "data"
    agent.sh("echo 1 > node_modules/big/a")
    assert (person / "node_modules/big/a").stat().st_size == 20_000


def test_output_under_any_name_is_known_by_its_likeness_to_the_sources(person, start):
    rules = "lib/\nsrc/b.js\nlocal/\nconfig.js\n"
    sources = ["package.json", "src/a.ts", "src/b.ts", "config.example.js"]
    person.commit({".gitignore": rules} | dict.fromkeys(sources, ""))
    person.write(dict.fromkeys(["lib/a.js", "src/b.js", "local/hosts.js", "config.js"], ""))
    origin = start().origin
    assert (origin.shared, origin.outputs) == (("config.js", "local"), ("lib", "src/b.js"))


@pytest.mark.parametrize("rules", ["", "build/\ndist/\nprogram\n*.so\n"])
def test_stale_outputs_are_not_shown(person, start, rules):
    person.commit({".gitignore": rules, "Makefile": ""})
    person.write(dict.fromkeys(["build/a", "dist/a", "program", "a.so", "a.o"], b"\x7fELF"))
    (person / "program").chmod(0o755)
    assert set(start().agent().contents()) == {".gitignore", "Makefile"}


def test_a_binary_that_nothing_builds_is_an_input(person, start):
    person.write({"puzzle": b"\x7fELF"}).sh("chmod +x puzzle")
    assert os.access(start().agent() / "puzzle", os.X_OK)


def test_workspace_packages_in_node_modules_are_the_checkouts_own(person, start):
    person.commit({"packages/ui/index.js": "old\n"}).write({"node_modules/dep/cli.js": "dep\n"})
    person.sh(
        """
        cd node_modules; mkdir @me .bin .cache
        ln -s ../../packages/ui @me/ui; ln -s "$PWD/../packages/ui" ui; ln -s ../dep/cli.js .bin/dep
        """
    )
    agent = start().agent().write({"packages/ui/index.js": "new\n"})
    output = agent.sh("cd node_modules; mkdir .cache; cat @me/ui/index.js ui/index.js .bin/dep")
    assert output.split() == ["new", "new", "dep"]
    assert not (agent / "node_modules/dep").is_symlink()  # npm would lock it as a link.


@pytest.mark.parametrize("hook", ["path", "finder"])
@pytest.mark.parametrize("place", ["my pröject/.venv", "elsewhere"])
def test_a_check_tests_the_runs_code_despite_an_editable_install(
    person, folder, start, place, hook
):
    person.commit({"src/app/__init__.py": "WHOSE = 'person'\n"})
    prefix = folder(place)
    venv.create(prefix.path, symlinks=True)
    packages = folder(next(prefix.path.glob("lib/*/site-packages")))
    packages.write({"dependency/__init__.py": "", "app.pth": f"{person / 'src'}\n"})
    record = "app-1.dist-info/direct_url.json"
    packages.write({record: f'{{"url": "{person.path.as_uri()}"}}'})
    if hook == "finder":
        finder = FINDER.format(source=person / "src")
        packages.write({"app.pth": "import __editable___app\n", "__editable___app.py": finder})
    program = "import app, dependency; print(app.WHOSE)"
    prefix.write({"bin/check": f"#!/bin/sh\nexec '{prefix.path}/bin/python' -c '{program}'\n"})
    (prefix / "bin/check").chmod(0o755)
    env = {"PATH": f"{prefix.path}/bin:{os.defpath}", "VIRTUAL_ENV": str(prefix.path)}
    env |= {"LC_ALL": "C.UTF-8", "PYTHONDONTWRITEBYTECODE": "1"}
    assert person.sh("check", env) == "person"

    run = start()
    copy = run.agent(run.work("echo \"WHOSE = 'run'\" > src/app/__init__.py"))
    assert copy.sh("check", copy.environment(env)) == "run"
    assert copy.sh(f"'{prefix.path}/bin/check'", copy.environment(env)) == "run"
    if place.endswith(".venv"):
        assert copy.sh(".venv/bin/check", env) == "run"
        assert copy.path.as_uri() in copy.sh(f"cat .venv/lib/*/site-packages/{record}")
        assert copy.snapshot() == copy.base


def test_only_paths_into_the_persons_directory_are_moved(person, start, tmp_path):
    (tmp_path / "alias").symlink_to(person.path)
    agent = start().agent()
    stay = {"SIBLING": f"{person.path}2/x", "URL": "http://host:1/x", "HOME": str(person.path)}
    env = {"PATH": f"/bin:{person / 'bin'}:", "PYTHONPATH": f"{tmp_path}/alias/src"}
    assert agent.environment(env | stay) == stay | {
        "PATH": f"/bin:{agent / 'bin'}:",
        "PYTHONPATH": str(agent / "src"),
    }


def test_a_venvs_scripts_run_in_a_checkout_whose_path_has_a_space(folder, start, tmp_path):
    person = folder("plain")
    venv.create(person / ".venv", symlinks=True)
    script = f"#!{person.path}/.venv/bin/python\nimport sys; print(sys.prefix)"
    person.write({".venv/bin/tool": script}).sh("chmod +x .venv/bin/tool")
    agent = start(person.path, home=tmp_path / "my home").agent()
    assert agent.sh(".venv/bin/tool") == str(agent / ".venv")


def test_output_is_known_in_a_tracked_folder_and_by_the_programs_that_it_holds(person, start):
    rules = "dist/*\n!dist/.gitkeep\nx86/\ntoolchain/\n"
    person.commit({".gitignore": rules, "dist/.gitkeep": "", "Makefile": "", "app.c": ""})
    person.write({"dist/index.js": "", "x86/app": b"\x7fELF", "toolchain/cc": b"\x7fELF"})
    person.sh("chmod +x x86/app toolchain/cc")
    origin = start().origin
    assert (origin.shared, origin.outputs) == (("toolchain",), ("dist/index.js", "x86"))
