"""The subagent: it does one piece of work in a checkout of its own."""

from pathlib import Path

from events.spec import Role

SUBAGENT = Role(
    prompt=Path(__file__).with_name("subagent.md").read_text(),
    tools=("read", "write", "edit", "bash", "wait", "recall", "note", "ask", "handoff", "report"),
    writes="checkout",
    effort="medium",  # Most tokens are a subagent's, and its work is checked afterwards.
)
