"""LangGraph, with a checkpoint in SQLite before each step."""

import subprocess
import sys
from pathlib import Path

from langchain_anthropic import ChatAnthropic
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.prebuilt import create_react_agent


def read(path: str) -> str:
    """Read a file."""
    return Path(path).read_text()


def bash(command: str) -> str:
    """Run a command."""
    return subprocess.check_output(["bash", "-c", command], text=True)


model, task, store = sys.argv[1:]
with SqliteSaver.from_conn_string(f"{store}/checkpoints.db") as saver:
    chat = ChatAnthropic(model=model, max_tokens=4096)
    agent = create_react_agent(chat, [read, bash], checkpointer=saver)
    config = {"configurable": {"thread_id": "1"}, "recursion_limit": 10_000}
    agent.invoke({"messages": [("user", task)]}, config, durability="sync")
