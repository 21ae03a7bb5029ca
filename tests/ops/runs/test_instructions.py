"""Reading a project's skills."""

import pytest

from ops.runs.instructions import Skill, parse_skill


@pytest.mark.parametrize(
    "text",
    [
        "---\nname: pdf\ndescription: 'Forms: fill them'\n---\nBody",
        "\n---  \nName: pdf\nDescription: Forms: fill them\n---",
        "---\ndescription: >\n  Forms:\n  fill them\n---\n",
        "# PDF\n\nForms: fill them\n",
    ],
)
def test_a_skill_is_read_as_people_write_it(text):
    assert parse_skill(text, "pdf") == Skill("pdf", "Forms: fill them")
