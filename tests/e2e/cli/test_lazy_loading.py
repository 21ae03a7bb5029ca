"""A command imports only what it needs."""

import importlib
import pkgutil
import subprocess

import click
import pytest

from ops import cli
from tests.e2e.fleet.support import finished_run

# Runs the command line, then prints the name of every module that it imported.
PROGRAM = """
import atexit, sys
from ops.cli import main
atexit.register(lambda: print(*sys.modules, file=sys.stderr))
main()
"""
COMPLETE = {"_PERENNIAL_COMPLETE": "bash_complete", "COMP_CWORD": "1"}


def run(shell, *arguments, **variables):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    process = shell.spawn("python", "-c", PROGRAM, *arguments, env=shell.env | variables, **pipes)
    output, modules = process.stdout.read(), process.stderr.read()
    return output, set(modules.split())


@pytest.mark.parametrize(
    ("arguments", "variables", "says"),
    [
        (["--help"], {}, "Steer a live run."),
        (["--version"], {}, "perennial 0."),
        ([], COMPLETE | {"COMP_WORDS": "perennial st"}, "plain,status\n"),
    ],
)
def test_help_version_and_completion_import_no_command(shell, arguments, variables, says):
    output, modules = run(shell, *arguments, **variables)

    assert says in output and "stream" not in output
    assert {name for name in modules if name.startswith("ops")} == {"ops", "ops.cli"}


def test_a_commands_options_are_completed(shell):
    variables = COMPLETE | {"COMP_WORDS": "perennial say last - --ag", "COMP_CWORD": "4"}

    assert run(shell, **variables)[0] == "plain,--agent\n"


async def test_status_imports_none_of_the_slow_libraries(world, shell):
    view = await finished_run(world)

    output, modules = run(shell, "status", view.run.id, PERENNIAL_REDIS_URL=world.redis.url)

    assert "achieved" in output and "ops.cli.viewing" in modules
    assert not modules & {"anthropic", "genai_prices", "aiohttp", "rq", "PIL"}


def test_every_command_is_listed():
    names = [each.name for each in pkgutil.iter_modules(cli.__path__) if each.name != "__main__"]
    members = [
        m for name in names for m in vars(importlib.import_module(f"ops.cli.{name}")).values()
    ]
    defined = {each.name: each for each in members if isinstance(each, click.Command)}

    assert {listed.name: listed.load() for listed in cli.COMMANDS} == defined
