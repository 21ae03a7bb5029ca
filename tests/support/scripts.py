"""Writing down what a model says."""

from ops.testing import Reply, call
from tests.support.machine import eventually


def report(summary="Done.", **more):
    return call("report", summary=summary, **more)


def dispatch(brief, **more):
    return call("dispatch", title=brief.split()[0], brief=brief, **more)


def write(path, content="made\n"):
    return call("write", path=path, content=content)


def bash(command, **more):
    return call("bash", command=command, **more)


def verdict(result, evidence, *ids):
    rulings = [{"id": each, "result": result, "evidence": evidence} for each in ids or ["c1"]]
    return call("verdict", criteria=rulings)


def play(**parts):
    """A script from each part's turns. A part is a role, or the first word of a subagent's brief.

    A turn is a block, a list of blocks, a `Reply` or fault, or a function of the request that
    returns one of these. The last turn repeats. A part that is a function takes every turn.
    Unless it has a part, the judge finds no fault.
    """

    parts.setdefault("judge", [call("verdict")])

    async def script(request):
        first_word = request.opening.split()[0]
        part = parts[first_word if first_word in parts else request.role]
        turn = part if callable(part) else part[min(request.turn, len(part) - 1)]
        if callable(turn):
            turn = turn(request)
        if hasattr(turn, "__await__"):
            turn = await turn
        if isinstance(turn, str | dict):
            turn = [turn]
        return Reply(*turn) if isinstance(turn, list) else turn

    return script


def after(gate, turn):
    """A turn that waits for a `threading.Event`, since the stand-in has a thread of its own."""

    async def held(_):
        await eventually(gate.is_set)
        return turn

    return held


def in_turn(*outcomes):
    """A turn that goes another way each time it is asked for; the last way repeats."""
    left = list(outcomes)
    return lambda _: left.pop(0) if len(left) > 1 else left[0]
