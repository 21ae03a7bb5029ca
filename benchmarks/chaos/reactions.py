"""How soon a death or the person is acted on: `python -m benchmarks.chaos.reactions`."""

import asyncio
import statistics
import time

from benchmarks.harness import Stack
from ops.runs import steering
from ops.testing import Reply
from subagent_worker.sandbox import ShellCommand
from subagent_worker.sandbox.supervisor.records import CLAIM
from tests.support.machine import eventually
from tests.support.scripts import bash

KILLS, TRIALS, AGENTS = 3, 10, 4


class Model:
    """Never finishes: it stalls in mid-stream, or starts a command that does not end."""

    def __init__(self):
        self.requests = self.hang_ups = 0

    def __call__(self, request):
        if "Run a command" in request.opening:
            return Reply(bash("sleep 600"))
        self.requests += 1
        # The server cancels the task that serves a request when its client hangs up.
        asyncio.current_task().add_done_callback(self._hung_up)
        return Reply("Let me think", fault="stall")

    def _hung_up(self, _):
        self.hang_ups += 1


async def timed(action, condition):
    began = time.monotonic()
    await action
    await eventually(condition)
    return time.monotonic() - began


async def agent_is(view, state):
    await view.refresh()
    return [agent.state for agent in view.run.agents.values()] == [state]


async def after_a_kill(stack, model):
    """Until the last of a dead worker's agents has sent its request again."""
    (victim,) = stack.all("worker")
    wanted = model.requests + AGENTS
    views = [await stack.start("Stream", "false", solo=True) for _ in range(AGENTS)]
    await eventually(lambda: model.requests == wanted)
    stack.spawn("worker")
    await asyncio.sleep(1)
    kill = asyncio.to_thread(stack.kill, victim)
    seconds = await timed(kill, lambda: model.requests == wanted + AGENTS)
    for view in views:
        await steering.cancel(view)
    return {"kill, at the default lease": seconds}


async def in_mid_stream(stack, model):
    before = model.requests
    view = await stack.start("Stream", "false", solo=True)
    await eventually(lambda: model.requests > before)
    pause = await timed(steering.pause(view), lambda: agent_is(view, "paused"))
    resume = await timed(steering.resume(stack.session, view), lambda: model.requests > before + 1)
    cancel = await timed(steering.cancel(view), lambda: model.hang_ups == model.requests)
    return {"pause in mid-stream": pause, "resume": resume, "cancel in mid-stream": cancel}


async def in_a_command(stack, _):
    view = await stack.start("Run a command", "false", solo=True)
    claim = await eventually(
        lambda: next(view.files.commands_dir.glob(f"subagent/*/{CLAIM}"), None)
    )
    pause = await timed(steering.pause(view), lambda: agent_is(view, "paused"))
    cancel = await timed(
        steering.cancel(view), lambda: not ShellCommand(claim.parent).has_processes()
    )
    return {"pause in a command": pause, "cancel in a command": cancel}


async def main():
    model = Model()
    async with Stack(model) as stack:
        for trial, times in (
            (in_mid_stream, TRIALS),
            (in_a_command, TRIALS),
            (after_a_kill, KILLS),
        ):
            results = [await trial(stack, model) for _ in range(times)]
            for name in results[0]:
                seconds = [result[name] for result in results]
                print(
                    f"{name}: median {statistics.median(seconds):.2f} s, worst {max(seconds):.2f} s"
                )


if __name__ == "__main__":
    asyncio.run(main())
