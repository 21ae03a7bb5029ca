"""The built-in roles that write the brief and the goal, and give the verdict."""

from pathlib import Path

from events.spec import Role


def _prompt(role: str) -> str:
    return (Path(__file__).with_name("prompts") / f"{role}.md").read_text()


CLARIFIER = Role(
    prompt=_prompt("clarifier"),
    tools=("read", "glance", "ask", "handoff", "submit_brief"),
    effort="medium",  # The person waits for it, and corrects it.
)
PLANNER = Role(
    prompt=_prompt("planner"), tools=("read", "glance", "handoff", "submit_goal"), effort="high"
)
JUDGE = Role(
    prompt=_prompt("judge"),
    tools=("read", "bash", "wait", "handoff", "verdict"),
    writes="copy",
    effort="high",
)
