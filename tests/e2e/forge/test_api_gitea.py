"""What only Gitea does."""

import pytest

from ops.forge.api.address import of_remote
from ops.forge.api.connecting import open_forge
from ops.forge.api.errors import TokenRefusedError


async def test_teams_owners_and_labels_of_an_organisation(gitea):
    name = gitea.new_name("organisation")
    gitea.ask("POST", "/orgs", username=name)
    repo = gitea.repository({}, organisation=name)

    def add_team(code):
        member = gitea.add_user(gitea.new_name(code))
        units = {"repo.code": code, "repo.issues": "write", "repo.pulls": "read"}
        team = {"name": code, "units_map": units, "includes_all_repositories": True}
        members = f"/teams/{gitea.ask('POST', f'/orgs/{name}/teams', **team)['id']}/members"
        gitea.ask("PUT", f"{members}/{member}")
        return member, members

    async with open_forge(of_remote(repo.url), repo.token) as forge:

        async def writers(*logins):
            return [login for login in logins if await forge.can_write(login)]

        developer, developers = add_team("write")
        everyone = ["owner", developer, "writer"]
        assert await writers(*everyone, "outsider") == everyone
        # Gitea lists this one among the assignees too, so the token has to see who is who.
        triager, _ = add_team("read")
        assert await writers(*everyone, triager) == ["owner"]
        gitea.ask("PUT", f"{developers}/bot")
        assert await writers(*everyone, triager, "outsider") == everyone

        shared = gitea.ask("POST", f"/orgs/{name}/labels", name="agent", color="#ffffff")
        first, second, _ = (repo.open_issue(title, "") for title in "abc")
        repo.ask("POST", f"/issues/{first}/labels", "writer", labels=[shared["id"]])
        assert [issue.number for issue in await forge.labelled("agent")] == [first]
        assert (await forge.labelling(first, "agent")).by == "writer"
        repo.label(second, "agent")  # The repository's own label of the same name.
        assert [issue.number for issue in await forge.labelled("agent")] == [first, second]

        repo.ask("PATCH", "", name=gitea.new_name("renamed"))
        assert (await forge.issue(first)).title == "a"


async def test_a_site_that_shows_nothing_without_signing_in(gitea):
    repo = gitea.repository({})
    gitea.kill()
    try:
        gitea.start(requires_sign_in=True)
        async with open_forge(of_remote(repo.url), repo.token) as forge:
            assert await forge.default_branch() == "main"
        async with open_forge(of_remote(repo.url), None) as forge:
            with pytest.raises(TokenRefusedError, match="asks for a token"):
                await forge.default_branch()
    finally:
        gitea.kill()
        gitea.start()
