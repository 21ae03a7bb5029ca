"""A real Gitea on loopback, which serves many tests, each with a repository of its own."""

import json
import os
import signal
import subprocess
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from itertools import count

from ops.stack import programs
from tests.support.hosted import USERS, HostedRepository, basic_auth
from tests.support.machine import free_port, wait_for
from tests.support.ports import LOOPBACK, listens
from tests.support.server import ManagedServer

GITEA = programs.Program("gitea", ("gitea",), (1, 25), below="1.26")
PAGE_SIZE = 5  # Far below what perennial asks for, so that a few items make several pages.
PASSWORD = "password-for-tests"

_SETTINGS = """
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
WORK_PATH = {folder}
[server]
HTTP_ADDR = {address}
HTTP_PORT = {port}
ROOT_URL = http://{address}:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
LFS_START_SERVER = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
LOG_SQL = false
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$2$32
DISABLE_WEBHOOKS = true
[service]
REQUIRE_SIGNIN_VIEW = {requires_sign_in}
[api]
MAX_RESPONSE_ITEMS = {page_size}
DEFAULT_PAGING_NUM = {page_size}
[queue]
; What a push or a comment sets off is then done by the time that it is answered.
TYPE = immediate
[indexer]
ISSUE_INDEXER_TYPE = db
[repository.signing]
SIGNING_KEY = none
[oauth2]
; Or the first start makes an RSA key.
ENABLED = false
JWT_SIGNING_ALGORITHM = HS256
[cron]
ENABLED = false
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[packages]
ENABLED = false
[log]
LEVEL = Warn
"""


class GiteaServer(ManagedServer):
    """The site's administrator is "owner", who also owns the repositories."""

    def __init__(self, folder):
        self.folder, self.port, self.process = folder, free_port(), None
        self.url = f"http://{LOOPBACK}:{self.port}"
        self._numbers = count(1)

    def repository(self, files, private=False, organisation=None):
        return GiteaRepository(self, self.new_name("project"), files, private, organisation)

    def new_name(self, prefix):
        return f"{prefix}-{next(self._numbers)}"

    def add_user(self, name):
        account = {"username": name, "email": f"{name}@example.com", "password": PASSWORD}
        self.ask("POST", "/admin/users", must_change_password=False, **account)
        return name

    def ask(self, method, path, /, by="owner", **body):
        headers = {"Authorization": basic_auth(by, PASSWORD), "Content-Type": "application/json"}
        with closing(HTTPConnection(LOOPBACK, self.port)) as connection:
            content = None if method == "GET" else json.dumps(body)
            connection.request(method, f"/api/v1{path}", content, headers)
            response = connection.getresponse()
            text = response.read()
        assert response.status < 300, (method, path, response.status, text)
        return json.loads(text or "null")

    def start(self, requires_sign_in=False):
        """Start on whatever data the folder holds, and on the same port as before."""
        self.folder.mkdir(parents=True, exist_ok=True)
        settings = self.folder / "app.ini"
        is_new = not settings.exists()
        settings.write_text(
            _SETTINGS.format(
                folder=self.folder,
                address=LOOPBACK,
                port=self.port,
                page_size=PAGE_SIZE,
                requires_sign_in=str(requires_sign_in).lower(),
            )
        )
        if is_new:
            owner = ("--username", "owner", "--password", PASSWORD, "--email", "owner@example.com")
            for command in (["migrate"], ["admin", "user", "create", "--admin", *owner]):
                assert self._launch(*command).wait() == 0, self._log()
        self.process = self._launch("web")

        def is_up():
            assert self.process.poll() is None, self._log()
            return listens(LOOPBACK, self.port)

        wait_for(is_up, "Gitea")
        for user in USERS if is_new else ():
            self.add_user(user)

    def kill(self):
        if self.process:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)  # With the git processes it keeps.
            self.process.wait()
            self.process = None

    def _launch(self, *arguments):
        command = [programs.find(GITEA), "--config", self.folder / "app.ini", *arguments]
        environment = {"PATH": os.environ["PATH"], "HOME": str(self.folder), "GOGC": "400"}
        with (self.folder / "gitea.log").open("a") as log:
            return subprocess.Popen(
                command, cwd=self.folder, env=environment, stdout=log, stderr=log, process_group=0
            )

    def _log(self):
        return (self.folder / "gitea.log").read_text()[-2000:]


class GiteaRepository(HostedRepository):
    """As `GitHubRepository`. An author of None is a user who is deleted afterwards."""

    def __init__(self, server, name, files, private, organisation):
        owner = organisation or "owner"
        checkout = server.folder / "checkouts" / name
        super().__init__(f"{server.url}/{owner}/{name}", checkout, basic_auth("writer", PASSWORD))
        self.server, self.name, self._path = server, name, f"/repos/{owner}/{name}"
        self._labels = {}
        place = f"/orgs/{organisation}/repos" if organisation else "/user/repos"
        server.ask("POST", place, name=name, private=private, default_branch="main")
        # Each hook starts the whole program, and this one only keeps pushes out of refs/pull/.
        (server.folder / f"data/gitea-repositories/{owner}/{name}.git/hooks/update").unlink()
        for user, permission in zip(USERS, ("write", "write", "read"), strict=True):
            self.ask("PUT", f"/collaborators/{user}", permission=permission)
        scopes = ["write:repository", "write:issue", "read:user", "read:organization"]
        self.token = server.ask("POST", "/users/bot/tokens", "bot", name=name, scopes=scopes)[
            "sha1"
        ]
        self._commit_and_push(files, "Add files", "main")

    def ask(self, method, path, /, by="owner", **body):
        return self.server.ask(method, self._path + path, by, **body)

    def open_issue(self, title, body, by="writer"):
        with self._author(by) as user:
            return self.ask("POST", "/issues", user, title=title, body=body)["number"]

    def edit_issue(self, number, body=None, by="writer", title=None):
        self.ask("PATCH", f"/issues/{number}", by, body=body, title=title or "")

    def label(self, number, label, by="writer"):
        if label not in self._labels:
            self._labels[label] = self.ask("POST", "/labels", name=label, color="#ffffff")["id"]
        self.ask("POST", f"/issues/{number}/labels", by, labels=[self._labels[label]])

    def unlabel(self, number, label, by="writer"):
        self.ask("DELETE", f"/issues/{number}/labels/{self._labels[label]}", by)

    def comment(self, number, body, by="writer"):
        with self._author(by) as user:
            return self.ask("POST", f"/issues/{number}/comments", user, body=body)["id"]

    def review(self, number, body, by="writer", path=None, line=None, approve=False, pending=False):
        """With a path, the body is a comment on that line, in a review that has no text."""
        event = "PENDING" if pending else "APPROVED" if approve else "COMMENT"
        comments = [{"path": path, "new_position": line, "body": body}] if path else []
        review = {
            "event": event,
            "body": "" if path and not pending else body,
            "comments": comments,
        }
        return self.ask("POST", f"/pulls/{number}/reviews", by, **review)["id"]

    def dismiss(self, number, review):
        self.ask("POST", f"/pulls/{number}/reviews/{review}/dismissals", message="Outdated")

    def open_fork_pull(self, branch):
        """A pull request by "outsider", from their fork's copy of the branch."""
        self.ask("POST", "/forks", "outsider")
        pull = {"head": f"outsider:{branch}", "base": "main", "title": "From a fork"}
        return self.ask("POST", "/pulls", "outsider", **pull)["number"]

    def set_status(self, commit, name, state, description=""):
        status = {"context": name, "state": state, "description": description}
        self.ask("POST", f"/statuses/{commit}", "writer", **status)

    def close(self, number):
        self.ask("PATCH", f"/issues/{number}", "writer", state="closed")

    def merge(self, number):
        wait_for(
            lambda: self.ask("GET", f"/pulls/{number}")["mergeable"], "a mergeable pull request"
        )
        self.ask("POST", f"/pulls/{number}/merge", "writer", Do="merge")

    def delete_branch(self, branch):
        self.ask("DELETE", f"/branches/{branch}", "writer")

    def revoke_token(self):
        self.server.ask("DELETE", f"/users/bot/tokens/{self.name}", "bot")

    def comments(self, number):
        found = self.ask("GET", f"/issues/{number}/comments")
        return [{"author": each["user"]["login"].lower(), "body": each["body"]} for each in found]

    def pulls(self):
        return [
            {
                "number": pull["number"],
                "title": pull["title"].removeprefix("WIP: "),
                "body": pull["body"],
                "draft": pull["draft"],
                "open": pull["state"] == "open",
                "head": pull["head"]["sha"],
                "base": pull["base"]["ref"],
                "branch": pull["head"]["label"],
            }
            for pull in sorted(self._all("/pulls?state=all"), key=lambda pull: pull["number"])
        ]

    def statuses(self, commit):
        """Every status that was set, oldest first."""
        return [
            {"name": each["context"], "state": each["status"], "description": each["description"]}
            for each in self._all(f"/commits/{commit}/statuses?sort=highestindex")
        ]

    def _all(self, path):
        for page in count(1):
            items = self.ask("GET", f"{path}&page={page}") or []
            yield from items
            if len(items) < PAGE_SIZE:
                return

    @contextmanager
    def _author(self, by):
        user = by or self.server.add_user(self.server.new_name("leaver"))
        yield user
        if not by:
            self.server.ask("DELETE", f"/admin/users/{user}")
