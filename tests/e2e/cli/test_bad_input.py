"""Bad input gets one clear line with the fix, before any money is spent."""

import pytest

from tests.support.scripts import play

RUN = ["run", "--no-clarify"]


@pytest.mark.parametrize(
    ("arguments", "variables", "says"),
    [
        ([*RUN, "task"], {"ANTHROPIC_API_KEY": ""}, "Set ANTHROPIC_API_KEY"),
        ([*RUN, "task"], {"ANTHROPIC_API_KEY": "wrong"}, "refused the key"),
        ([*RUN, "task", "--model", "claude-opsu-5-5"], {}, "Did you mean claude-opus-5-5"),
        ([*RUN, " \n"], {}, "The task is empty"),
        (RUN, {}, "The task is empty"),
        ([*RUN, "-"], {}, "The task is empty"),
        ([*RUN, "@absent.md"], {}, "absent.md: No such file"),
        ([*RUN, "task", "--brief", "absent.md"], {}, "Cannot read the brief"),
        ([*RUN, "task", "--check", ""], {}, "A --check is empty"),
        ([*RUN, "task", "--budget", "lots"], {}, "--budget: budget cannot be 'lots'"),
        ([*RUN, "task", "--rounds", "0"], {}, "--rounds: rounds cannot be '0'"),
        ([*RUN, "task"], {"PERENNIAL_REDIS_URL": "unix:///absent/redis"}, "Cannot reach Redis"),
        ([*RUN, "task"], {"PERENNIAL_REDIS_URL": "localhost"}, "not a Redis URL"),
        (["list"], {"PERENNIAL_LEASE_SECONDS": "soon"}, "PERENNIAL_LEASE_SECONDS"),
        (["list"], {"PERENNIAL_HOME": "/dev/null/home"}, "Set PERENNIAL_HOME"),
        (["status", "nope"], {}, "There is no run"),
    ],
)
def test_one_line_and_exit_status_2(shell, arguments, variables, says):
    shell.serve(play())
    del shell.env["ANTHROPIC_CONFIG_DIR"]  # With it and a key, the SDK warns.

    done = shell.perennial(*arguments, **variables)

    assert (done.returncode, done.stdout, shell.api.requests) == (2, "", [])
    assert len(done.stderr.splitlines()) == 1 and says in done.stderr
    assert not list(shell.home.glob("runs/*"))
