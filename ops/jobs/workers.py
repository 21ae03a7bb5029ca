"""Starts an RQ worker as a child that ends with its parent."""

import asyncio
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress

from ops.settings import Config
from ops.stack.supervisor import PARENT_VARIABLE, environment_with

STOP_SECONDS = 3.0
RESTART_SECONDS = 5.0
_JOB_SETTINGS = (
    "redis_url",
    "allow_open_redis",
    "notify_webhook",
    "notify_command",
    "log_format",
    "store_url",
)


async def run_worker(
    config: Config, queue: str, module: str = "ops.jobs.worker", settings: Sequence[str] = ()
) -> None:
    """Run an RQ worker until it exits or this task is cancelled. It gets these settings too."""
    reading, writing = os.pipe()  # It stops when the pipe closes, so also if we are killed.
    with os.fdopen(reading) as stdin, os.fdopen(writing, "w") as pipe:
        command = (sys.executable, "-P", "-m", module, queue)
        process = await asyncio.create_subprocess_exec(
            *command,
            env=environment_with(config, (*_JOB_SETTINGS, *settings)) | {PARENT_VARIABLE: "1"},
            stdin=stdin,
            process_group=0,
        )
        try:
            if await process.wait() > 0:
                await asyncio.sleep(RESTART_SECONDS)  # Or one that cannot start would spin.
        finally:
            pipe.close()
            with suppress(TimeoutError):
                await asyncio.wait_for(process.wait(), STOP_SECONDS)
            with suppress(ProcessLookupError):  # RQ's scheduler outlives a worker that is killed.
                os.killpg(process.pid, signal.SIGTERM)
