"""Reading a brief that a person wrote."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import structs

from events.documents import Brief
from events.errors import InputError
from judge.rules.brief import most_criteria, parse_brief
from ops.settings.textfiles import decode

BRIEF = Brief("Export CSV.", ("It opens in Excel", "Commas are quoted"), ("Do not change db/",))
CLEAN = BRIEF.markdown()
LINES = [
    *("# Goal", "## 验收", "Boundaries:", "- a", "  - b", "1. 完了", "```", "", "===", "> c"),
    *("<!--", "-->", "[d]: e", "**Done when**", "\tf", "<div>", "-"),
]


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
    text = decode(written, "the brief")
    brief = parse_brief(text)

    assert structs.replace(brief, source="") == BRIEF
    assert brief.markdown() == text.strip()


def test_nothing_in_a_brief_is_lost():
    brief = parse_brief(
        "# Title\n## Acceptance\n- Runs\n```\n# Goal\n```\n## Background\nIt is old."
    )

    assert brief.goal == "# Title\n## Background\nIt is old."
    assert brief.acceptance == ("Runs\n```\n# Goal\n```",)


def test_a_brief_without_a_goal_is_refused():
    with pytest.raises(InputError, match="no goal"):
        parse_brief("## Boundaries\n- Be quick")


def test_a_line_in_another_language_is_no_heading_for_having_an_english_word():
    text = "# 受け入れ条件\n1. 完了した項目の状態を done に変える\n2. 一覧に出す"
    assert parse_brief(text).goal == text


def test_paths_survive_editing():
    brief = Brief("Export CSV.", protect=("db/", "*.lock", "__init__.py"), only=("**/src/*.py",))
    assert parse_brief(brief.markdown()) == brief


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from(LINES)))
def test_any_brief_reaches_agents_as_it_was_written(lines):
    text = "\n".join(["Make it so.", *lines])
    assert parse_brief(text).markdown() == text.strip()


@pytest.mark.parametrize("marker", ["{}. ", "{}、", "（{}）", "- "])  # noqa: RUF001
def test_the_number_of_criteria_follows_the_size_of_a_brief_in_any_language(marker):
    items = [f"{marker.format(n)}第{n}项可以使用" for n in range(1, 11)]
    assert most_criteria(parse_brief("\n".join(["## 验收", *items]))) >= 10
    assert most_criteria(Brief("修复登录。")) == 5


@pytest.mark.parametrize(
    "written",
    [
        '## Protected paths\n- `db/` (the schema)\n- "lib/"',
        "## Protected paths\n- db/ (the schema)\n- lib/",
        "## Protected paths\n- `db/` and `lib/`",
        "## Protected paths\n```\ndb/\nlib/\n```",
        "Protected paths: db/, lib/",
    ],
)
def test_paths_are_read_as_people_list_them(written):
    assert parse_brief(f"Export CSV.\n\n{written}").protect == ("db/", "lib/")
