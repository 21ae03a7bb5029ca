"""The OpenHands SDK, with its events on disk."""

import os
import subprocess
import sys
from pathlib import Path

from openhands.sdk import LLM, Action, Agent, Conversation, Observation, Tool, ToolDefinition
from openhands.sdk.tool import ToolExecutor, register_tool


class ReadAction(Action):
    path: str


class ReadObservation(Observation):
    pass


class Reader(ToolExecutor):
    def __call__(self, action, conversation=None):
        return ReadObservation.from_text(Path(action.path).read_text())


class ReadTool(ToolDefinition):
    @classmethod
    def create(cls, conv_state=None):
        kinds = {"action_type": ReadAction, "observation_type": ReadObservation}
        return [cls(description="Read a file.", executor=Reader(), **kinds)]


class BashAction(Action):
    command: str


class Runner(ToolExecutor):
    def __call__(self, action, conversation=None):
        output = subprocess.check_output(["bash", "-c", action.command], text=True)
        return ReadObservation.from_text(output)


class BashTool(ToolDefinition):
    @classmethod
    def create(cls, conv_state=None):
        kinds = {"action_type": BashAction, "observation_type": ReadObservation}
        return [cls(description="Run a command.", executor=Runner(), **kinds)]


model, task, store = sys.argv[1:]
register_tool(ReadTool.name, ReadTool)
register_tool(BashTool.name, BashTool)
llm = LLM(
    model=f"anthropic/{model}",
    base_url=os.environ["ANTHROPIC_BASE_URL"],
    api_key=os.environ["ANTHROPIC_API_KEY"],
)
conversation = Conversation(
    Agent(llm=llm, tools=[Tool(name=ReadTool.name), Tool(name=BashTool.name)]),
    workspace=".",
    persistence_dir=store,
    max_iteration_per_run=10_000,
    visualizer=None,
)
conversation.send_message(task)
conversation.run()
