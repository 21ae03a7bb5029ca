"""What only GitHub does, and faults, which only its stand-in can be told to have."""

import asyncio
import json
import threading
from contextlib import closing
from http.client import HTTPConnection
from itertools import pairwise

import pytest

from events.errors import InputError
from ops.forge.api import connecting, transport
from ops.forge.api import github as client
from ops.forge.api.address import RepositoryAddress, of_remote
from ops.forge.api.connecting import open_forge
from ops.forge.api.errors import ForgeError, ForgeUnavailableError, NotFoundError
from tests.support.github import PAGE_SIZE
from tests.support.github_http import HttpServer
from tests.support.ports import LOOPBACK


@pytest.fixture
def repo(github, monkeypatch):
    monkeypatch.setattr(transport, "RETRY_DELAYS", (0, 0))
    return github.repository({})


@pytest.fixture
async def forge(repo):
    async with open_forge(of_remote(repo.url), repo.token) as opened:
        yield opened


@pytest.fixture
def bystander():
    """Another server, which is no forge, and lists the requests that it gets."""
    seen = []
    with HttpServer(lambda request: seen.append(request) or (404, {}, b"<p>No</p>")) as server:
        server.seen = seen
        yield server


async def test_a_title_marks_a_draft_where_drafts_are_refused(github, repo, forge):
    repo.allows_drafts = False
    repo.push({"a": "a"}, "Change", "fix")
    pull = await forge.open_pull("fix", "main", "Fix", "Text", draft=True)
    for draft, title in [(True, "WIP: Fix"), (False, "Fix"), (True, "WIP: Fix")]:
        await forge.update_pull(pull, "Fix", "Text", draft)
        pull = await forge.pull(pull.number)
        assert (pull.title, pull.is_draft, repo.threads[1].title) == ("Fix", draft, title)
    sent = len(github.requests)
    await forge.update_pull(pull, "Fix", "Text", True)
    assert len(github.requests) == sent


async def test_check_runs_and_the_token_of_an_app(github, repo, forge):
    github.tokens[repo.token] = "app[bot]"
    assert await forge.me() is None
    assert (await forge.add_comment(repo.open_issue("Title", ""), "Hello")).is_bot
    commit = repo.head("main")
    repo.set_status(commit, "status", "success")
    repo.add_check_run(commit, "tests", "success")
    for conclusion in ("cancelled", "skipped", "neutral", "timed_out", None):
        repo.add_check_run(commit, str(conclusion), conclusion)
    repo.add_check_run(commit, "tests", "failure", "2 failed", "In test_a")
    checks = {check.name: check for check in await forge.checks(commit)}
    unsuccessful = {name: x.state for name, x in checks.items() if x.state != "success"}
    assert unsuccessful == {"tests": "failure", "timed_out": "failure", "None": "pending"}
    assert len(checks) == 7 and checks["tests"].description == "2 failed\nIn test_a"
    repo.shows_check_runs = False
    assert [check.name for check in await forge.checks(commit)] == ["status"]


async def test_etags_save_requests_and_hide_no_new_page(github, repo, forge):
    number = repo.open_issue("Title", "")
    assert await forge.issue(number) == await forge.issue(number)
    assert [request.status for request in github.requests[-2:]] == [200, 304]
    for total in range(1, PAGE_SIZE + 2):
        repo.comment(number, "Text")
        assert len(await forge.comments(number)) == total
    assert len(await forge.comments(number)) == PAGE_SIZE + 1
    assert [request.status for request in github.requests[-2:]] == [304, 304]


async def test_faults_of_reads(github, repo, forge):
    async def wait_asked_for(request):
        with pytest.raises(ForgeUnavailableError) as caught:
            await request
        return caught.value.retry_after

    github.fail(502, times=2)
    assert await forge.me() == "bot"
    github.fail(502, b"<h1>Bad Gateway</h1>", times=3)
    assert await wait_asked_for(forge.me()) > 0
    for garbage in (b"<h1>Maintenance</h1>", b"[]"):
        github.fail(200, garbage)
        assert await wait_asked_for(forge.me()) > 0
    github.rate_limit(600)
    assert 598 <= await wait_asked_for(forge.me()) <= 600
    github.rate_limit(7, secondary=True)
    assert await wait_asked_for(forge.me()) == 7
    github.fail(403, "You have exceeded a secondary rate limit.")
    assert await wait_asked_for(forge.me()) == 60
    github.fail(200, b'{"errors": [{"type": "RATE_LIMITED", "message": "Slow down"}]}')
    assert await wait_asked_for(forge.may_have_changed(1, None)) == 60
    with pytest.raises(NotFoundError):
        await forge.may_have_changed(1, None)
    github.fail(403, f"Blocked:\n{repo.token} is not allowed")
    with pytest.raises(ForgeError, match=r"Blocked: \[token\] is not allowed$"):
        await forge.default_branch()


async def test_writes_are_spaced_and_never_repeated(github, repo, monkeypatch):
    monkeypatch.setattr(client, "WRITE_SPACING_SECONDS", 0.1)
    number = repo.open_issue("Title", "")
    github.drop_after_write()
    github.fail(502, method="POST")
    async with open_forge(of_remote(repo.url), repo.token) as forge:
        writes = [forge.add_comment(number, text) for text in ("Unanswered", "Failed", "Fine")]
        results = await asyncio.gather(*writes, return_exceptions=True)
    assert [isinstance(each, ForgeUnavailableError) for each in results] == [True, True, False]
    assert [comment["body"] for comment in repo.comments(number)] == ["Unanswered", "Fine"]
    times = [request.at for request in github.requests if request.method == "POST"]
    assert [later - earlier >= 0.1 for earlier, later in pairwise(times)] == [True, True]


async def test_the_token_goes_only_to_the_api(github, repo, bystander, monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text(f"machine {LOOPBACK} login someone password secret\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("http_proxy", bystander.url)
    monkeypatch.setenv("no_proxy", "")
    async with open_forge(of_remote(repo.url), repo.token) as forge:
        assert [request.token for request in github.requests] == [""]
        github.fail(301, headers={"Location": f"/api/v3/repos/owner/{repo.name}"})
        assert await forge.default_branch() == "main"
        elsewhere = f"{bystander.url}/api/v3/user"
        for fault in [
            (301, "Moved", {"Location": elsewhere}),
            (301, "Moved", {"Location": "/login"}),
            (200, b"[]", {"Link": f'<{elsewhere}>; rel="next"'}),
        ]:
            github.fail(*fault)
            with pytest.raises(ForgeError, match="outside its API"):
                await forge.comments(1)
    assert bystander.seen == []

    with pytest.raises(InputError, match="does not answer as GitHub"):
        async with open_forge(of_remote(f"{bystander.url}/owner/name"), repo.token):
            pass
    assert [request.token for request in bystander.seen] == ["", ""]
    with pytest.raises(InputError, match="characters that no token has"):
        async with open_forge(of_remote(repo.url), "two\nlines"):
            pass


async def test_a_site_off_loopback_is_reached_through_the_proxy(bystander, monkeypatch):
    monkeypatch.setattr(transport, "RETRY_DELAYS", ())
    monkeypatch.setattr(transport, "is_loopback_host", lambda host: False)
    monkeypatch.setenv("https_proxy", bystander.url.replace("//", "//someone:secret@"))
    monkeypatch.setenv("no_proxy", "")
    site = bystander.url.replace("http:", "https:")
    with pytest.raises(ForgeUnavailableError) as caught:
        async with open_forge(RepositoryAddress(site, "owner", "name"), "token"):
            pass
    assert [request.method for request in bystander.seen] == ["CONNECT"]
    assert "secret" not in str(caught.value)


async def test_a_site_that_never_answers(monkeypatch):
    monkeypatch.setattr(connecting, "TIMEOUT_SECONDS", 0.1)
    over = threading.Event()
    with HttpServer(lambda request: over.wait() and None) as silent:
        with pytest.raises(ForgeUnavailableError, match="Timeout"):
            async with open_forge(of_remote(f"{silent.url}/owner/name"), None):
                pass
        over.set()


def test_the_stand_in_notices_what_github_does_not_describe(github, repo):
    def violation(method, path, body=None):
        github.reset()
        with closing(HTTPConnection(LOOPBACK, github.port)) as connection:
            headers = {"Authorization": f"Bearer {repo.token}"}
            connection.request(method, path, body and json.dumps(body), headers)
            connection.getresponse().read()
        return "\n".join(github.violations)

    api, number = f"/api/v3/repos/owner/{repo.name}", repo.open_issue("Title", "")
    assert violation("GET", f"{api}/issues?state=all") == ""
    assert "no such operation" in violation("DELETE", f"{api}/issues")
    assert "'limit') is unknown" in violation("GET", f"{api}/issues?limit=5")
    assert "'opened' is not one of" in violation("GET", f"{api}/issues?state=opened")
    assert "'integer'" in violation("GET", f"{api}/issues/first")
    assert "'fine' is not one of" in violation("POST", f"{api}/statuses/a", {"state": "fine"})
    assert "'text'" in violation("POST", f"{api}/issues/1/comments", {"body": "", "text": ""})
    assert "Cannot query field" in violation("POST", "/api/graphql", {"query": "{ viewer { x } }"})
    repo.threads[number].title = 7
    assert "reply: $.title" in violation("GET", f"{api}/issues/{number}")
    github.reset()
