"""Runs that are written straight into a log, for tests that need no agent."""

from events import vocabulary as v
from events.spec import Spec, Workflow

ENDED = v.RunEnded("cancelled", "Enough.", published=False)


async def add_run(log, run, *events, in_place=False):
    files = log.home.run(run)
    files.create()
    origin = {"root": "/project", "subdirectory": "", "is_repository": False, "base": "0" * 40}
    spec = Spec(
        task=f"Task {run}",
        directory="/project",
        branch=f"perennial/{run}",
        origin=origin | {"head": None},
        workflow=Workflow("default", ()),
        roles={},
        models={},
        in_place=in_place,
    )
    started = v.RunStarted(v.FORMAT, spec.task, files.blobs.save(spec), origin["base"])
    await log.append(run, [started, *events], seen=0)
    return files
