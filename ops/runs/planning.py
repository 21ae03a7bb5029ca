"""Builds one run's workflow and roles from the built-in ones and the settings."""

from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import msgspec
from msgspec import structs

from coordinator.roles import LEAD
from coordinator.workflow.options import as_run, roles_used
from coordinator.workflow.validation import check_role_name, check_roles, check_steps, require_known
from events.errors import InputError
from events.spec import Role, Workflow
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
    name, shipped = settings.workflow, Settings()
    if name not in settings.workflows:
        require_known(name, [*settings.workflows, *(p.stem for p in SHIPPED.iterdir())], "workflow")
        shipped = msgspec.convert(parsing.parse_file(SHIPPED / f"{name}.toml"), Settings)
    roles = dict(BUILT_IN_ROLES)
    for role, changes in (*shipped.roles.items(), *settings.roles.items()):
        roles[role] = _changed(role, roles, changes)

    written = (settings.workflows.get(name) or shipped.workflows[name]).steps
    workflow = Workflow(name, tuple(as_run(each, roles, settings.rounds, solo) for each in written))
    usable = {
        name: structs.replace(
            role,
            model=role.model or settings.model,
            tools=tuple(t for t in role.tools if has_shell or not TOOLS.traits_of(t).needs_sandbox),
        )
        for name, role in roles_used(workflow, roles).items()
    }
    check_roles(usable, TOOLS.traits, settings.network)
    check_steps(workflow, usable, TOOLS.traits)
    return workflow, usable


def granted_servers(roles: Mapping[str, Role]) -> set[str]:
    return {server for role in roles.values() for server, _ in role.mcp_grants}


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
