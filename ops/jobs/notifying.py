"""Notifies the person, by webhook or by command, that a run has asked, paused or ended."""

import asyncio
import json
import os
import signal
import tempfile
from typing import Any

from events.errors import ReportableError
from events.state.view import RunView
from events.text import one_line
from ops.jobs.kinds import RunJob, channels
from ops.runs import status
from ops.settings import Config

TIMEOUT_SECONDS = 30.0


async def send(job: RunJob, view: RunView, config: Config) -> None:
    target = channels(view, config.settings).get(job.kind)
    if target is None:
        raise ReportableError(f"This jobs process has no notify_{job.kind}. Set it on them all.")
    body = json.dumps(_payload(job, view)).encode()
    async with asyncio.timeout(TIMEOUT_SECONDS):
        if job.kind == "webhook":
            await _post(target, body)
        else:
            withheld = ("ANTHROPIC_", "PERENNIAL_STORE_URL", "PERENNIAL_FORGE_TOKEN")
            own = {k: v for k, v in config.environment.items() if not k.startswith(withheld)}
            about = {"PERENNIAL_RUN": job.run, "PERENNIAL_EVENT": job.event}
            await _pipe(target, body, own | about)


def _payload(job: RunJob, view: RunView) -> dict[str, Any]:
    run = view.run
    asked = zip(run.dialogue.open.values(), status.questions(view), strict=True)
    question = next((each for open_, each in asked if open_.position == job.position), None)
    headline = {"asked": "has a question", "paused": "is paused", "ended": f"ended: {run.state}"}
    report = view.files.html_report
    return status.summary(view) | {
        "event": job.event,
        "notification": f"{run.id}-{job.event}-{job.position}",
        # Chat services show this field as markup, so no model's words go into it.
        "text": f"perennial run {run.id} {headline[job.event]}",
        "question": question,
        "report": str(report) if run.ended and report.exists() else None,
    }


async def _post(url: str, body: bytes) -> None:
    import aiohttp  # It is a fifth of a job worker's start, and few runs have a webhook.

    headers = {"Content-Type": "application/json"}
    try:
        async with aiohttp.ClientSession(trust_env=True) as http:
            reply = await http.post(url, data=body, headers=headers, allow_redirects=False)
    except aiohttp.ClientError as error:  # Its message may hold the URL, which is often a secret.
        cause = type(error).__name__
        raise ReportableError(f"The webhook failed with {cause}. Check notify_webhook.") from None
    if reply.status >= 300:
        raise ReportableError(f"The webhook answered {reply.status}. Check notify_webhook.")


async def _pipe(command: str, body: bytes, environment: dict[str, str]) -> None:
    """Run the command with `body` as its input: unsandboxed, so in / and not in a checkout."""
    with tempfile.TemporaryFile() as output:  # A pipe would wait for its background children.
        process = await asyncio.create_subprocess_shell(
            command,
            stdin=asyncio.subprocess.PIPE,
            stdout=output,
            stderr=output,
            cwd="/",
            env=environment,
            start_new_session=True,
        )
        try:
            await process.communicate(body)
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
                await process.wait()
        if process.returncode:
            output.seek(0)
            said = one_line(output.read(2000).decode(errors="replace"), 300)
            raise ReportableError(f"notify_command exited {process.returncode}: {said}")
