"""A stack whose project is a clone of a repository on a forge, and a model for its issues."""

import re

from ops.testing import call
from tests.support.machine import git
from tests.support.scripts import bash, play, report

WELL = "all is well"


def clone(world, repo):
    world.project = repo.clone(world.folder / "clone")
    world.setenv(PERENNIAL_FORGE_TOKEN=repo.token)
    world.configure()


def pushed_history(world, repo):
    """Every line of every commit that the forge has of the first pull request."""
    other = repo.clone(world.folder / f"reviewer-{len(list(world.folder.iterdir()))}")
    return git(other, "log", "-p", "-m", f"origin/{repo.pulls()[0]['branch']}")


def statuses(repo):
    """Those that perennial has set on the newest commit of the first pull request."""
    found = repo.statuses(repo.head(repo.pulls()[0]["branch"]))
    return [each["state"] for each in found if each["name"] == "perennial"]


def approving_judge(request):
    ids = re.findall(r"c\d+", request.opening.rpartition("Yours to decide:")[2])
    rulings = [{"id": each, "result": "pass", "evidence": f"It has `{WELL}`"} for each in ids]
    return call("verdict", criteria=rulings)


def working(command, **parts):
    """Each time that the agent is set to work, it runs the command and reports."""

    def subagent(request):
        return report() if request.turn % 2 else bash(command)

    return play(**{"subagent": subagent, "judge": approving_judge} | parts)
