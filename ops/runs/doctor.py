"""Tests each part of the set-up by using it. This is `perennial doctor`."""

import asyncio
import secrets
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from coordinator.requests.start import StartOptions
from events.errors import ReportableError
from events.store.connection import address_of
from events.store.home import RunFiles
from events.store.streams import members
from judge.dry_run import Tried, try_checks
from judge.tools import TOOLS
from ops.runs import models, planning
from ops.runs.cleanup import remove_tree
from ops.runs.session import open_session
from ops.runs.sharing import capture_project
from ops.runs.starting import confinement_of, require_approval, try_sandbox
from ops.settings import Config, load
from ops.settings.credentials import command_environment, fingerprint, passed_variables
from ops.stack import programs, redis_server
from ops.stack.host import host_of
from ops.stack.wait_for_redis import warnings_about
from subagent_worker.context.budget import check_room
from subagent_worker.model.trial import send_trial
from subagent_worker.sandbox.bubblewrap import can_overlay
from subagent_worker.sandbox.private import home_of
from subagent_worker.workspace.host import WorkspaceSpec

Level = Literal["ok", "warning", "problem"]
Notes = Iterator[tuple[Level, str]]


class DoctorFinding(NamedTuple):
    level: Level
    subject: str
    text: str
    setup: str | None = None  # For a check: a set-up command that would probably fix it.

    def json(self) -> dict[str, str | None]:
        return {k: v for k, v in self._asdict().items() if k != "setup" or self.subject == "check"}


def examine(commands: Sequence[str] = ()) -> list[DoctorFinding]:
    """Test the set-up. Given `commands`, try them as checks, and skip Redis and the model."""
    StartOptions("Try the checks", tuple(commands))  # Raises if a run would refuse them.
    config, findings = load(), list[DoctorFinding]()
    checks = {"settings": _settings, "git": _git, "sandbox": _sandbox}
    if not commands:
        checks |= {"redis": _redis, "store": _store, "model": _model}
    for subject, check in checks.items():
        try:
            findings.extend(DoctorFinding(level, subject, text) for level, text in check(config))
        except ReportableError as error:
            findings.append(DoctorFinding("problem", subject, str(error)))
    if commands and not any(finding.level == "problem" for finding in findings):
        for is_sound, text, setup in _try_checks(config, tuple(commands)):
            findings.append(DoctorFinding("ok" if is_sound else "problem", "check", text, setup))
    return findings


def _try_checks(config: Config, commands: tuple[str, ...]) -> list[Tried]:
    host, store = host_of(config), config.home.store
    files = RunFiles(config.home.root / f"doctor-{secrets.token_hex(4)}", store)
    programs.put_git_on_path()
    try:
        origin = capture_project(config, files)
        rules, environment = confinement_of(config), command_environment(config)
        spec = WorkspaceSpec(files, origin, rules, environment, config.settings.setup, commands)
        spec = spec.on(host, passed_variables(config)) if store else spec
        return asyncio.run(try_checks(spec, host))
    finally:
        remove_tree(files.root)


def _settings(config: Config) -> Notes:
    require_approval(config)
    workflow, _ = planning.plan(config.settings, solo=False, has_shell=True)
    yield "ok", f"workflow {workflow.name}; home {config.home.root}"


def _git(config: Config) -> Notes:
    yield "ok", programs.find(programs.GIT)


def _sandbox(config: Config) -> Notes:
    rejections: list[str] = []
    sandbox = try_sandbox(config, rejections.append)
    yield from (("warning", reason) for reason in rejections)
    yield "warning" if sandbox.kind == "none" else "ok", sandbox.describe()
    yield from (("warning", difference) for difference in sandbox.differences())
    places = [home_of(config.environment), config.directory] if sandbox.overlays else []
    for place in places:
        if not can_overlay(sandbox.program, place, config.home.root):
            yield "warning", f"{place} cannot be shown copy-on-write, as if there were no overlays."


def _redis(config: Config) -> Notes:
    async def look() -> tuple[str, Counter[str], list[str]]:
        async with open_session(config, lambda _: None) as session:
            redis = session.log.redis
            kinds = Counter(member.kind for member in await members(redis))
            return (await redis.info("server"))["redis_version"], kinds, await warnings_about(redis)

    version, kinds, warnings = asyncio.run(look())
    where = address_of(redis_server.url_of(config)) if config.settings.redis_url else "embedded"
    up = ", ".join(f"{number} {kind}" for kind, number in sorted(kinds.items())) or "nothing else"
    yield "ok", f"{version}, {where}; up: {up}"
    yield from (("warning", warning) for warning in warnings)


def _store(config: Config) -> Notes:
    if store := config.home.store:
        key, began = f"doctor/{secrets.token_hex(4)}", time.monotonic()
        store.put(key, b"-")
        milliseconds = 1000 * (time.monotonic() - began)
        if not (store.has(key) and key in store.sizes("doctor")):
            raise ReportableError(f"{store.url.address} does not list what was just written to it.")
        store.delete([key])
        yield "ok", f"{store.url.address}; a write took {milliseconds:.0f} ms"


def _model(config: Config) -> Notes:
    if fingerprint(config) is None:
        yield "warning", "There is no API key. Set ANTHROPIC_API_KEY; `perennial demo` needs none."
        return
    yield from asyncio.run(_try_models(config))


async def _try_models(config: Config) -> list[tuple[Level, str]]:
    _, roles = planning.plan(config.settings, solo=False, has_shell=True)
    notes: list[tuple[Level, str]] = []
    async with models.open_catalog(config, lambda text: notes.append(("warning", text))) as catalog:
        assert catalog.client
        described = await catalog.describe(role.model for role in roles.values())
        check_room(roles, described, TOOLS.definitions, "")
        notes.append(("ok", catalog.destination()))
        tried = {role.model: role for role in roles.values()}
        if (fallback := config.settings.fallback_model) in described:
            tried.setdefault(fallback, next(iter(tried.values())))
        for name, role in tried.items():
            model = described[name]
            tools = [TOOLS.definitions[tool] for tool in role.tools if tool in TOOLS]
            faults = await send_trial(catalog.client, model, tools, role.effort)
            for fault in faults:
                is_harmless = fault.fault in ("feature", "rate_limit", "overloaded")
                notes.append(("warning" if is_harmless else "problem", fault.detail))
            if all(fault.feature for fault in faults):
                notes.append(("ok", f"{name} answered; a window of {model.window:,} tokens"))
            if model.price is None:
                notes.append(("warning", f"{name} has no known price, so --budget cannot hold"))
    return notes
