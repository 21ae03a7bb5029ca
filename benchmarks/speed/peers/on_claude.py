"""The Claude Agent SDK, with its own tools, no sandbox, and its transcript on disk."""

import asyncio
import sys

from claude_agent_sdk import ClaudeAgentOptions, query


async def main(model, task, store):
    tools = ["Read", "Bash"]
    options = ClaudeAgentOptions(
        model=model, tools=tools, allowed_tools=tools, env={"CLAUDE_CONFIG_DIR": store}
    )
    async for _ in query(prompt=task, options=options):
        pass


asyncio.run(main(*sys.argv[1:]))
