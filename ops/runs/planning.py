"""From settings to the workflow and roles of one run, with every mistake found before it starts."""

import re
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from pathlib import Path, PurePosixPath

import msgspec
from msgspec import structs

from coordinator.roles import LEAD
from events.errors import InputError
from events.spec import Model, Role, Step, Workflow
from judge.roles import CLARIFIER, JUDGE, PLANNER
from judge.tools import FORMS
from ops.settings import Settings, parsing
from ops.settings.schema import RoleSettings
from subagent_worker.context.budget import BYTES_PER_TOKEN, ContextBudget
from subagent_worker.roles import SUBAGENT
from subagent_worker.tools.mcp.names import grant_of
from subagent_worker.tools.toolbox import WEB_TOOLS, Toolbox

BUILT_IN_ROLES = {
    "clarifier": CLARIFIER,
    "planner": PLANNER,
    "lead": LEAD,
    "subagent": SUBAGENT,
    "judge": JUDGE,
}
SHIPPED = Path(parsing.__file__).with_name("workflows")
WORKING_TOKENS = 1_500  # The least in which a step or two can be taken.
_FINISHERS = {"brief": "submit_brief", "goal": "submit_goal", "verdict": "verdict", None: "report"}


def plan(settings: Settings, *, solo: bool, has_shell: bool) -> tuple[Workflow, dict[str, Role]]:
    """Without a sandbox nothing can make a shell read-only, so `has_shell` is False."""
    name, shipped = settings.workflow, Settings()
    if name not in settings.workflows:
        _require_known(
            name, [*settings.workflows, *(p.stem for p in SHIPPED.iterdir())], "workflow"
        )
        shipped = msgspec.convert(parsing.parse_file(SHIPPED / f"{name}.toml"), Settings)
    roles = dict(BUILT_IN_ROLES)
    for role, changes in (*shipped.roles.items(), *settings.roles.items()):
        roles[role] = _changed(role, roles, changes)

    def as_run(step: Step) -> Step:
        if step.role:
            _require_known(step.role, roles, "role")
        if step.exam == "verdict":
            return structs.replace(step, retries=step.retries or settings.rounds - 1)
        if solo and step.role and "dispatch" in roles[step.role].tools:
            return structs.replace(step, role=roles[step.role].delegate)
        return step

    steps = tuple(map(as_run, (settings.workflows.get(name) or shipped.workflows[name]).steps))
    used = {step.role for step in steps if step.role}
    used |= {
        roles[role].delegate for role in used if role in roles and "dispatch" in roles[role].tools
    }
    chosen = {}
    for role in sorted(used):
        _require_known(role, roles, "role")
        tools = tuple(tool for tool in roles[role].tools if has_shell or tool != "glance")
        chosen[role] = structs.replace(
            roles[role], model=roles[role].model or settings.model, tools=tools
        )
    workflow = Workflow(name, steps)
    _check_roles(chosen, settings.network)
    _check_steps(workflow, chosen)
    return workflow, chosen


def granted_servers(roles: Mapping[str, Role]) -> set[str]:
    grants = (grant_of(tool) for role in roles.values() for tool in role.tools)
    return {server for server, _ in filter(None, grants)}


def check_room(roles: Mapping[str, Role], models: Mapping[str, Model], opening: str) -> None:
    tools = Toolbox(FORMS).known
    for name, role in roles.items():
        definitions = [tools[tool] for tool in role.tools if tool in tools]
        size = len(f"{role.prompt}{opening}".encode()) + len(msgspec.json.encode(definitions))
        needed, model = size // BYTES_PER_TOKEN + WORKING_TOKENS, models[role.model]
        room = ContextBudget.of(role, model)
        if needed > room.handoff_at:
            limit = (
                f"[roles.{name}] ceiling"
                if room.limit == role.ceiling
                else f'[models."{model.name}"] window'
            )
            raise InputError(
                f"The {name} needs about {needed:,} tokens for its prompt and the task, and has "
                f"room for {room.handoff_at:,}. Shorten the task or brief, or raise {limit}."
            )


def _changed(name: str, roles: Mapping[str, Role], changes: RoleSettings) -> Role:
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,29}", name) or name in ("sub", "exam", "run"):
        raise InputError(f"A role cannot be named {name!r}. Use lower-case letters, digits and _.")
    if changes.based_on:
        _require_known(changes.based_on, roles, "role")
    base = roles.get(changes.based_on or name)
    if base is None and not (changes.prompt and changes.tools):
        (nearest,) = get_close_matches(name, roles, n=1, cutoff=0)
        raise InputError(
            f"The new role {name!r} needs prompt and tools, or based_on. Did you mean {nearest!r}?"
        )
    given = {
        key: value
        for key, value in structs.asdict(changes).items()
        if value is not None and key in Role.__struct_fields__
    }
    role = structs.replace(base, **given) if base else Role(**given)
    return structs.replace(role, tools=tuple(dict.fromkeys((*role.tools, *changes.grant))))


def _check_roles(roles: Mapping[str, Role], network: bool) -> None:
    known = Toolbox(FORMS).known
    for name, role in roles.items():
        for tool in role.tools:
            if not grant_of(tool):
                _require_known(tool, known, f"tool (in the role {name})")
        rules = {
            "has an empty prompt": not role.prompt.strip(),
            "has a web tool, though the network is switched off": not network
            and bool(WEB_TOOLS.keys() & role.tools),
            "needs the tool handoff": "handoff" not in role.tools,
            'has write or edit, so it needs writes = "checkout"': role.writes == "nothing"
            and bool({"write", "edit"} & set(role.tools)),
            "can name only folders inside the project under `only`": any(
                path.is_absolute() or ".." in path.parts for path in map(PurePosixPath, role.only)
            ),
        }
        if "dispatch" in role.tools:
            theirs = roles[role.delegate].tools if role.delegate in roles else ()
            rules["needs a delegate that has report and no dispatch"] = (
                "dispatch" in theirs or "report" not in theirs
            )
            rules["dispatches, so it needs the tool wait"] = "wait" not in role.tools
        _refuse(f"The role {name}", rules)


def _check_steps(workflow: Workflow, roles: Mapping[str, Role]) -> None:
    _refuse(f"The workflow {workflow.name}", {"has no steps": not workflow.steps})
    earlier: dict[str, Step] = {}
    verdicts = [step for step in workflow.steps if step.exam == "verdict"]
    unjudged = workflow.after(verdicts[-1]) if verdicts else ()
    for step in workflow.steps:
        finisher = _FINISHERS["verdict" if step.exam == "verdict" else step.produces]
        finishers = (
            set(roles[step.role].tools) & set(_FINISHERS.values()) if step.role else {finisher}
        )
        target = earlier.get(step.back_to or "")
        rules = {
            "needs a short name that no other step has": step.name in earlier
            or not 0 < len(step.name) <= 40,
            "needs a role, an exam or a gate": not (step.role or step.exam or step.gate),
            "is a baseline, which takes no role": step.exam == "baseline" and bool(step.role),
            f"needs a role that finishes with {finisher} alone": finishers != {finisher},
            "can take inputs only from earlier steps": not set(step.inputs) <= earlier.keys(),
            "can go back_to only an earlier step with a role": bool(step.back_to)
            and not (target and target.role and not target.exam),
            "is a verdict, so it needs back_to": step.exam == "verdict" and not step.back_to,
            "could change files after the last verdict": step in unjudged
            and _changes_files(step, roles),
        }
        _refuse(f"The step {step.name!r} of the workflow {workflow.name}", rules)
        earlier[step.name] = step


def _changes_files(step: Step, roles: Mapping[str, Role]) -> bool:
    if step.role is None:
        return False
    role = roles[step.role]
    workers = [role, roles[role.delegate]] if "dispatch" in role.tools else [role]
    return any(each.writes == "checkout" for each in workers)


def _refuse(subject: str, rules: Mapping[str, bool]) -> None:
    for complaint, broken in rules.items():
        if broken:
            raise InputError(f"{subject} {complaint}. Mend that in perennial.toml.")


def _require_known(name: str, known: Collection[str], what: str) -> None:
    if name not in known:
        (nearest,) = get_close_matches(name, known, n=1, cutoff=0)
        raise InputError(f"There is no {what} named {name!r}. Did you mean {nearest!r}?")
