"""The Claude Agent SDK, with its own `Read` tool and its transcript on disk."""

import asyncio
import sys

from claude_agent_sdk import ClaudeAgentOptions, query


async def main(model, task, store):
    options = ClaudeAgentOptions(
        model=model, tools=["Read"], allowed_tools=["Read"], env={"CLAUDE_CONFIG_DIR": store}
    )
    async for _ in query(prompt=task, options=options):
        pass


asyncio.run(main(*sys.argv[1:]))
