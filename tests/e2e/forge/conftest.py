import pytest

from ops.forge.api import github as github_client
from tests.support.gitea import GiteaServer
from tests.support.github import PAGE_SIZE, GitHubServer


@pytest.fixture(scope="session")
def gitea(tmp_path_factory):
    with GiteaServer(tmp_path_factory.mktemp("gitea")) as server:
        yield server


@pytest.fixture(scope="session")
def github(tmp_path_factory):
    with GitHubServer(tmp_path_factory.mktemp("github")) as server:
        yield server


@pytest.fixture(params=["gitea", "github"])
def forge_server(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def repo(forge_server):
    return forge_server.repository({"README.md": "A project.\n"})


@pytest.fixture(autouse=True)
def _keeps_to_githubs_description(request, monkeypatch):
    """Whatever else a test is about, nothing may be sent that GitHub does not describe."""
    monkeypatch.setattr(github_client, "WRITE_SPACING_SECONDS", 0.0)
    monkeypatch.setattr(github_client, "PAGE_SIZE", PAGE_SIZE)  # The stand-in's pages are short.
    parameters = getattr(getattr(request.node, "callspec", None), "params", {})
    if "github" not in (*request.fixturenames, *parameters.values()):
        yield
        return
    server = request.getfixturevalue("github")
    server.reset()
    yield
    assert server.violations == []
