"""Reading a project's instructions, rules and skills."""

import os
from pathlib import PurePosixPath
from types import SimpleNamespace

import pytest

from ops.runs.instructions import gather
from ops.runs.instructions.discovery import Skill, parse_skill
from subagent_worker.tools.scoped_instructions import covering


@pytest.fixture
def root(tmp_path):
    (tmp_path / "project").mkdir()
    return tmp_path / "project"


@pytest.fixture
def project(root):
    def gathered(files, links=(), start="", listed=None, **options):
        for name, content in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
        for name, target in dict(links).items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).symlink_to(target)
        return gather(root, start, [*files, *links] if listed is None else listed, **options)

    return gathered


def shown_for(found, path):
    spec = SimpleNamespace(instructions={}, scoped_instructions=found.scoped)
    return "\n".join(each.text for each in covering(spec, PurePosixPath(path)))


def skill(description, more=""):
    return f"---\ndescription: {description}\n{more}\n---\nThe steps."


@pytest.mark.parametrize(
    "text",
    [
        "@docs/style.md",
        "See @docs/style.md.",
        "- style: @./docs/style.md, and more",
        "**@docs/style.md**",
        "(@docs/style.md#naming)",
        "<important>\n@docs/style.md\n</important>",
        "@docs/my\\ __style__.md",
        "@{root}/docs/style.md",
    ],
)
def test_an_import_is_expanded(project, root, text):
    styles = {"docs/style.md": "Use tabs.", "docs/my __style__.md": "Use tabs."}
    found = project({"CLAUDE.md": text.format(root=root), **styles})
    assert (found.prompt.count("Use tabs."), found.notices) == (1, [])


@pytest.mark.parametrize(
    "text",
    [
        "`@style.md`",
        "``a ` @style.md``",
        "```\n@style.md\n```",
        "- item\n\n  ~~~\n  @style.md\n  ~~~",
        "Code:\n\n    @style.md",
        "<!--\n\n@style.md\n\n-->",
        "Text <!-- @style.md -->",
        "me@style.md",
        "\\@style.md",
        "Ask @alice about @types/node, @/components/ui, @~nobody and @docs.",
        "@" + "x" * 5000,
    ],
)
def test_what_is_no_import_brings_nothing_and_no_notice(project, text):
    found = project({"CLAUDE.md": text, "style.md": "Use tabs.", "docs/a": ""})
    assert "Use tabs." not in found.prompt and found.notices == []


def test_imports_are_relative_to_their_file_and_go_four_hops(project):
    chain = {"d/" * n + "a.md": f"Hop {n}. @d/a.md" for n in range(1, 6)}
    found = project({"CLAUDE.md": "@d/a.md", **chain})
    assert "Hop 4." in found.prompt and "Hop 5." not in found.prompt
    assert found.notices == [
        "Agents are not given @d/a.md in d/d/d/d/a.md: imports are followed only 4 deep."
    ]


def test_a_file_comes_once_through_circles_and_repeats(project):
    found = project(
        {"CLAUDE.md": "One. @AGENTS.md @b.md", "AGENTS.md": "Two. @b.md", "b.md": "3. @CLAUDE.md"}
    )
    assert [found.prompt.count(each) for each in ("One.", "Two.", "3.")] == [1, 1, 1]


def test_imported_code_is_taken_as_it_is(project):
    found = project({"CLAUDE.md": "@a.html", "a.html": "<!-- kept -->\n@b.md", "b.md": "Bee"})
    assert "<!-- kept -->" in found.prompt and "Bee" not in found.prompt


def test_block_comments_are_removed_except_in_code(project):
    text = "A\n<!-- one\n\ntwo -->\n<!-- three --> B\n\n```\n<!-- four -->\n```"
    assert "A\n B\n\n```\n<!-- four -->\n```" in project({"CLAUDE.md": text}).prompt


@pytest.mark.parametrize("as_link", [False, True])
@pytest.mark.parametrize(
    ("target", "why"),
    [
        ("../outside.md", "it leads outside the project"),
        (".env", "it may hold secrets"),
        ("app/.env.production", "it may hold secrets"),
        ("deploy/server.pem", "it may hold secrets"),
        ("config/secrets.yml", "it may hold secrets"),
        (".git/config", "it may hold secrets"),
        ("private/notes.md", "it is hidden from them"),
    ],
)
def test_no_import_or_link_brings_in_what_agents_may_not_see(project, root, target, why, as_link):
    files, links = ({}, {"CLAUDE.md": target}) if as_link else ({"CLAUDE.md": f"@{target}"}, {})
    found = project({target: "hunter2", **files}, links, hidden=[root / "private"])
    what = "CLAUDE.md" if as_link else f"@{target} in CLAUDE.md"
    assert "hunter2" not in found.prompt
    assert found.notices == [f"Agents are not given {what}: {why}."]


def test_linked_and_hidden_folders_are_guarded_too(project, root):
    found = project(
        {
            "../away/rule.md": "hunter2",
            "../away/SKILL.md": skill("hunter2"),
            "private/AGENTS.md": "hunter2",
            "CLAUDE.md": "@way/AGENTS.md",
        },
        {".claude/rules/a": "../../../away", ".claude/skills/b": "../../../away", "way": "private"},
        listed=["private/AGENTS.md"],
        hidden=[root / "private"],
    )
    assert "hunter2" not in repr(found) and len(found.notices) == 4


def test_an_import_that_cannot_be_used_is_told(project, root):
    os.mkfifo(root / "pipe.md")
    found = project(
        {"CLAUDE.md": "@gone.md @logo.png @pipe.md @loop.md @~/mine.md", "logo.png": b"\x89\0\0\1"},
        {"loop.md": "loop.md"},
    )
    assert [each.partition(": it ")[2] for each in found.notices] == [
        "does not exist.",
        "is not text.",
        "is not a file.",
        "does not exist.",
        "leads outside the project.",
    ]


def test_ignored_files_count_and_local_ones_come_last(project):
    texts = {
        "CLAUDE.md": "1st",
        ".claude/CLAUDE.md": "2nd",
        ".claude/rules/deep/agents.md": "---\ndescription: x\n---\n3rd",
        "CLAUDE.local.md": "4th",
        "app/AGENTS.md": "5th",
    }
    found = project(texts, start="app", listed=[])
    assert found.prompt.split()[3::3] == ["1st", "2nd", "3rd", "4th", "5th"]


def test_linked_rules_are_followed_once(project):
    links = {".claude/rules": "../shared", "shared/again": "."}
    assert project({"shared/a.md": "Be brief."}, links).prompt.count("Be brief.") == 1


@pytest.mark.parametrize(
    "paths",
    [
        '\n  - "src/**/*.{ts,tsx}"\n  - lib/*.py',
        "\n- src/**/*.{ts,tsx}  # The app\n- ./lib/*.py",
        "\n  - **/*.{ts,tsx}  # Unquoted\n  - lib/*.py",
        ' ["src/**/*.{ts,tsx}", "lib/*.py"]',
        " [**/*.ts, **/*.tsx, lib/*.py]",
        " src/**/*.{ts,tsx}, lib/*.py",
        ' "src/**/*.ts, src/**/*.tsx,lib/*.py"',
        ' "src/**/*.{ts,tsx}", "lib/*.py"',
        " {src/**/*.{ts,tsx},lib/*.py}",
        '\n  - "{src,lib}/**"\n  - "!**/*.js"\n  - "!lib/deep/**"',
    ],
)
def test_a_rule_with_paths_waits_for_a_matching_file(project, paths):
    found = project({".claude/rules/a.md": f"---\npaths:{paths}\n---\nValidate input."})
    files = ["src/a.ts", "src/x/b.tsx", "lib/c.py", "src/a.js", "lib/deep/c.py", "x/lib/c.py"]
    assert [shown_for(found, each) for each in files] == ["Validate input."] * 3 + [""] * 3
    assert "Validate" not in found.prompt and ".claude/rules/a.md" in found.prompt
    assert found.notices == []


def test_a_pattern_without_a_folder_means_the_top(project):
    found = project({".claude/rules/a.md": '---\npaths: "*.md"\n---\nWrap.'})
    assert (shown_for(found, "a.md"), shown_for(found, "docs/a.md")) == ("Wrap.", "")


@pytest.mark.parametrize("front", ["", "paths:\n", "paths: []\n", "paths: null\n", "globs: a/*\n"])
def test_a_rule_without_paths_is_in_the_prompt(project, front):
    assert "a.md:\nWrap.\n" in project({".claude/rules/a.md": f"---\n{front}---\nWrap."}).prompt


@pytest.mark.parametrize("bad", ["photos [2024/**", "[z-a]", "{a,b}" * 30])
def test_a_bad_pattern_is_told_and_the_others_work(project, bad):
    found = project({".claude/rules/a.md": f"---\npaths: ['{bad}', 'a/*']\n---\nWrap."})
    assert shown_for(found, "a/b") == "Wrap." and "not a usable pattern" in found.notices[0]


def test_a_nested_folder_has_its_own_imports_rules_and_skills(project):
    found = project(
        {
            "AGENTS.md": "General.",
            "web/CLAUDE.local.md": "@../AGENTS.md @style.md",
            "web/style.md": "Imported.",
            "web/.claude/rules/all.md": "Unscoped.",
            "web/.claude/rules/css.md": "---\npaths: css/*\n---\nScoped.",
            "web/.claude/skills/ship/SKILL.md": skill("Skilled."),
        }
    )
    words = ["General.", "Imported.", "Unscoped.", "Scoped.", "Skilled."]
    texts = [found.prompt, *(shown_for(found, each) for each in ("web/a", "web/css/a", "css/a"))]
    assert [[word for word in words if word in text] for text in texts] == [
        ["General."],
        ["Imported.", "Unscoped.", "Skilled."],
        ["Imported.", "Unscoped.", "Scoped.", "Skilled."],
        [],
    ]


@pytest.mark.parametrize(
    "text",
    [
        "---\nname: pdf\ndescription: 'Forms: fill them'\n---\nBody",
        "\n---  \nName: pdf\nDescription: Forms: fill them\n---",
        "---\ndescription: >\n  Forms:\n  fill them\nargument-hint: [a] [b]\n---\n",
        "---\ndescription: 'Forms:'\nwhen_to_use: fill them\nuser-invocable: false\n---\n",
        "---\nmetadata:\n  name: other\ndisable-model-invocation: false\n---\nForms: fill them",
        "# PDF\n<!-- Ours -->\n\nForms:\nfill them\n\nMore.",
    ],
)
def test_a_skill_is_read_as_people_write_it(text):
    assert parse_skill(text, "pdf") == Skill("pdf", "Forms: fill them")


@pytest.mark.parametrize("value", ["true", '"true"', "True # Risky", "yes", "ON", "1"])
def test_a_skill_that_only_people_may_invoke_is_not_offered(project, value):
    manual = skill("Deploy: now", f"disable-model-invocation: {value}")
    places = (".claude/skills/a/SKILL.md", "web/.claude/skills/b/SKILL.md")
    found = project(dict.fromkeys(places, manual) | {".agents/skills/a/SKILL.md": skill("Copy")})
    assert found == ("", (), [])


def test_a_skill_is_offered_once_and_with_paths_only_for_its_files(project):
    found = project(
        {
            ".agents/skills/a/SKILL.md": skill("Any"),
            "skills/b/SKILL.md": skill("Sql", "paths: db/"),
        },
        {".claude/skills": "../.agents/skills"},
    )
    assert found.prompt.count("Any") == 1 and "Sql" not in found.prompt
    assert "b: Sql" in shown_for(found, "db/x.sql") and not shown_for(found, "x.sql")


@pytest.mark.parametrize("word", [" ", "住"])
@pytest.mark.parametrize(("room", "most"), [(200_000, 72_000), (8_000, 20_000)])
def test_the_prompt_stays_small_and_says_what_it_lacks(project, room, most, word):
    files = {f"{n}.md": f"{n}{word}" * 15_000 for n in range(5)}
    files["CLAUDE.md"] = " ".join(f"@{name}" for name in files)
    files |= {f"skills/{n:02}/SKILL.md": skill("word " * 300) for n in range(62)}
    found = project(files | {"CLAUDE.local.md": "Mine."}, room=room)
    assert len(found.prompt.encode()) < most and "Mine." in found.prompt
    assert "4.md\n</more-instructions>" in found.prompt
    assert "4.md" in found.notices[0] and found.notices[1].endswith("leaves out 60, 61.")


def test_no_tool_is_named_as_some_roles_lack_it(project):
    files = {f"{folder}.claude/skills/s/SKILL.md": skill("Does it") for folder in ("", "a/")}
    files |= {"AGENTS.md": "x" * 40_000, "CLAUDE.md": "y" * 2_000, "a/AGENTS.md": "z"}
    found = project(files, room=2_000)
    assert "`" not in found.prompt + shown_for(found, "a/b")
