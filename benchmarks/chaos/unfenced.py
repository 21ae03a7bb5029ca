"""Takes fencing out of one process, to show that the audit notices."""

from events.store import connection, consumer, log
from subagent_worker.agent.session import AgentSession

_CHECKS = {"append": "version ~= header.version", "heartbeat": "{ ARGV[n], ARGV[n + 1] }"}


def remove_fencing():
    log.lua = consumer.lua = _without_checks
    AgentSession.superseded = property(lambda shift: not shift.agent.claim)


def _without_checks(name):
    script = connection.lua(name)
    if name not in _CHECKS:
        return script
    assert _CHECKS[name] in script, f"{name}.lua has changed"
    return script.replace(_CHECKS[name], "nil")
