"""Holds a run's published tree and its verdict against what its agents did and were told.

No checkpoint, merge or finding in the log is believed: only the conversations are read.
"""

import json
import subprocess
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from benchmarks.chaos.fleet.ledger import Ledger
from benchmarks.chaos.fleet.workload import CHECKS, FILES
from events import vocabulary as v

HARMS = (
    "wrong verdicts",
    "wrong trees",
    "effects lost without the model being told",
    "effects doubled",
    "effects that should be gone",
    "branches not published",
    "stuck runs",
    "agents set aside",
)


def audit(entries, blobs, published):
    """`published` maps the paths on the person's branch to their texts, if there is a branch."""
    events = [each.event for each in entries]
    harm = Counter()
    harm["agents set aside"] = sum(isinstance(e, v.AgentEnded) and e.set_aside for e in events)
    ended = next((each for each in events if isinstance(each, v.RunEnded)), None)
    if ended is None:
        harm["stuck runs"] = 1
    elif published is None:
        harm["branches not published"] = 1
    else:
        effects = [each for ledger in ledgers(entries, blobs) for each in ledger.effects]
        harm.update(_differences(tree_after(effects), published))
        deserved = "achieved" if _passes(published) else "not_achieved"
        harm["wrong verdicts"] = int(ended.outcome != deserved)
    return +harm


def ledgers(entries, blobs):
    """One for each agent, over all its conversations. Handoff notes play no part."""
    blocks, unanswered, ids = defaultdict(list), defaultdict(list), {}
    for entry in entries:
        match event := entry.event:
            case v.Told(agent, text):
                unanswered[agent].append({"type": "text", "text": blobs.text(text)})
            case v.GenerationBegan(agent):  # The model never saw these.
                unanswered[agent].clear()
            case v.Replied(agent, reply):
                content = json.loads(blobs.get(reply))["content"]
                uses = [each for each in content if each["type"] == "tool_use"]
                ids |= {f"{entry.position}-{n}": use["id"] for n, use in enumerate(uses, 1)}
                blocks[agent] += unanswered.pop(agent, []) + uses
            case v.ToolFinished(agent, call):
                result = {"content": json.loads(blobs.get(event.result)), "is_error": event.failed}
                blocks[agent].append({"type": "tool_result", "tool_use_id": ids[call], **result})
    return [Ledger(each) for each in blocks.values()]


def tree_after(effects):
    tree = dict(FILES)
    for line, path, call in effects:
        if call.startswith("bash"):
            tree[path] += f"{line}\n"
        else:
            tree[path] = tree[path].replace(end := f"{line[0]} ends", f"{line}\n{end}")
    return tree


def _differences(expected, published):
    wanted, found = (
        Counter((path, line) for path, text in tree.items() for line in text.splitlines() if line)
        for tree in (expected, published)
    )
    extra = found - wanted
    return {
        "wrong trees": int(published != expected),
        "effects lost without the model being told": len(wanted - found),
        "effects doubled": sum(each in wanted for each in extra),
        "effects that should be gone": sum(each not in wanted for each in extra),
    }


def _passes(tree):
    with tempfile.TemporaryDirectory() as folder:
        for path, text in tree.items():
            Path(folder, path).write_text(text)
        checks = (subprocess.run(["bash", "-c", check], cwd=folder) for check in CHECKS)
        return not any(done.returncode for done in checks)
