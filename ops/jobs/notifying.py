"""Tells the person that a run needs them or has ended."""

import asyncio
import json
import os
import signal
import tempfile
from pathlib import Path
from typing import Any

from events.errors import ReportableError
from events.spec import Spec
from events.state.view import RunView
from events.text import one_line
from ops.jobs.chores import Chore, Kind, Occasion
from ops.runs import status
from ops.settings import Config, Settings

PATIENCE_SECONDS = 30.0


def channels(spec: Spec, settings: Settings) -> dict[Kind, str]:
    """The run's own, or else those of the jobs process."""
    named: dict[Kind, str | None] = {
        "webhook": spec.notify_webhook or settings.notify_webhook,
        "command": spec.notify_command or settings.notify_command,
    }
    return {kind: target for kind, target in named.items() if target}


def notice(view: RunView, occasion: Occasion) -> dict[str, Any]:
    run, shown = view.run, status.status(view)
    asked = zip(run.dialogue.open.values(), shown["questions"], strict=True)
    question = next((each for open_, each in asked if open_.position == occasion.position), None)
    headline = {"asked": "has a question", "paused": "is paused", "ended": f"ended: {run.state}"}
    report = view.files.html_report
    return status.summary(view) | {
        "event": occasion.event,
        "notification": f"{run.id}-{occasion.event}-{occasion.position}",
        # Chat services show this field as markup, so no model's words go into it.
        "text": f"perennial run {run.id} {headline[occasion.event]}",
        "question": question,
        "report": str(report) if run.ended and report.exists() else None,
    }


async def send(chore: Chore, view: RunView, config: Config) -> None:
    target = channels(view.spec, config.settings).get(chore.kind)
    if target is None:
        raise ReportableError(f"This jobs process has no notify_{chore.kind}. Set it on them all.")
    body = json.dumps(notice(view, chore.occasion)).encode()
    async with asyncio.timeout(PATIENCE_SECONDS):
        if chore.kind == "webhook":
            await _post(target, body)
        else:
            own = {k: v for k, v in config.environment.items() if not k.startswith("ANTHROPIC_")}
            about = {"PERENNIAL_RUN": view.run.id, "PERENNIAL_EVENT": chore.occasion.event}
            await _pipe(target, body, own | about)


async def _post(url: str, body: bytes) -> None:
    import aiohttp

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
    """It runs outside the sandbox, so never in a folder that an agent may have written."""
    with tempfile.TemporaryFile() as output:  # A pipe would wait for what it leaves running.
        process = await asyncio.create_subprocess_shell(
            command,
            stdin=asyncio.subprocess.PIPE,
            stdout=output,
            stderr=output,
            cwd=Path("/"),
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
