"""What the GitHub stand-in answers to each REST operation and GraphQL field."""

from dataclasses import dataclass

import graphql

from tests.support.github_description import graphql_schema
from tests.support.github_repository import GitHubRepository, user_json
from tests.support.machine import git

ROUTES = {}
_NO_DRAFTS = "Draft pull requests are not supported in this repository."
_NO_ACCESS = "Resource not accessible by integration"


class Refusal(Exception):
    def __init__(self, status, message, detail=None):
        self.status, self.body = status, {"message": message}
        if detail:
            self.body["errors"] = [{"code": "custom", "message": detail}]


@dataclass
class Call:
    login: str | None
    repo: GitHubRepository | None
    arguments: dict
    query: dict
    body: dict | None

    @property
    def thread(self):
        number = self.arguments.get("issue_number") or self.arguments["pull_number"]
        thread = self.repo.threads.get(int(number))
        if not thread or ("pull_number" in self.arguments and not thread.branch):
            raise Refusal(404, "Not Found")
        return thread

    def listed(self, pulls_only=False):
        """Newest first, as GitHub lists them."""
        state = self.query.get("state", "open")
        threads = [x for x in self.repo.threads.values() if x.branch or not pulls_only]
        return [thread for thread in reversed(threads) if state in ("all", thread.state)]


def _route(method, path):
    template = path.replace("~", "/repos/{owner}/{repo}")
    return lambda handler: ROUTES.setdefault(f"{method} {template}", handler)


def _invalid(detail):
    return Refusal(422, "Validation Failed", detail)


def _thread_json(repo, thread):
    return {
        "id": repo.id * 10_000 + thread.number,
        "node_id": f"{repo.name}:{thread.number}",
        "number": thread.number,
        "html_url": f"{repo.url}/{'pull' if thread.branch else 'issues'}/{thread.number}",
        "title": thread.title,
        "body": thread.body,
        "user": user_json(thread.author),
        "state": thread.state,
        "labels": [{"name": label} for label in thread.labels],
        "created_at": thread.created_at,
        "updated_at": thread.edited_at or thread.created_at,
    }


def _issue_json(repo, thread):
    return _thread_json(repo, thread) | ({"pull_request": {}} if thread.branch else {})


def _pull_json(repo, pull):
    source = {"id": -repo.id if pull.is_from_fork else repo.id}
    return _thread_json(repo, pull) | {
        "draft": pull.draft,
        "merged_at": pull.merged_at,
        "head": {"ref": pull.branch, "sha": repo.head_of(pull), "repo": source},
        "base": {"ref": pull.base, "repo": {"id": repo.id}},
    }


@_route("GET", "/meta")
def _meta(call):
    return {"verifiable_password_authentication": True, "installed_version": "3.19.0"}


@_route("GET", "/user")
def _user(call):
    if not call.login:
        raise Refusal(401, "Requires authentication")
    if call.login.endswith("[bot]"):
        raise Refusal(403, _NO_ACCESS)
    return user_json(call.login) | {"ldap_dn": ""}  # Which marks it as the user's own view.


@_route("GET", "~")
def _repository(call):
    return {"id": call.repo.id, "default_branch": "main", "private": call.repo.private}


@_route("GET", "~/collaborators/{username}/permission")
def _permission(call):
    login = call.arguments["username"].lower()
    if login not in call.repo.permissions:
        raise Refusal(404, f"{login} is not a user")
    return {"permission": call.repo.permissions[login], "user": user_json(login)}


@_route("GET", "~/issues")
def _issues(call):
    wanted = set(filter(None, call.query.get("labels", "").lower().split(",")))
    found = [x for x in call.listed() if wanted <= set(map(str.lower, x.labels))]
    return [_issue_json(call.repo, thread) for thread in found]


@_route("GET", "~/issues/{issue_number}")
def _issue(call):
    return _issue_json(call.repo, call.thread)


@_route("GET", "~/issues/{issue_number}/events")
def _events(call):
    return call.thread.events


@_route("GET", "~/issues/{issue_number}/comments")
def _comments(call):
    return call.thread.comments


@_route("POST", "~/issues/{issue_number}/comments")
def _add_comment(call):
    added = call.repo.comment(call.thread.number, _text(call.body["body"]), call.login)
    return next(each for each in call.thread.comments if each["id"] == added)


@_route("PATCH", "~/issues/comments/{comment_id}")
def _edit_comment(call):
    for thread in call.repo.threads.values():
        for comment in thread.comments:
            if comment["id"] == int(call.arguments["comment_id"]):
                comment["body"] = _text(call.body["body"])
                return comment
    raise Refusal(404, "Not Found")


def _text(body):
    if len(body) > 65_536:
        raise _invalid("Body is too long (maximum is 65536 characters)")
    return body


@_route("GET", "~/pulls")
def _pulls(call):
    return [
        _pull_json(call.repo, pull)
        for pull in call.listed(pulls_only=True)
        if call.query.get("head")
        in (None, f"{'outsider' if pull.is_from_fork else 'owner'}:{pull.branch}")
    ]


@_route("POST", "~/pulls")
def _open_pull(call):
    repo, branch, base = call.repo, call.body["head"], call.body["base"]
    draft, head = call.body.get("draft", False), repo.head(branch)
    if draft and not repo.allows_drafts:
        raise _invalid(_NO_DRAFTS)
    if not (head and repo.head(base)):
        raise _invalid("The head or the base is not a branch")
    if any((x.branch, x.base, x.is_from_fork) == (branch, base, False) for x in call.listed()):
        raise _invalid(f"A pull request already exists for owner:{branch}.")
    if not git(repo.bare, "rev-list", "-1", f"{base}..{head}"):
        raise _invalid(f"No commits between {base} and {branch}")
    pull = {"branch": branch, "base": base, "head": head, "draft": draft}
    number = repo.open_issue(
        call.body["title"], _text(call.body.get("body", "")), call.login, **pull
    )
    return _pull_json(repo, repo.threads[number])


@_route("GET", "~/pulls/{pull_number}")
def _pull(call):
    return _pull_json(call.repo, call.thread)


@_route("PATCH", "~/pulls/{pull_number}")
def _edit_pull(call):
    body = call.body.get("body")
    call.repo.edit_issue(
        call.thread.number, body and _text(body), call.login, call.body.get("title")
    )
    return _pull(call)


@_route("GET", "~/pulls/{pull_number}/reviews")
def _reviews(call):
    return call.thread.reviews


@_route("GET", "~/pulls/{pull_number}/comments")
def _line_comments(call):
    return call.thread.line_comments


@_route("GET", "~/commits/{ref}/statuses")
def _statuses(call):
    return call.repo.commit_statuses[call.arguments["ref"]][::-1]


@_route("POST", "~/statuses/{sha}")
def _set_status(call):
    commit, description = call.arguments["sha"], call.body.get("description") or ""
    if len(description) > 140:
        raise _invalid("description is too long (maximum is 140 characters)")
    if commit not in git(call.repo.bare, "rev-list", "--all").split():
        raise _invalid(f"No commit found for SHA: {commit}")
    call.repo.set_status(commit, call.body["context"], call.body["state"], description)
    return call.repo.commit_statuses[commit][-1]


@_route("GET", "~/commits/{ref}/check-runs")
def _check_runs(call):
    if not call.repo.shows_check_runs:
        raise Refusal(403, _NO_ACCESS)
    runs = call.repo.check_runs[call.arguments["ref"]][::-1]
    return {"total_count": len(runs), "check_runs": runs}


def run_graphql(repositories, request):
    """The reply, and the ways in which the query or the reply breaks GitHub's schema."""

    def repository(_, owner, name, **defaults):
        def issue(_, number):
            thread = repositories[name].threads.get(number)
            if not thread or thread.branch:
                raise Refusal(404, f"Could not resolve to an Issue with the number of {number}.")

            def timeline(_, itemTypes, last):
                assert itemTypes == ["RENAMED_TITLE_EVENT"], "The stand-in knows no other"
                times = [x["created_at"] for x in thread.events if x["event"] == "renamed"]
                nodes = [{"__typename": "RenamedTitleEvent", "createdAt": at} for at in times]
                return {"nodes": nodes[-last:]}

            return {"lastEditedAt": thread.edited_at, "timelineItems": timeline}

        if owner != "owner" or name not in repositories:
            raise Refusal(404, "Could not resolve to a Repository.")
        return {"issue": issue}

    def set_draft(node_id, draft):
        name, number = node_id.split(":")
        if draft and not repositories[name].allows_drafts:
            raise Refusal(422, _NO_DRAFTS)
        repositories[name].threads[int(number)].draft = draft
        return {"pullRequest": {"isDraft": draft}}

    root = {
        "repository": repository,
        "convertPullRequestToDraft": lambda _, input: set_draft(input["pullRequestId"], True),
        "markPullRequestReadyForReview": lambda _, input: set_draft(input["pullRequestId"], False),
    }
    result = graphql.graphql_sync(
        graphql_schema(), request["query"], root, variable_values=request.get("variables")
    )
    errors, problems = [], []
    for error in result.errors or ():
        if isinstance(refusal := error.original_error, Refusal):
            kind = "NOT_FOUND" if refusal.status == 404 else "UNPROCESSABLE"
            errors.append({"type": kind, **refusal.body})
        else:
            errors.append({"message": error.message})
            problems.append(error.message)
    return {"data": result.data} | ({"errors": errors} if errors else {}), problems
