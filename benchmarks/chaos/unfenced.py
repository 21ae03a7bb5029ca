"""Takes fencing out of one process, to show that the audit notices."""

from functools import partial

from events.store import scripts
from subagent_worker.agent.session import AgentSession

_CHECKS = {"append": "version ~= header.version", "heartbeat": "{ ARGV[n], ARGV[n + 1] }"}


def remove_fencing():
    scripts.lua = partial(_without_checks, scripts.lua)
    AgentSession.superseded = property(lambda session: not session.agent.claim)


def _without_checks(lua, name):
    script = lua(name)
    if name not in _CHECKS:
        return script
    assert _CHECKS[name] in script, f"{name}.lua has changed"
    return script.replace(_CHECKS[name], "nil")
