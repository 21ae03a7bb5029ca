"""Starts a run. Whatever can be refused is refused before anything is spent."""

import asyncio
import secrets
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import structs
from redis.exceptions import ResponseError

from coordinator.limits import initial, require_prices
from coordinator.loop import take_turn
from coordinator.requests import start as request
from coordinator.requests.start import StartOptions, branch_name, title_of
from events import vocabulary as v
from events.documents import HiddenFile
from events.errors import InputError
from events.spec import Confinement, Model, Spec
from events.state.view import RunView
from events.store.home import RunFiles
from events.store.log import ConflictError
from events.text import well_formed
from judge.tools import TOOLS
from ops.runs import chaining, instructions, models, planning, sharing, terms, work
from ops.runs.person import who_is_here
from ops.runs.session import Session
from ops.runs.summaries import RunSummary, Summaries
from ops.settings import Config, mcp
from ops.settings.credentials import command_environment, passed_variables
from ops.stack import programs
from ops.stack.host import host_of
from ops.stack.wait_for_redis import warnings_about
from subagent_worker.boundaries.globs import matches
from subagent_worker.context.budget import ContextBudget, check_room
from subagent_worker.sandbox import Sandbox
from subagent_worker.workspace import hidden_files
from subagent_worker.workspace.git import Origin, Repository

SEES_PROCESSES = (
    "Agents can list this machine's processes here, and so read a hidden check in this command's "
    "arguments. Use --detach, or keep the check in a script among the --hidden files."
)


async def start(session: Session, options: StartOptions, run: str | None = None) -> RunView:
    """Give the id of the `run` if a start that is repeated must not make a second one."""
    config, settings = session.config, session.config.settings
    require_approval(config)
    other = await session.find(options.after) if options.after is not None else None
    options = structs.replace(options, after=other and other.run.id)
    is_remote, has_sandbox = config.home.store is not None, settings.sandbox != "none"
    if is_remote and options.in_place:
        raise InputError("With PERENNIAL_STORE_URL no host sees this directory. Drop --in-place.")
    workflow, roles = planning.plan(settings, solo=options.solo, has_shell=has_sandbox)
    options.require_fit(workflow)
    servers = mcp.servers(config, planning.granted_servers(roles))
    await session.drop_old_variables(servers.values())
    credentials = await session.ensure_stack()
    # The hosts that do the work each try their own.
    sandbox = None if is_remote else await asyncio.to_thread(try_sandbox, config, session.tell)
    _check_paths(config)
    if options.hidden_checks and not has_sandbox:
        raise InputError("Only a sandbox can hide a check. Use --check, or leave out --no-sandbox.")
    async with models.open_catalog(config, session.tell) as catalog:
        described = await catalog.describe(role.model for role in roles.values())
        destination = catalog.destination()
    limits = limits_of(config, described)
    task = well_formed(options.task.strip())
    if options.in_place:
        await refuse_second_writer(session)

    await asyncio.to_thread(programs.put_git_on_path)
    hidden, hidden_places = await asyncio.to_thread(_hidden_files, options, config)
    run = run or secrets.token_hex(4)
    files = session.log.files(run)
    with sharing.all_or_nothing(files):
        files.create()
        origin = await asyncio.to_thread(
            _take_project, config, files, options, other, hidden_places
        )
        repository = Repository(files.repository, origin)
        paths = [*repository.files(origin.base), *origin.shared]
        unread = hidden_places + sharing.left_here(origin) if is_remote else hidden_places
        room = min(ContextBudget.of(role, described[role.model]).limit for role in roles.values())
        known = await asyncio.to_thread(
            instructions.for_run, config, repository, paths, confinement_of(config, unread), room
        )
        roles = {
            name: structs.replace(role, prompt=role.prompt + known.prompt)
            for name, role in roles.items()
        }
        opening = task + (options.brief.markdown() if options.brief else "")
        check_room(roles, described, TOOLS.definitions, opening)
        spec = Spec(
            task=task,
            branch=branch_name(run, title_of(task)),
            origin=msgspec.to_builtins(origin),
            workflow=workflow,
            roles=roles,
            models=described,
            mcp=servers,
            scoped_instructions=known.scoped,
            checks=tuple(dict.fromkeys(map(well_formed, options.checks))),
            hidden_checks=tuple(dict.fromkeys(map(well_formed, options.hidden_checks))),
            may_change=options.may_change,
            protect=options.protect,
            only=options.only,
            review=settings.review,
            changed_tests=settings.changed_tests,
            follow_head=settings.follow_head and not options.in_place,
            plan_only=options.plan_only,
            ask_timeout=settings.ask_timeout,
            unattended=options.unattended,
            in_place=options.in_place,
            questions=settings.questions,
            credentials=credentials,
        )
        spec = with_local_settings(spec, config, hidden_places)
        stored = files.blobs.save(hidden) if hidden else None
        decision = request.start(options, spec, origin.base, limits, stored, who_is_here())
        for blob in decision.blobs:
            files.blobs.put(blob)
        await asyncio.to_thread(sharing.share, files, decision.events)
    try:
        await session.log.append(run, decision.events, seen=0)
    except ResponseError:  # Only after a refusal is it certain that there is no log.
        with sharing.all_or_nothing(files):
            raise
    view = await session.views.current(run)
    if view.run.queued and (turn := await take_turn(session.views, view, None)):
        with suppress(ConflictError):  # So that the first status says whether it has to wait.
            await view.commit(turn)
    await session.wake_stack(view)
    for line in (_introduction(view, config), destination, *_where_it_runs(view, sandbox)):
        session.tell(line)
    for glob in (*options.protect, *(options.brief.protect if options.brief else ())):
        if not any(matches(origin.from_top(path), [glob]) for path in paths):
            session.tell(f"The protected path {glob!r} matches no file that exists.")
    for line in (*_what_it_starts_from(view, origin), *known.notices):
        session.tell(line)
    for warning in await warnings_about(session.log.redis) if settings.redis_url else ():
        session.tell(warning)
    return view


def require_approval(config: Config) -> None:
    if config.unapproved:
        wanted = config.unapproved[0]
        raise InputError(
            f"{wanted.path} sets {', '.join(wanted.values)}, which a repository may not do until "
            "you approve it. Read it, then run `perennial trust`."
        )


def try_sandbox(config: Config, tell: Callable[[str], None]) -> Sandbox:
    preferred = config.settings.sandbox
    sandbox, reasons = host_of(config).probe(confinement_of(config))
    if sandbox.kind == "none" and preferred != "none":
        raise InputError(f"No sandbox works: {'; '.join(reasons)}. Fix that, or pass --no-sandbox.")
    for reason in reasons:
        tell(reason)
    return sandbox


def limits_of(config: Config, described: Mapping[str, Model]) -> v.LimitsSet:
    if config.settings.daily_usd:
        require_prices(described, "remove daily_budget")
    is_default = "budget" not in config.sources
    return initial(wanted_limits(config), described, is_default_budget=is_default)


def wanted_limits(config: Config) -> v.LimitsSet:
    settings = config.settings
    usd = None if settings.budget == "none" else settings.budget
    return v.LimitsSet(usd, settings.max_tokens, settings.max_hours)


def absolute(paths: tuple[str, ...], config: Config) -> tuple[str, ...]:
    return tuple(str((config.directory / Path(path).expanduser()).resolve()) for path in paths)


def _take_project(
    config: Config,
    files: RunFiles,
    options: StartOptions,
    other: RunView | None,
    hidden: list[Path],
) -> Origin:
    if other:
        return chaining.continue_from(other, files, config.directory, hidden)
    return sharing.capture_project(config, files, hidden, options.base)


def _what_it_starts_from(view: RunView, origin: Origin) -> Iterator[str]:
    if view.run.queued:
        yield view.run.queued.reason
    if origin.from_commit and not view.run.after:
        yield f"It starts from the commit {str(origin.head)[:12]}, not from your files."
    yield from work.taken_from_working_tree(origin)


def _hidden_files(options: StartOptions, config: Config) -> tuple[list[HiddenFile], list[Path]]:
    """The files for hidden checks, and the places in which an agent could find them."""
    if options.hidden is None:
        return [], []
    folder = (config.directory / options.hidden.expanduser()).resolve()
    places = hidden_files.places_to_hide(folder, config.directory)
    files = hidden_files.read(folder)
    hidden_files.refuse_old_paths(options.hidden_checks, folder, config.directory, files)
    return files, places


def _check_paths(config: Config) -> None:
    if config.directory.is_relative_to(config.home.root):
        raise InputError("This directory is inside PERENNIAL_HOME. Start in your project's.")
    for path in map(Path, absolute(config.settings.allow_write, config)):
        if path.is_relative_to(config.home.root):
            raise InputError(f"--allow-write {path} is inside PERENNIAL_HOME. Name another path.")


async def refuse_second_writer(session: Session) -> None:
    here = session.config.directory
    for summary in await Summaries(session.log).all():
        if isinstance(summary, RunSummary) and summary.writes_in:
            root, run = Path(summary.writes_in), summary.shown["id"]
            if here.is_relative_to(root) or root.is_relative_to(here):
                raise InputError(f"Run {run} works in place here. Let it finish, or cancel it.")


def with_local_settings(spec: Spec, config: Config, hide: Sequence[Path] = ()) -> Spec:
    """Fill in what this machine decides, for a new run or an imported one."""
    return structs.replace(
        spec,
        directory=str(config.directory),
        parallel=1 if spec.in_place else config.settings.parallel,
        max_runs=config.settings.max_runs,
        daily_budget=config.settings.daily_usd,
        setup=config.settings.setup,
        confinement=confinement_of(config, hide),
        notify_webhook=config.settings.notify_webhook,
        notify_command=config.settings.notify_command,
        platform=sys.platform,
        environment={} if config.home.store else command_environment(config),
        passed_variables=passed_variables(config) if config.home.store else {},
    )


def confinement_of(config: Config, hide: Sequence[Path] = ()) -> Confinement:
    settings = config.settings
    return Confinement(
        sandbox=settings.sandbox,
        overlays=settings.overlays,
        private_loopback=settings.private_loopback,
        network=settings.network,
        allow_write=absolute(settings.allow_write, config),
        hide=(*absolute(settings.hide, config), *map(str, hide)),
        command_seconds=settings.command_seconds,
        command_memory_gb=settings.command_memory_gb,
        command_processes=settings.command_processes,
    )


def _where_it_runs(view: RunView, sandbox: Sandbox | None) -> Iterator[str]:
    if store := view.files.store:
        yield f"Your project is in {store.url.address}, without its ignored files."
    if sandbox:
        yield " ".join([f"Sandbox: {sandbox.describe()}.", *sandbox.differences()])
        if view.spec.hidden_checks and (view.spec.in_place or not sandbox.mounts):
            yield SEES_PROCESSES


def _introduction(view: RunView, config: Config) -> str:
    spec = view.spec
    daily = f"; ${spec.daily_budget:g} a day for all runs" if spec.daily_budget else ""
    return (
        f"Run {view.run.id}: {terms.models(spec)}; rounds: {config.settings.rounds}; "
        f"subagents at once: {spec.parallel}; {terms.limits(view.run.budget.limits)}{daily}."
    )
