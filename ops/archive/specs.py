"""Which parts of a spec travel with a run, and which each machine decides for itself."""

import msgspec
from msgspec import structs

from events.spec import McpServer, Role, Spec
from ops.runs.planning import granted_servers
from ops.runs.starting import with_local_settings
from ops.settings import Config
from subagent_worker.workspace.git import Origin


def portable(spec: Spec) -> Spec:
    """The part of a spec that is exported. A new field is left out until it is named here."""
    origin = structs.replace(
        msgspec.convert(spec.origin, Origin),
        root="",
        is_repository=False,
        shared=(),
        outputs=(),
        empty_folders=(),
        excluded=(),
        kept_back=(),
        author=None,
        installed_for=None,
    )
    return Spec(
        task=spec.task,
        branch=spec.branch,
        origin=msgspec.to_builtins(origin),
        workflow=spec.workflow,
        roles=spec.roles,
        models=spec.models,
        instructions=spec.instructions,
        scoped_instructions=spec.scoped_instructions,
        checks=spec.checks,
        hidden_checks=spec.hidden_checks,
        may_change=spec.may_change,
        protect=spec.protect,
        only=spec.only,
        review=spec.review,
        changed_tests=spec.changed_tests,
        follow_head=spec.follow_head,
        plan_only=spec.plan_only,
        ask_timeout=spec.ask_timeout,
        unattended=spec.unattended,
        questions=spec.questions,
    )


def local(spec: Spec, config: Config, origin: Origin) -> Spec:
    """An imported spec under this machine's settings. Its exporter is not trusted to strip it."""
    return structs.replace(
        with_local_settings(portable(spec), config),
        origin=msgspec.to_builtins(origin),
        roles={name: _local_role(name, role, config) for name, role in spec.roles.items()},
        # Agents keep the tools that they were given, and learn that the server does not start.
        mcp=dict.fromkeys(sorted(granted_servers(spec.roles)), McpServer(command=("false",))),
    )


def _local_role(name: str, role: Role, config: Config) -> Role:
    # `only` is not kept: with a link among the run's files, it could name any folder.
    own = config.settings.roles.get(name)
    return structs.replace(role, only=(own and own.only) or ())
