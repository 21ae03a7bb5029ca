"""Which workflows and roles are valid. Every mistake is found before a run starts."""

import re
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from pathlib import PurePosixPath

from events.errors import InputError
from events.spec import Role, Step, Workflow
from events.tool_traits import Traits


def check_role_name(name: str) -> None:
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,29}", name) or name in ("sub", "exam", "run"):
        raise InputError(f"A role cannot be named {name!r}. Use lower-case letters, digits and _.")


def check_roles(roles: Mapping[str, Role], tools: Traits, network: bool) -> None:
    for name, role in roles.items():
        named = [tool for tool in role.tools if not tool.startswith("mcp:")]
        for tool in named:
            require_known(tool, tools, f"tool (in the role {name})")
        traits = [tools[tool] for tool in named]
        uses_network = any(each.needs_network for each in traits)
        lacks_writes = role.writes == "nothing" and any(each.needs_writes for each in traits)
        rules = {
            "has an empty prompt": not role.prompt.strip(),
            "has a web tool, though the network is switched off": uses_network and not network,
            "needs the tool handoff": not any(each.hands_off for each in traits),
            'has write or edit, so it needs writes = "checkout"': lacks_writes,
            "can name only folders inside the project under `only`": any(
                path.is_absolute() or ".." in path.parts for path in map(PurePosixPath, role.only)
            ),
        }
        if role.delegates:
            delegate = roles.get(role.delegate)
            rules["needs a delegate that has report and no dispatch"] = (
                not delegate or delegate.delegates or "report" not in _submits(delegate, tools)
            )
        for tool in named:
            if needed := tools[tool].needs_tool:
                rules[f"has {tool}, so it needs the tool {needed}"] = needed not in named
        _refuse(f"The role {name}", rules)


def _submits(role: Role, tools: Traits) -> set[str]:
    return {what for tool in role.tools if tool in tools and (what := tools[tool].submits)}


def check_steps(workflow: Workflow, roles: Mapping[str, Role], tools: Traits) -> None:
    _refuse(f"The workflow {workflow.name}", {"has no steps": not workflow.steps})
    earlier: dict[str, Step] = {}
    unjudged = workflow.after(workflow.verdicts[-1]) if workflow.has_verdict else ()
    for step in workflow.steps:
        wanted = "verdict" if step.exam == "verdict" else step.produces or "report"
        finisher = next(name for name, traits in tools.items() if traits.submits == wanted)
        submitted = _submits(roles[step.role], tools) if step.role else {wanted}
        target = earlier.get(step.back_to or "")
        has_good_name = step.name not in earlier and 0 < len(step.name) <= 40
        has_bad_target = bool(step.back_to) and not (target and target.role and not target.exam)
        escapes_verdict = step in unjudged and _changes_files(step, roles)
        rules = {
            "needs a short name that no other step has": not has_good_name,
            "needs a role, an exam or a gate": not (step.role or step.exam or step.gate),
            "is a baseline, which takes no role": step.exam == "baseline" and bool(step.role),
            f"needs a role that finishes with {finisher} alone": submitted != {wanted},
            "can take inputs only from earlier steps": not set(step.inputs) <= earlier.keys(),
            "can go back_to only an earlier step with a role": has_bad_target,
            "is a verdict, so it needs back_to": step.exam == "verdict" and not step.back_to,
            "could change files after the last verdict": escapes_verdict,
        }
        _refuse(f"The step {step.name!r} of the workflow {workflow.name}", rules)
        earlier[step.name] = step


def _changes_files(step: Step, roles: Mapping[str, Role]) -> bool:
    if step.role is None:
        return False
    role = roles[step.role]
    workers = [role, roles[role.delegate]] if role.delegates else [role]
    return any(each.writes == "checkout" for each in workers)


def _refuse(subject: str, rules: Mapping[str, bool]) -> None:
    for complaint, broken in rules.items():
        if broken:
            raise InputError(f"{subject} {complaint}. Fix that in perennial.toml.")


def require_known(name: str, known: Collection[str], what: str) -> None:
    if name not in known:
        (nearest,) = get_close_matches(name, known, n=1, cutoff=0)
        raise InputError(f"There is no {what} named {name!r}. Did you mean {nearest!r}?")
