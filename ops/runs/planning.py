"""Builds one run's workflow and roles from the built-in ones and the settings."""

import re
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import msgspec
from msgspec import structs

from coordinator.roles import LEAD
from coordinator.workflow.options import as_run, roles_used
from coordinator.workflow.validation import check_role_name, check_roles, check_steps, require_known
from events.errors import InputError
from events.spec import Role, Spec, Workflow
from judge.roles import CLARIFIER, JUDGE, PLANNER
from judge.tools import TOOLS
from ops.settings import Settings, parsing
from ops.settings.schema import RoleSettings
from subagent_worker.roles import SUBAGENT

BUILT_IN_ROLES = {
    "clarifier": CLARIFIER,
    "planner": PLANNER,
    "lead": LEAD,
    "subagent": SUBAGENT,
    "judge": JUDGE,
}
SHIPPED = Path(parsing.__file__).with_name("workflows")


def plan(settings: Settings, *, solo: bool, has_shell: bool) -> tuple[Workflow, dict[str, Role]]:
    """Build and validate the workflow and roles. Without `has_shell`, roles lose `glance`."""
    name = settings.workflow
    require_known(name, [*settings.workflows, *_shipped_names()], "workflow")
    shipped = _shipped(name, settings)
    roles = _all_roles(shipped, settings)
    written = (settings.workflows.get(name) or shipped.workflows[name]).steps
    workflow = Workflow(name, tuple(as_run(each, roles, settings.rounds, solo) for each in written))
    usable = {
        name: _as_run(role, role.model or settings.model, _lacking(has_shell=has_shell))
        for name, role in roles_used(workflow, roles).items()
    }
    check_roles(usable, TOOLS.traits, settings.network)
    check_steps(workflow, usable, TOOLS.traits)
    return workflow, usable


def revise(spec: Spec, settings: Settings, model: str | None) -> dict[str, Role]:
    """A run's roles, with the grants, models, efforts and ceilings that the settings now give."""
    current, roles = _all_roles(_shipped(spec.workflow.name, settings), settings), {}
    lacking = _lacking(has_shell=spec.confinement.sandbox != "none")
    for name, role in spec.roles.items():
        # The settings grant nothing to a role that they lack, such as one of an imported run.
        now = current.get(name) or structs.replace(role, tools=(), model="")
        own = settings.roles.get(name, RoleSettings())
        kept = [tool for tool in role.tools if tool in now.tools or not _is_grant(tool)]
        added = [t for t in now.tools if (_is_grant(t) or t in own.grant) and t not in lacking]
        roles[name] = structs.replace(
            role,
            tools=tuple(dict.fromkeys((*kept, *added))),
            model=now.model or model or role.model,
            effort=own.effort or role.effort,
            ceiling=own.ceiling or role.ceiling,
        )
    check_roles(roles, TOOLS.traits, spec.confinement.network)
    return roles


def granted_servers(roles: Mapping[str, Role]) -> set[str]:
    return {server for role in roles.values() for server, _ in role.mcp_grants}


def _lacking(*, has_shell: bool) -> list[str]:
    return [tool for tool, its in TOOLS.traits.items() if its.needs_sandbox and not has_shell]


def _is_grant(tool: str) -> bool:
    """Whether a tool reaches outside the sandbox, so that no role has it by default."""
    return tool.startswith("mcp:") or TOOLS.traits_of(tool).needs_network


def _shipped_names() -> list[str]:
    return [path.stem for path in SHIPPED.iterdir()]


def _shipped(workflow: str, settings: Settings) -> Settings:
    if workflow in settings.workflows or workflow not in _shipped_names():
        return Settings()
    return msgspec.convert(parsing.parse_file(SHIPPED / f"{workflow}.toml"), Settings)


def _all_roles(shipped: Settings, settings: Settings) -> dict[str, Role]:
    roles = dict(BUILT_IN_ROLES)
    for role, changes in (*shipped.roles.items(), *settings.roles.items()):
        roles[role] = _changed(role, roles, changes)
    return roles


def _as_run(role: Role, model: str, lacking: Collection[str]) -> Role:
    """The role with its model, and with no sentence in its prompt about a tool that it lacks."""
    tools = tuple(tool for tool in role.tools if tool not in lacking)
    prompt = role.prompt
    if any(prompt == each.prompt for each in BUILT_IN_ROLES.values()):
        for tool in TOOLS.keys() - tools:
            prompt = re.sub(rf"(?:^|(?<=[.\n]))[^.\n]*`{tool}`[^.\n]*\.", "", prompt)
    return structs.replace(role, model=model, tools=tools, prompt=prompt)


def _changed(name: str, roles: Mapping[str, Role], changes: RoleSettings) -> Role:
    check_role_name(name)
    if changes.based_on:
        require_known(changes.based_on, roles, "role")
    base = roles.get(changes.based_on or name)
    if base is None and not (changes.prompt and changes.tools):
        (nearest,) = get_close_matches(name, roles, n=1, cutoff=0)
        raise InputError(
            f"The new role {name!r} needs prompt and tools, or based_on. Did you mean {nearest!r}?"
        )
    given: dict[str, Any] = {key: getattr(changes, key, None) for key in Role.__struct_fields__}
    given = {key: value for key, value in given.items() if value is not None}
    role = structs.replace(base, **given) if base else Role(**given)
    return structs.replace(role, tools=tuple(dict.fromkeys((*role.tools, *changes.grant))))
