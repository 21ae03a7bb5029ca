"""The commands that write, show and approve settings."""

import re


def test_init_config_trust_version_and_completion(shell):
    assert shell.perennial("init").returncode == 0
    assert shell.perennial("init").returncode == 2
    (shell.project / "perennial.toml").write_text('redis_url = "redis://:hunter2@localhost"')

    assert shell.json("config")["redis_url"] == {"value": None, "source": "default"}
    shell.perennial("trust")

    assert shell.json("config")["redis_url"]["value"] == "redis://***@localhost"
    assert re.fullmatch(r"perennial \d+\.\d+\.\d+\n", shell.perennial("--version").stdout)
    assert "_PERENNIAL_COMPLETE" in shell.perennial("completion", "bash").stdout
    words = {
        "_PERENNIAL_COMPLETE": "bash_complete",
        "COMP_WORDS": "perennial res",
        "COMP_CWORD": "1",
    }
    assert shell.perennial(**words).stdout == "plain,resume\n"
