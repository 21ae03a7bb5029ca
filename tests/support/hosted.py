"""The git side of a repository on a forge, which is the same for Gitea and the GitHub stand-in."""

from base64 import b64encode

from tests.support.machine import commit_files, git

USERS = ("bot", "writer", "outsider")


def basic_auth(user, password):
    return "Basic " + b64encode(f"{user}:{password}".encode()).decode()


class HostedRepository:
    """`checkout` is where "writer" makes commits, and `authorization` is how they push them."""

    def __init__(self, url, checkout, authorization):
        self.url, self.clone_url, self._checkout = url, f"{url}.git", checkout
        self._options = (
            "-c",
            "http.proxy=",
            "-c",
            f"http.extraHeader=Authorization: {authorization}",
        )
        checkout.mkdir(parents=True)
        git(checkout, "init", "-qb", "main")

    def clone(self, path):
        self._git("clone", "-q", self.clone_url, str(path.absolute()))
        return path

    def push(self, files, message, branch="main"):
        """Commit on top of the branch, or of main if it is new, and return the commit."""
        self._git("fetch", "-q", self.clone_url, branch if self.head(branch) else "main")
        self._git("checkout", "-q", "--detach", "FETCH_HEAD")
        return self._commit_and_push(files, message, branch)

    def head(self, branch):
        """The commit that a branch is at, or None."""
        return self._git("ls-remote", self.clone_url, f"refs/heads/{branch}")[:40] or None

    def _commit_and_push(self, files, message, branch):
        commit_files(self._checkout, files, message)
        self._git("push", "-q", self.clone_url, f"HEAD:refs/heads/{branch}")
        return self._git("rev-parse", "HEAD")

    def _git(self, *arguments):
        return git(self._checkout, *self._options, *arguments)
