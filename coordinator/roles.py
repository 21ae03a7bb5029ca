"""The lead: it decides and dispatches, and can write nothing."""

from pathlib import Path

from events.spec import Role

LEAD = Role(
    prompt=Path(__file__).with_name("lead.md").read_text(),
    tools=(
        "read",
        "glance",
        "dispatch",
        "wait",
        "recall",
        "note",
        "todo",
        "ask",
        "propose",
        "handoff",
        "report",
    ),
    effort="high",
    ceiling=64_000,
)
