"""The tools that exist, and those that a role gets."""

from collections.abc import Iterable
from typing import Any

from events.forms import Form
from events.spec import Role
from subagent_worker.agent.shift import Shift
from subagent_worker.tools import commands, files, finishing, memory, others
from subagent_worker.tools.tool import Tool

BUILT_IN = (
    files.read,
    files.write,
    files.edit,
    commands.glance,
    commands.bash,
    others.dispatch,
    others.wait,
    others.ask,
    memory.recall,
    memory.note,
    memory.handoff,
    finishing.report,
)


class Toolbox:
    def __init__(self, forms: Iterable[Form] = ()) -> None:
        self.tools = {tool.name: tool for tool in (*BUILT_IN, *map(finishing.from_form, forms))}

    async def definitions(self, shift: Shift) -> list[dict[str, Any]]:
        return [self.tools[name].definition for name in shift.role.tools]

    def find(self, shift: Shift, name: str) -> Tool | None:
        """A role's tool list is a wall, not advice."""
        return self.tools.get(name) if name in shift.role.tools else None

    def finisher(self, role: Role) -> str:
        return next(
            name for name in role.tools if name in self.tools and self.tools[name].ends == "work"
        )
