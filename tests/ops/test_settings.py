"""Where settings come from, how mistakes are reported, and what a repository may set."""

import re

import click
import pytest

from events.errors import InputError
from ops.cli import perennial
from ops.settings import Settings, load, mcp, trust
from ops.settings.credentials import command_environment
from ops.settings.explaining import template
from tests.support.machine import clean_environment, commit_files


@pytest.fixture
def loading(tmp_path):
    project = tmp_path / "project"
    commit_files(project, {"sub/file": ""})

    def loaded(toml=None, flags=None, **variables):
        if toml is not None:
            (project / "perennial.toml").write_bytes(
                toml if isinstance(toml, bytes) else toml.encode()
            )
        return load(project / "sub", flags, clean_environment(tmp_path) | variables)

    loaded.project = project
    return loaded


def test_flag_environment_repository_user_default(loading, tmp_path):
    user = tmp_path / "config" / "perennial" / "config.toml"
    user.parent.mkdir(parents=True)
    user.write_text("rounds = 1\nparallel = 1\nquestions = 1\nslots = 1\n")

    config = loading(
        "rounds = 2\nparallel = 2\nquestions = 2\n",
        {"rounds": "4"},
        PERENNIAL_ROUNDS="3",
        PERENNIAL_PARALLEL="3",
    )

    found = config.settings
    assert (found.rounds, found.parallel, found.questions, found.slots, found.budget) == (
        4,
        3,
        2,
        1,
        50,
    )
    assert config.sources == {
        "rounds": "--rounds",
        "parallel": "PERENNIAL_PARALLEL",
        "questions": str(loading.project / "perennial.toml"),
        "slots": str(user),
    }


@pytest.mark.parametrize(
    "written",
    [
        b'\xef\xbb\xbfbudget = 5\r\n\r\nmax_hours = 2\r\nhide = ["x"]\r\n',
        'budget = 5\nmax_hours = 2\nhide = ["x"]'.encode("utf-16"),
        b'Budget = "$5"\nMAX-HOURS =\xa0"2"\nhide = "x"  # caf\xe9\n',
    ],
)
def test_a_file_as_people_save_it_works_like_a_clean_one(loading, written):
    assert loading(written).settings == Settings(budget=5, max_hours=2, hide=("x",))


@pytest.mark.parametrize(
    ("toml", "says"),
    [
        (
            "# modle = 1\n\nmodle = 'x'",
            "line 3: there is no setting 'modle' here. Did you mean 'model'?",
        ),
        (
            "[roles.lead]\neffort = 'high'\n[roles.judge]\nefort = 'low'",
            "line 4: .*Did you mean 'effort'",
        ),
        ("[roles.lead]\nrounds = 2", "line 2: .*Move it above the first"),
        ("[[workflows.a.steps]]\nname = 'x'\ngaet = 'y'", "line 3: .*Did you mean 'gate'"),
        ("\nsandbox = 'jail'", "line 2: sandbox cannot be 'jail'. Use one of auto, bubblewrap"),
        ("budget = -1", 'line 1: budget cannot be -1. Use a number above 0, or "none"'),
        ("model = opus", "not valid TOML.*line 1"),
        ("[roles.a]\nprompt_file = '../../secret.txt'", "prompt_file must name"),
    ],
)
def test_a_mistake_names_its_line_and_the_fix(loading, toml, says):
    with pytest.raises(InputError, match=says):
        loading(toml)


@pytest.mark.parametrize(
    "risky", ['sandbox = "none"', 'allow_write = ["~"]', 'notify_command = "x"', 'pass_env = ["*"]']
)
def test_a_repository_cannot_widen_the_sandbox_until_it_is_approved_as_it_stands(loading, risky):
    config = loading(f"rounds = 2\n{risky}")
    assert config.settings == Settings(rounds=2)

    trust.approve(config.approvals, *config.unapproved)

    assert not loading(f"rounds = 5\n{risky}").unapproved
    assert loading().settings != Settings(rounds=5)
    assert loading(f'{risky}\nprovider = "vertex"').unapproved


def test_dotenv_is_read_as_honcho_reads_it_and_the_shell_wins(loading):
    lines = [
        "# keys",
        "export ANTHROPIC_API_KEY='sk-a b'",
        "PERENNIAL_ROUNDS=7",
        "PERENNIAL_SLOTS=7",
        "THEIRS=it's",
    ]
    (loading.project / ".env").write_text("\r\n".join(lines), encoding="utf-8-sig")

    config = loading(PERENNIAL_SLOTS="2")

    assert (config.settings.rounds, config.settings.slots) == (7, 2)
    assert (
        config.environment["ANTHROPIC_API_KEY"] == "sk-a b" and "THEIRS" not in config.environment
    )


def test_a_dotenv_that_came_with_the_repository_cannot_redirect_the_key(loading):
    (loading.project / ".env").write_text("ANTHROPIC_BASE_URL=http://127.0.0.1:9\n")
    assert "ANTHROPIC_BASE_URL" in loading(ANTHROPIC_API_KEY="mine").environment

    commit_files(loading.project, {})

    config = loading(ANTHROPIC_API_KEY="mine")
    assert "ANTHROPIC_BASE_URL" not in config.environment and config.unapproved


def test_commands_get_toolchain_variables_and_no_secrets(loading):
    variables = dict.fromkeys(
        ("CARGO_HOME", "CARGO_REGISTRY_TOKEN", "ANTHROPIC_API_KEY", "MY_FLAG", "OTHER"), "x"
    )

    seen = command_environment(loading(PERENNIAL_PASS_ENV="MY_*,ANTHROPIC_*", **variables))

    assert variables.keys() & seen.keys() == {"CARGO_HOME", "MY_FLAG"}


def test_every_line_of_the_template_is_valid_once_uncommented(loading):
    assert loading(template()).settings == Settings()

    uncommented = re.sub(r"(?m)^# (?=\w+ = |\[)", "", template())

    assert loading(uncommented).settings.roles["subagent"].effort == "high"


@pytest.mark.parametrize(
    "name", [name for name, each in perennial.commands.items() if not each.hidden]
)
def test_every_help_has_an_example(name):
    command = perennial.commands[name].load()

    assert re.search(
        rf"Examples?:.*perennial {name}", command.get_help(click.Context(command)), re.DOTALL
    )


def test_an_mcp_file_is_read_as_editors_save_it_and_secrets_stay_unexpanded(tmp_path):
    text = (
        '{\r\n // ours\r\n "servers": {"a": {"URL": "http://127.0.0.1/${TOKEN}", /* x */ },},\r\n}'
    )
    (tmp_path / ".mcp.json").write_text(text, encoding="utf-8-sig")
    config = load(tmp_path, environment=clean_environment(tmp_path) | {"TOKEN": "secret"})
    trust.approve(config.approvals, mcp.approval_wanted(config))

    assert mcp.servers(config, ["a"])["a"].url == "http://127.0.0.1/${TOKEN}"
    with pytest.raises(InputError, match="Did you mean 'a'"):
        mcp.servers(config, ["b"])
