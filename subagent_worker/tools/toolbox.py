"""The list of tools. A new tool is added here, and to the roles that should have it."""

from events.tool_traits import ToolTraits
from subagent_worker.tools import ask, dispatch, files, memory, report, shell, wait, web
from subagent_worker.tools.tool import Tool

BUILT_IN = (
    files.read,
    files.write,
    files.edit,
    shell.glance,
    shell.bash,
    dispatch.dispatch,
    wait.wait,
    ask.ask,
    memory.recall,
    memory.note,
    memory.todo,
    memory.handoff,
    report.report,
    web.web_search,
    web.web_fetch,
)


class Toolbox(dict[str, Tool]):
    def __init__(self, *tools: Tool) -> None:
        super().__init__({tool.name: tool for tool in tools})
        self.definitions = {tool.name: tool.definition for tool in tools}
        self.traits = {tool.name: tool.traits for tool in tools}

    def traits_of(self, name: str) -> ToolTraits:
        return self.traits.get(name, ToolTraits())
