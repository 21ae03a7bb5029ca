"""How a run's options shape the workflow as it was written."""

from collections.abc import Mapping

from msgspec import structs

from coordinator.workflow.validation import require_known
from events.spec import Role, Step, Workflow


def as_run(step: Step, roles: Mapping[str, Role], rounds: int, solo: bool) -> Step:
    """A verdict gets `rounds` tries in all. With `solo`, a lead's delegate does its step."""
    if step.role:
        require_known(step.role, roles, "role")
    if step.exam == "verdict":
        return structs.replace(step, retries=step.retries or rounds - 1)
    if solo and step.role and roles[step.role].delegates:
        require_known(roles[step.role].delegate, roles, "role")
        return structs.replace(step, role=roles[step.role].delegate)
    return step


def roles_used(workflow: Workflow, roles: Mapping[str, Role]) -> dict[str, Role]:
    used = {step.role for step in workflow.steps if step.role}
    used |= {roles[role].delegate for role in used if roles[role].delegates}
    for role in used:
        require_known(role, roles, "role")
    return {role: roles[role] for role in sorted(used)}
