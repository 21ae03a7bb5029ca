"""What the client promises on every forge. Each server sends five items to a page."""

import time

import pytest

from ops.forge.api import transport
from ops.forge.api.address import of_issue, of_remote
from ops.forge.api.connecting import open_forge
from ops.forge.api.errors import (
    ForgeError,
    ForgeUnavailableError,
    NotFoundError,
    TokenRefusedError,
)
from tests.support.gitea import GiteaServer
from tests.support.machine import eventually, git


@pytest.fixture
async def forge(repo):
    async with open_forge(of_remote(repo.clone_url), repo.token) as opened:
        yield opened


async def a_second_after(moment):
    await eventually(lambda: time.time() >= moment.timestamp() + 1.02, "the next second")


async def test_people_issues_labels_and_comments(repo, forge):
    assert (await forge.me(), await forge.default_branch()) == ("bot", "main")
    logins = ["owner", "Writer", "bot", "outsider", "nobody", "Ghost", "", "app[bot]"]
    assert [x for x in logins if await forge.can_write(x)] == ["owner", "Writer", "bot"]

    orphan = repo.open_issue("No text", "", by=None)
    issue = await forge.issue(orphan)
    assert (issue.body, issue.author.lower(), issue.is_open) == ("", "ghost", True)
    assert of_issue(issue.url) == (forge.address, orphan)
    assert await forge.labelled("agent") == []  # Gitea itself would give every issue.
    assert await forge.labelling(orphan, "agent") is None
    with pytest.raises(NotFoundError):
        await forge.issue(999)

    numbers = [repo.open_issue(f"Issue {n}", "Text", "outsider") for n in range(8)]
    for number in reversed(numbers):
        repo.label(number, "agent")
    repo.close(numbers.pop(2))
    repo.unlabel(numbers.pop(2), "agent")
    repo.label(orphan, "this, and that")
    assert [each.number for each in await forge.labelled("Agent")] == numbers
    assert [each.number for each in await forge.labelled("this, and that")] == [orphan]

    number = numbers[0]
    first = await forge.labelling(number, "agent")
    for n in range(6):
        repo.label(number, f"other {n}")
        repo.comment(number, f"Comment {n}", "outsider" if n else None)
    repo.unlabel(number, "agent")
    assert await forge.labelling(number, "agent") == first
    repo.label(number, "agent", "owner")
    again = await forge.labelling(number, "agent")
    assert (first.by, again.by) == ("writer", "owner") and again.id != first.id

    added = await forge.add_comment(number, "Working")
    await forge.edit_comment(added.id, "Done ✓")
    comments = await forge.comments(number)
    assert [x.body for x in comments] == [*(f"Comment {n}" for n in range(6)), "Done ✓"]
    assert [x.author.lower() for x in comments] == ["ghost", *["outsider"] * 5, "bot"]
    assert repo.comments(number)[-1] == {"author": "bot", "body": "Done ✓"}


@pytest.mark.parametrize("private", [False, True])
async def test_no_edit_after_labelling_goes_unseen(forge_server, private):
    repo = forge_server.repository({}, private=private)
    cannot_tell = private and isinstance(forge_server, GiteaServer)  # Its history is hidden.
    cases = ("untouched", "edited before", "commented on", "edited", "hidden edit", "renamed")
    issues = {case: repo.open_issue(case, "Text", "outsider") for case in cases}
    repo.edit_issue(issues["edited before"], "Better text", "outsider")
    async with open_forge(of_remote(repo.clone_url), repo.token) as forge:
        since = {}
        for case, number in issues.items():
            # Gitea takes the time twice for a label, so keep clear of the end of a second.
            await eventually(lambda: not cannot_tell or time.time() % 1 < 0.6)
            repo.label(number, "agent")
            since[case] = (await forge.labelling(number, "agent")).at
        await a_second_after(max(since.values()))
        repo.edit_issue(issues["edited"], "Other text", "outsider")
        repo.edit_issue(issues["hidden edit"], "Other text", "outsider")
        repo.edit_issue(issues["renamed"], title="Other title", by="outsider")
        for case in ("hidden edit", "commented on", "renamed"):
            repo.comment(issues[case], "A comment", "outsider")
        changed = {x for x in cases if await forge.may_have_changed(issues[x], since[x])}
    assert changed == {"edited", "hidden edit", "renamed"} | (
        {"commented on"} if cannot_tell else set()
    )


async def test_a_pull_request_from_draft_to_merge(repo, forge, tmp_path):
    branch = "agent/fix"
    commit = repo.push({"fix.py": "one\n"}, "Fix it", branch)
    repo.open_fork_pull(branch)
    assert await forge.pull_for(branch) is None

    abandoned = await forge.open_pull(branch, "main", "First try", "", draft=False)
    repo.close(abandoned.number)
    assert not abandoned.is_draft and not (await forge.pull_for(branch)).is_open
    pull = await forge.open_pull(branch, "main", "Fix", "Text", draft=True)
    assert (pull.title, pull.is_draft, pull.head, pull.base) == ("Fix", True, commit, "main")
    assert await forge.pull_for(branch) == pull == await forge.pull(pull.number)
    with pytest.raises(ForgeError, match="already exists"):
        await forge.open_pull(branch, "main", "Fix", "Text", draft=True)
    repo.label(pull.number, "agent")
    assert await forge.labelled("agent") == [] and (await forge.issue(pull.number)).is_pull

    for title, body, draft in [("Fixed", "More", False), ("Again", "", True), ("Again", "", False)]:
        await forge.update_pull(pull, title, body, draft)
        pull = await forge.pull(pull.number)
        assert (pull.title, pull.body, pull.is_draft) == (title, body, draft)
    assert repo.pulls()[-1] == {
        "number": pull.number,
        "title": "Again",
        "body": "",
        "draft": False,
        "open": True,
        "head": commit,
        "base": "main",
        "branch": branch,
    }

    repo.merge(pull.number)
    repo.delete_branch(branch)
    merged = await forge.pull_for(branch)
    assert (merged.number, merged.is_open, merged.is_merged) == (pull.number, False, True)
    clone = repo.clone(tmp_path / "clone")
    assert (clone / "fix.py").exists() and repo.head(branch) is None
    assert git(clone, "remote", "get-url", "origin") == repo.clone_url


async def test_reviews_and_statuses(repo, forge):
    commit = repo.push({"fix.py": "one\ntwo\n"}, "Fix it", "fix")
    number = (await forge.open_pull("fix", "main", "Fix", "", draft=False)).number
    repo.dismiss(number, repo.review(number, "Dismissed", "owner", "fix.py", 1, approve=True))
    for n in range(5):
        repo.review(number, f"Remark {n}", "outsider")
    repo.review(number, "Looks good", "owner", approve=True)
    repo.review(number, "A small thing", "writer", "fix.py", 2, approve=True)
    repo.review(number, "Not sent yet", "bot", "fix.py", 1, pending=True)
    found = await forge.review_comments(number)
    assert [(x.author, x.body, x.path, x.line) for x in found] == [
        *(("outsider", f"Remark {n}", None, None) for n in range(5)),
        ("writer", "A small thing", "fix.py", 2),
    ]
    assert len({x.key for x in found}) == 6 and await forge.comments(number) == []

    assert await forge.checks(commit) == []
    repo.set_status(commit, "lint", "error", "Crashed")
    repo.set_status(commit, "tests", "failure", "2 failed")
    before = {x.name: x.key for x in await forge.checks(commit)}
    for state in ["pending"] * 5 + ["success"]:
        repo.set_status(commit, "tests", state, state)
    await forge.set_status(commit, "perennial", "pending", "long " * 100)
    checks = {x.name: x for x in await forge.checks(commit)}
    states = {name: check.state for name, check in checks.items()}
    assert states == {"lint": "failure", "tests": "success", "perennial": "pending"}
    assert checks["lint"].key == before["lint"] and checks["tests"].key != before["tests"]
    ours = repo.statuses(commit)[-1]
    assert ours["name"] == "perennial" and ours["description"].endswith("…")


async def test_an_outage_and_then_a_revoked_token(repo, forge, monkeypatch):
    monkeypatch.setattr(transport, "RETRY_DELAYS", (0,))
    repo.server.kill()
    try:
        with pytest.raises(ForgeUnavailableError, match="did not answer"):
            await forge.me()
        with pytest.raises(ForgeUnavailableError):
            async with open_forge(forge.address, repo.token):
                pass
    finally:
        repo.server.start()
    assert await forge.me() == "bot"

    other = repo.server.repository({})
    repo.revoke_token()
    with pytest.raises(TokenRefusedError, match="PERENNIAL_FORGE_TOKEN") as refusal:
        await forge.default_branch()
    assert repo.token not in repr(refusal.value) + repr(vars(forge))
    async with open_forge(of_remote(other.url), other.token) as unaffected:
        assert await unaffected.me() == "bot"
