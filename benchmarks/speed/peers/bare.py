"""The floor: a loop on the Anthropic SDK that stores nothing."""

import sys
from pathlib import Path

import anthropic

model, task, _ = sys.argv[1:]
schema = {"type": "object", "properties": {"path": {"type": "string"}}}
tools = [{"name": "read", "description": "Read a file.", "input_schema": schema}]
client, messages = anthropic.Anthropic(), [{"role": "user", "content": task}]
while True:
    reply = client.messages.create(model=model, max_tokens=4096, tools=tools, messages=messages)
    results = [
        {"type": "tool_result", "tool_use_id": b.id, "content": Path(b.input["path"]).read_text()}
        for b in reply.content
        if b.type == "tool_use"
    ]
    if not results:
        break
    messages.append({"role": "assistant", "content": [block.to_dict() for block in reply.content]})
    messages.append({"role": "user", "content": results})
