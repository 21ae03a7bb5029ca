"""Translates access rules into a macOS Seatbelt profile. Untested: it has never run on a Mac."""

from subagent_worker.sandbox.policy import Access, Rules

PROGRAM = "/usr/bin/sandbox-exec"

_BASE = """\
(version 1)
(allow default)
(deny file-write* appleevent-send lsopen job-creation)
(deny signal process-info*)
(allow signal process-info* (target same-sandbox))
(deny network-outbound (remote unix-socket))
(deny mach-lookup (global-name "com.apple.SecurityServer"))"""
_DEVICES = '(allow file-write* (regex #"^/dev/(null|zero|tty|ptmx|ttys[0-9]+|fd/[0-9]+)$"))'
_RESOLVER = '(allow network-outbound (literal "/private/var/run/mDNSResponder"))'
_CLAUSES = {
    Access.WRITE: "(allow file-read-data file-write* network-outbound {place})",
    Access.READ: "(allow file-read-data {place}) (deny file-write* network-outbound {place})",
    Access.HIDDEN: "(deny file-read-data file-write* network-outbound {place})",
}


def options(rules: Rules, *, network: bool) -> list[str]:
    """Return sandbox-exec's arguments. The last clause wins. Paths are parameters, so unquoted."""
    args, clauses = [], [_BASE]
    for number, (path, access) in enumerate(rules.items()):
        args += ["-D", f"PATH{number}={path}"]
        clauses.append(_CLAUSES[access].format(place=f'(subpath (param "PATH{number}"))'))
    clauses += [_DEVICES, _RESOLVER if network else "(deny network*)"]
    return [*args, "-p", "\n".join(clauses)]
