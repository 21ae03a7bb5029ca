"""The floor: a loop on the Anthropic SDK that stores nothing."""

import subprocess
import sys
from pathlib import Path

import anthropic

TOOLS = {
    "read": ("path", lambda path: Path(path).read_text()),
    "bash": (
        "command",
        lambda command: subprocess.check_output(["bash", "-c", command], text=True),
    ),
}

model, task, _ = sys.argv[1:]
tools = [
    {"name": name, "input_schema": {"type": "object", "properties": {key: {"type": "string"}}}}
    for name, (key, _) in TOOLS.items()
]
client, messages = anthropic.Anthropic(), [{"role": "user", "content": task}]
while True:
    reply = client.messages.create(model=model, max_tokens=4096, tools=tools, messages=messages)
    results = [
        {"type": "tool_result", "tool_use_id": b.id, "content": TOOLS[b.name][1](**b.input)}
        for b in reply.content
        if b.type == "tool_use"
    ]
    if not results:
        break
    messages.append({"role": "assistant", "content": [block.to_dict() for block in reply.content]})
    messages.append({"role": "user", "content": results})
