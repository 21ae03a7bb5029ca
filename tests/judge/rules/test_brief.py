"""Reading a brief that a person wrote."""

import pytest

from events.documents import Brief
from events.errors import InputError
from judge.rules.brief import parse_brief
from ops.settings.textfiles import decode

BRIEF = Brief("Export CSV.", ("It opens in Excel", "Commas are quoted"), ("Do not change db/",))
CLEAN = BRIEF.markdown()


@pytest.mark.parametrize(
    "written",
    [
        CLEAN.encode(),
        b"\xef\xbb\xbf" + CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\n\n").replace("- ", "* [ ] ").encode(),
        b"GOAL: Export CSV.\nAcceptance criteria:\n1. It opens\n   in Excel\n2) Commas are quoted\n"
        b"**Constraints**\nDo not change db/\n__Assumptions:__ none\n",
        b"Export CSV.\n<!-- a hint -->\n\nDone when\n=========\n"
        b"+ It opens in Excel\n+ Commas are quoted\n\n"
        b"### 3. Boundaries ###\n\t- Do not change db/\n-\n",
    ],
)
def test_a_brief_is_read_as_people_write_it(written):
    assert parse_brief(decode(written, "the brief")) == BRIEF


def test_nothing_in_a_brief_is_lost():
    brief = parse_brief(
        "# Title\n## Acceptance\n- Runs\n```\n# Goal\n```\n## Background\nIt is old."
    )

    assert brief.goal == "# Title\n## Background\nIt is old."
    assert brief.acceptance == ("Runs\n```\n# Goal\n```",)


def test_a_brief_without_a_goal_is_refused():
    with pytest.raises(InputError, match="no goal"):
        parse_brief("## Boundaries\n- Be quick")
