"""The recipe "How to add a tool" in CONTRIBUTING.md, followed word for word."""

import re
from pathlib import Path

from msgspec import Struct

from judge.tools import TOOLS
from ops.testing import call
from subagent_worker.tools.tool import ToolContext, ToolResult, tool
from subagent_worker.tools.toolbox import Toolbox
from tests.support.scripts import play, report, write

CONTRIBUTING = Path(__file__).parents[3] / "CONTRIBUTING.md"


def tool_of_the_recipe():
    code = re.search(r"\*\*A tool\.\*\*.*?```python\n(.*?)```", CONTRIBUTING.read_text(), re.DOTALL)
    names = {"Struct": Struct, "ToolContext": ToolContext, "ToolResult": ToolResult, "tool": tool}
    exec(code[1], names)
    return names["count"]


async def test_a_new_tool_needs_only_its_place_in_the_toolbox_and_a_grant(world, monkeypatch):
    toolbox = Toolbox(*TOOLS.values(), tool_of_the_recipe())
    for module in ("ops.runs.planning", "ops.runs.starting", "ops.stack.wiring"):
        monkeypatch.setattr(f"{module}.TOOLS", toolbox)  # As one more line in BUILT_IN would.
    world.settings('[roles.subagent]\ngrant = ["count"]')
    calls = [call("count", text="one two three"), call("count")]

    view = await world.run(play(subagent=[calls, write("a"), report()]), "test -f a", solo=True)

    first, second, _ = world.requests("subagent")
    definition = next(each for each in first.body["tools"] if each["name"] == "count")
    assert definition["description"] == "Count the words in a text."
    assert definition["input_schema"]["properties"] == {"text": {"type": "string"}}
    counted, refused = second.results
    assert (counted.text, counted.is_error) == ("3", False)
    assert refused.is_error and 'takes at least {"text": "…"}' in refused.text
    assert toolbox.traits_of("count").only_reads and view.run.state == "achieved"
