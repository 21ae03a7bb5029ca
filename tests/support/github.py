"""A stand-in for GitHub Enterprise Server, held to GitHub's published descriptions of its API.

Whatever breaks them, in a request or in the stand-in's own reply, is added to `violations`.
"""

import json
import re
import threading
import time
import traceback
from hashlib import sha1
from urllib.parse import unquote, urlencode

from tests.support.github_api import ROUTES, Call, Refusal, run_graphql
from tests.support.github_description import find_operation
from tests.support.github_http import HttpServer, serve_git
from tests.support.github_repository import GitHubRepository
from tests.support.machine import free_port
from tests.support.ports import LOOPBACK

PAGE_SIZE = 5  # Far below what perennial asks for, so that a few items make several pages.
_HEADERS = {"Content-Type": "application/json", "X-GitHub-Enterprise-Version": "3.19.0"}
_DROP = object()


class GitHubServer:
    """`requests` lists those to the API. `tokens` maps each to a login, such as "app[bot]"."""

    def __init__(self, folder):
        self.folder, self.port, self.lock = folder, free_port(), threading.RLock()
        self.url = f"http://{LOOPBACK}:{self.port}"
        self.repositories, self.tokens, self._http = {}, {}, None
        self.reset()

    def repository(self, files, private=False):
        name = f"project-{len(self.repositories) + 1}"
        self.repositories[name] = repo = GitHubRepository(self, name, private)
        repo.add_first_commit(files)
        return repo

    def reset(self):
        """Forget the requests, violations and faults of the test before."""
        self.requests, self.violations, self._faults = [], [], []

    def fail(self, status, message="Failure", headers=None, times=1, method=None, path=""):
        """Answer so to the next requests whose path contains `path`. Bytes are sent as they are."""
        self._faults += [(method, path, (status, headers or {}, message))] * times

    def rate_limit(self, seconds, secondary=False, **which):
        if secondary:
            message, headers = "You have exceeded a secondary rate limit.", {"Retry-After": seconds}
        else:
            message, reset = "API rate limit exceeded.", int(time.time()) + seconds
            headers = {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": reset}
        self.fail(403, message, headers, **which)

    def drop_after_write(self, path="", method="POST"):
        """Carry out the next such request, and hang up instead of answering."""
        self._faults.append((method, path, _DROP))

    def start(self):
        self._http = HttpServer(self._answer, self.port)

    def kill(self):
        if self._http:
            self._http.kill()
            self._http = None

    def _answer(self, request):
        if found := re.match(
            r"/owner/([^/]+?)(?:\.git)?(/(?:info/refs|git-\w+-pack))$", request.path
        ):
            return self._git(request, *found.groups())
        if not request.path.startswith(("/api/v3/", "/api/graphql")):
            return 404, {"Content-Type": "text/html"}, b"<h1>Not Found</h1>"
        with self.lock:
            request.at = time.monotonic()
            self.requests.append(request)
            fault = self._take_fault(request)
            try:
                answer = self._graphql if request.path == "/api/graphql" else self._rest
                status, headers, body = answer(request, None if fault is _DROP else fault)
            except Exception:
                self._note(request, [traceback.format_exc()])
                status, headers, body = 500, {}, {"message": "The stand-in failed"}
            if fault is _DROP:
                return None
            content = body if isinstance(body, bytes) else json.dumps(body).encode()
            if (request.method, status) == ("GET", 200):
                headers = headers | {"ETag": f'W/"{sha1(content).hexdigest()}"'}
                if request.headers["If-None-Match"] == headers["ETag"]:
                    status, headers, content = 304, {"ETag": headers["ETag"]}, b""
            request.status = status
            return status, _HEADERS | headers, content

    def _rest(self, request, fault):
        operation = find_operation(request.method, request.path.removeprefix("/api/v3"))
        if not operation or operation.name not in ROUTES:
            self._note(request, ["the stand-in lacks it" if operation else "no such operation"])
            return 404, {}, {"message": "Not Found"}
        sent = json.loads(request.content or "null")
        if problems := operation.request_problems(request.query, sent):
            self._note(request, problems)
            return 422, {}, {"message": "Invalid request"}
        try:
            status, headers, body = _injected(fault) or self._perform(request, operation, sent)
        except Refusal as refusal:
            status, headers, body = refusal.status, {}, refusal.body
        if not isinstance(body, bytes):
            body = operation.complete(status, body)
            self._note(request, [f"reply: {x}" for x in operation.reply_problems(status, body)])
        return status, headers, body

    def _perform(self, request, operation, sent):
        login = self._login(request, required=request.method != "GET")
        arguments = {name: unquote(value) for name, value in operation.arguments.items()}
        repo = self.repositories.get(arguments.get("repo"))
        if "repo" in arguments:
            is_visible = repo and arguments["owner"] == "owner" and (login or not repo.private)
            if not is_visible:
                raise Refusal(404, "Not Found")
        body, headers = (
            ROUTES[operation.name](Call(login, repo, arguments, request.query, sent)),
            {},
        )
        if isinstance(body, list):
            body, headers = self._page(request, body)
        elif "check_runs" in body:
            body["check_runs"], headers = self._page(request, body["check_runs"])
        return 201 if request.method == "POST" else 200, headers, body

    def _page(self, request, items):
        size = min(int(request.query.get("per_page", 30)), PAGE_SIZE)
        page = int(request.query.get("page", 1))
        following = f"{self.url}{request.path}?{urlencode(request.query | {'page': page + 1})}"
        headers = {"Link": f'<{following}>; rel="next"'} if len(items) > page * size else {}
        return items[(page - 1) * size : page * size], headers

    def _graphql(self, request, fault):
        if fault:
            return _injected(fault)
        try:
            self._login(request, required=True)
        except Refusal as refusal:
            return refusal.status, {}, refusal.body
        body, problems = run_graphql(self.repositories, json.loads(request.content))
        self._note(request, problems + ([] if request.method == "POST" else ["it takes a POST"]))
        return 200, {}, body

    def _git(self, request, name, rest):
        if not (repo := self.repositories.get(name)):
            return 404, {}, b""
        is_push = "git-receive-pack" in (rest[1:], request.query.get("service"))
        try:
            login = self._login(request, required=is_push or repo.private)
        except Refusal:
            return 401, {"WWW-Authenticate": 'Basic realm="GitHub"'}, b""
        request.path = f"/owner/{name}.git{rest}"
        return serve_git(self.folder / "git", request, login)

    def _login(self, request, required):
        login = self.tokens.get(request.token)
        if not login and (required or request.token):
            raise Refusal(401, "Bad credentials")
        return login

    def _take_fault(self, request):
        for index, (method, path, fault) in enumerate(self._faults):
            if method in (None, request.method) and path in request.path:
                del self._faults[index]
                return fault
        return None

    def _note(self, request, problems):
        self.violations += [f"{request.method} {request.path}: {each}" for each in problems]

    def __enter__(self):
        find_operation("GET", "/meta")  # Fetches the description now, not within a request.
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()


def _injected(fault):
    if not fault:
        return None
    status, headers, message = fault
    return status, headers, message if isinstance(message, bytes) else {"message": message}
