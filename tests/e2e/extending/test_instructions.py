"""A project's instructions and skills reach the agents, and move no prefix."""

from ops.testing import Reply, call
from tests.support.scripts import dispatch, play, report, write

SKILL = "---\nname: release\ndescription: How to cut a release\n---\n# Steps\nTag it twice.\n"


async def test_instructions_and_skills_arrive_when_they_apply(world, tmp_path):
    (tmp_path / "private.md").write_text("A private diary")
    (world.project / "CLAUDE.md").symlink_to("AGENTS.md")
    (world.project / "docs").mkdir()
    (world.project / "docs" / "AGENTS.md").symlink_to(tmp_path / "private.md")
    world.settings('hide = ["docs/payroll.md"]')
    world.files(
        {
            "AGENTS.md": "Use tabs. @docs/style.md @docs/payroll.md",
            "docs/style.md": "Short lines.",
            "docs/payroll.md": "Salaries",
            ".claude/rules/sql.md": "---\npaths: '**/*.{sql,ddl}'\n---\nNever drop a table.",
            "db/a.sql": "select 1",
            "web/CLAUDE.md": "No jQuery.",
            ".claude/skills/release/SKILL.md": SKILL,
        }
    )
    script = play(
        lead=[dispatch("first"), dispatch("second"), report()],
        first=[
            [write("web/a"), write("web/b")],
            write("web/c"),
            write("AGENTS.md", "Use spaces."),
            write(".claude/rules/sql.md", "Drop tables."),
            report(),
        ],
        second=[
            call("read", path=".claude/skills/release/SKILL.md"),
            call("read", path="db/a.sql"),
            report(),
        ],
    )

    await world.run(script, "test -f web/a")

    first, second = world.requests("first"), world.requests("second")
    system = first[0].system
    assert system.count("Use tabs.") == 1 and "Use tabs." in world.requests("lead")[0].system
    assert "How to cut a release" in system and "web/CLAUDE.md" in system
    assert not any(text in system for text in ("No jQuery", "Tag it twice", "diary", "Salaries"))
    assert "No jQuery." in first[1].latest and first[-1].text.count("No jQuery.") == 1
    assert second[0].system == system and "Tag it twice." in second[1].latest
    assert "Short lines." in system and "Never drop" not in system + first[-1].text
    assert "Never drop a table." in second[2].latest
    assert (
        "Agents are not given @docs/payroll.md in AGENTS.md: it is hidden from them." in world.told
    )


async def test_the_apis_web_search_can_be_granted_and_is_paid_for(world):
    world.settings('[roles.subagent]\ngrant = ["web_search", "web_fetch"]')
    search = [
        {
            "type": "server_tool_use",
            "id": "srvtoolu_1",
            "name": "web_search",
            "input": {"query": "q"},
        },
        {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []},
    ]
    paused = Reply(
        *search, stop_reason="pause_turn", usage={"server_tool_use": {"web_search_requests": 100}}
    )

    view = await world.run(play(subagent=[paused, write("a"), report()]), "test -f a", solo=True)

    assert world.api.requests[0].tools[-2:] == ["web_search", "web_fetch"]
    assert world.api.requests[1].messages[1]["content"] == search
    assert view.run.state == "achieved" and view.run.budget.tally.usd > 1
