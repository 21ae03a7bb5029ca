"""The docs say what the code does."""

import re
import runpy
import shlex
import subprocess
from pathlib import Path

import click
import pytest

from ops.cli import perennial
from ops.settings.parsing import parse_file
from ops.stack import programs

ROOT = Path(__file__).parents[1]
WORKFLOW = ROOT / "docs" / "perennial.yml"
PAGES = {
    str(path.relative_to(ROOT)): path for path in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]
}


def blocks(page, *languages):
    found = re.findall(
        r"^ *```(\w*)\n(.*?)^ *```", PAGES[page].read_text(), re.DOTALL | re.MULTILINE
    )
    return [text for language, text in found if language in languages]


def test_the_reference_is_up_to_date():
    for path, text in runpy.run_path(str(ROOT / "docs" / "reference.py"))["pages"]().items():
        assert path.read_text() == text, "Run: python docs/reference.py"


def test_every_command_in_the_docs_is_one_that_the_cli_takes():
    examples = [text for page in PAGES for text in blocks(page, "sh", "bash", "yaml")]
    lines = [
        line
        for text in (*examples, WORKFLOW.read_text())
        for line in re.findall(
            r"(?:^|[ /])perennial ([a-z]+\b.*)", text.replace("\\\n", ""), re.MULTILINE
        )
    ]
    assert len(lines) > 20
    for line in lines:
        words = shlex.split(re.split(r" (?:&&?|\|\|?|>>?) ?|\)\"", line)[0], comments=True)
        command = perennial.commands[words[0]].load()
        command.make_parser(click.Context(command)).parse_args(words[1:])


def test_actionlint_accepts_the_workflow(tmp_path):
    actionlint = programs.find(programs.Program("actionlint", ("actionlint",), (1, 7)))
    (broken := tmp_path / "broken.yml").write_text(
        WORKFLOW.read_text().replace("labeled", "tagged")
    )

    assert subprocess.run([actionlint, WORKFLOW]).returncode == 0
    assert subprocess.run([actionlint, broken], capture_output=True).returncode == 1


def test_every_settings_example_loads(tmp_path):
    examples = [text for page in PAGES for text in blocks(page, "toml")]
    assert examples
    for text in examples:
        (tmp_path / "perennial.toml").write_text(text)
        assert parse_file(tmp_path / "perennial.toml")


@pytest.mark.parametrize("page", sorted(PAGES))
def test_every_link_leads_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", PAGES[page].read_text())

    assert [each for each in targets if not (PAGES[page].parent / each).exists()] == []
