"""A repository on the GitHub stand-in: its state, and what people do to it."""

import re
import secrets
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import count

from tests.support.hosted import HostedRepository, basic_auth
from tests.support.machine import git

_ids = count(1000)


def now():
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def user_json(login):
    return login and {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}


@dataclass
class Thread:
    """An issue, or with a branch a pull request. Its lists hold what the REST API sends."""

    number: int
    title: str
    body: str | None
    author: str | None
    branch: str | None = None
    base: str | None = None
    head: str | None = None
    draft: bool = False
    is_from_fork: bool = False
    state: str = "open"
    created_at: str = field(default_factory=now)
    edited_at: str | None = None
    merged_at: str | None = None
    labels: list = field(default_factory=list)
    events: list = field(default_factory=list)
    comments: list = field(default_factory=list)
    reviews: list = field(default_factory=list)
    line_comments: list = field(default_factory=list)


class GitHubRepository(HostedRepository):
    """As `GiteaRepository`. An author of None is a user who is deleted afterwards."""

    def __init__(self, server, name, private):
        self.server, self.name, self.private, self.id = server, name, private, next(_ids)
        self.token, writers_token = (f"ghp_{secrets.token_hex(18)}" for _ in range(2))
        server.tokens |= {self.token: "bot", writers_token: "writer"}
        checkout = server.folder / "checkouts" / name
        super().__init__(
            f"{server.url}/owner/{name}", checkout, basic_auth("writer", writers_token)
        )
        self.bare = server.folder / "git" / "owner" / f"{name}.git"
        self._git("init", "-q", "--bare", "-b", "main", str(self.bare))
        self.permissions = {"owner": "admin", "bot": "write", "writer": "write", "outsider": "read"}
        self.threads, self.commit_statuses, self.check_runs = (
            {},
            defaultdict(list),
            defaultdict(list),
        )
        # What differs between plans and between kinds of token.
        self.allows_drafts, self.shows_check_runs = True, True

    def add_first_commit(self, files):
        self._commit_and_push(files, "Add files", "main")

    def head(self, branch):
        return (
            git(self.bare, "for-each-ref", "--format=%(objectname)", f"refs/heads/{branch}") or None
        )

    def open_issue(self, title, body, by="writer", **pull):
        with self.server.lock:
            number = len(self.threads) + 1
            self.threads[number] = Thread(number, title, body or None, by, **pull)
        return number

    def edit_issue(self, number, body=None, by="writer", title=None):
        thread = self.threads[number]
        if body is not None and body != (thread.body or ""):
            thread.edited_at, thread.body = now(), body or None
        if title and title != thread.title:
            self._record(thread, "renamed", by, rename={"from": thread.title, "to": title})
            thread.title = title

    def label(self, number, label, by="writer"):
        if label not in (thread := self.threads[number]).labels:
            self._record(thread, "labeled", by, label={"name": label})
            thread.labels.append(label)

    def unlabel(self, number, label, by="writer"):
        self.threads[number].labels.remove(label)
        self._record(self.threads[number], "unlabeled", by, label={"name": label})

    def comment(self, number, body, by="writer"):
        comment = {"id": next(_ids), "user": user_json(by), "body": body, "created_at": now()}
        self.threads[number].comments.append(comment)
        return comment["id"]

    def review(self, number, body, by="writer", path=None, line=None, approve=False, pending=False):
        """With a path, the body is a comment on that line, in a review that has no text."""
        thread, user = self.threads[number], user_json(by)
        state = "PENDING" if pending else "APPROVED" if approve else "COMMENTED"
        review = {"id": next(_ids), "user": user, "state": state, "body": "" if path else body}
        if path:
            place = {"pull_request_review_id": review["id"], "path": path, "line": line}
            thread.line_comments.append({"id": next(_ids), "user": user, "body": body} | place)
        thread.reviews.append(review | ({} if pending else {"submitted_at": now()}))
        return review["id"]

    def dismiss(self, number, review):
        next(x for x in self.threads[number].reviews if x["id"] == review)["state"] = "DISMISSED"

    def open_fork_pull(self, branch):
        """A pull request by "outsider", from their fork's copy of the branch."""
        pull = {"branch": branch, "base": "main", "head": self.head(branch), "is_from_fork": True}
        return self.open_issue("From a fork", "", "outsider", **pull)

    def set_status(self, commit, name, state, description=""):
        status = {"id": next(_ids), "context": name, "state": state, "description": description}
        self.commit_statuses[commit].append(status)

    def add_check_run(self, commit, name, conclusion, title=None, summary=None):
        """Only on GitHub. A run without a conclusion is in progress."""
        run = {"id": next(_ids), "name": name, "conclusion": conclusion}
        run["status"] = "completed" if conclusion else "in_progress"
        self.check_runs[commit].append(run | {"output": {"title": title, "summary": summary}})

    def close(self, number):
        self.head_of(self.threads[number])  # It stays at this commit.
        self.threads[number].state = "closed"

    def merge(self, number):
        with self.server.lock:
            pull = self.threads[number]
            assert pull.state == "open" and not pull.draft
            base, head = self.head(pull.base), self.head_of(pull)
            tree = git(self.bare, "merge-tree", "--write-tree", base, head)
            merged = git(self.bare, "commit-tree", tree, "-p", base, "-p", head, "-m", pull.title)
            git(self.bare, "update-ref", f"refs/heads/{pull.base}", merged, base)
            pull.state, pull.merged_at = "closed", now()
            closing = r"(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?) #(\d+)"
            for issue in self.threads.keys() & map(int, re.findall(closing, pull.body or "")):
                self.close(issue)

    def delete_branch(self, branch):
        git(self.bare, "update-ref", "-d", f"refs/heads/{branch}")

    def revoke_token(self):
        del self.server.tokens[self.token]

    def comments(self, number):
        return [
            {"author": each["user"]["login"] if each["user"] else "ghost", "body": each["body"]}
            for each in self.threads[number].comments
        ]

    def pulls(self):
        return [
            {
                "number": pull.number,
                "title": pull.title.removeprefix("WIP: "),
                "body": pull.body or "",
                "draft": pull.draft or pull.title.startswith("WIP: "),
                "open": pull.state == "open",
                "head": self.head_of(pull),
                "base": pull.base,
                "branch": pull.branch,
            }
            for pull in list(self.threads.values())
            if pull.branch
        ]

    def statuses(self, commit):
        """Every status that was set, oldest first."""
        return [
            {"name": each["context"], "state": each["state"], "description": each["description"]}
            for each in self.commit_statuses[commit]
        ]

    def head_of(self, pull):
        if pull.branch and pull.state == "open" and not pull.is_from_fork:
            pull.head = self.head(pull.branch) or pull.head
        return pull.head

    def _record(self, thread, event, by, **details):
        entry = {"id": next(_ids), "event": event, "actor": user_json(by), "created_at": now()}
        thread.events.append(entry | details)
