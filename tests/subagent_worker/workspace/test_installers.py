"""Which tool is chosen, as a pure function of the manifests."""

from dataclasses import replace

import pytest

from subagent_worker.workspace.installers import ProjectState, script

NODE = ('{"scripts": {}}', '{"dependencies": {"ms": "1"}}')
PYTHON = (
    '[project]\ndependencies = ["old"]',
    '[project]\ndependencies = ["old", "new>=1"]\noptional-dependencies.test = ["t"]\n'
    'optional-dependencies.gpu = ["huge"]',
)


def commands(changed, files=(), versions=("", ""), **more):
    before, after = (lambda _, text=text: text.encode() for text in versions)
    project = ProjectState(
        [changed], {changed, *files}, before, after, (), "", "", "", (), True, (), {}
    )
    lines = script(replace(project, **more)).splitlines()
    return [line.removeprefix("(cd ./")[:-1] for line in lines if line.startswith("(cd ")]


@pytest.mark.parametrize(
    ("lock", "wanted"),
    [
        ("package-lock.json", "; npm install"),
        ("pnpm-lock.yaml", "; CI=true pnpm install"),
        ("yarn.lock", "; yarn install"),
        ("web/yarn.lock", "web; yarn install"),
        ("none", "web; npm install"),
    ],
)
def test_the_nearest_lock_file_names_the_tool(lock, wanted):
    (command,) = commands("web/package.json", [lock], NODE)
    assert command.startswith(wanted)


def test_a_python_project_gets_what_its_tests_need_from_its_own_tool():
    def chosen(*files, **more):
        return commands("pyproject.toml", files, PYTHON, **more)

    assert chosen("uv.lock", programs=["uv"]) == ["; uv sync --inexact --extra test"]
    assert chosen("poetry.lock", programs=["poetry"]) == ["; poetry install --no-interaction"]
    assert chosen("uv.lock") == ["; pip_install python3 'new>=1' t"]
    assert chosen(venvs=[".venv"]) == ["; pip_install ./.venv/bin/python 'new>=1' t"]
    assert chosen(commands="venv/bin/pytest")[0] == "; python3 -m venv ./venv"


@pytest.mark.parametrize(
    ("changed", "versions", "more"),
    [
        ("src/app.py", PYTHON, {}),
        ("package.json", ('{"version": "1"}', '{"version": "2"}'), {}),
        ("package.json", NODE, {"setup": "npm ci"}),
        ("examples/one/package.json", NODE, {}),
        ("docs/requirements.txt", PYTHON, {}),
        ("requirements/typing.txt", PYTHON, {}),
        ("pyproject.toml", ("[project", "project = 3"), {}),
    ],
)
def test_nothing_is_installed_without_need(changed, versions, more):
    assert commands(changed, (), versions, **more) == []


def test_a_copy_of_the_project_in_its_venv_is_replaced_by_the_runs_own():
    assert commands("a.py", installed_copies={"./.": "./.venv/bin/python"}) == [
        "; pip_install ./.venv/bin/python --no-deps --editable ./."
    ]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("setup.py", "NEEDS = ['six>=1']\nopen('hook.pth', 'w')\nsetup(install_requires=NEEDS)"),
        ("setup.cfg", "[options]\ninstall_requires =\n    six>=1\n"),
    ],
)
def test_setuptools_files_are_read_and_never_run(name, text):
    assert commands(name, (), ("", text)) == ["; pip_install python3 'six>=1'"]


def test_a_setup_that_only_builds_leaves_the_installing_to_us():
    assert commands("requirements/web.txt", setup="pip install --no-deps -e .") == [
        "; pip_install python3 --requirement ./requirements/web.txt"
    ]
