import pytest

from events.errors import InputError
from ops.forge.api.address import RepositoryAddress, of_issue, of_remote


@pytest.mark.parametrize(
    ("remote", "site"),
    [
        ("https://github.com/Owner/my.name", "https://github.com"),
        ("https://GitHub.com:443/Owner/my.name.git/\n", "https://github.com"),
        ("https://user:secret@example.org:8443/git/Owner/my.name/", "https://example.org:8443/git"),
        ("http://127.0.0.1:3000/Owner/my.name.git", "http://127.0.0.1:3000"),
        ("http://localhost:80/Owner/my.name", "http://localhost"),
        ("http://[::1]:3000/Owner/my.name", "http://[::1]:3000"),
        ("ssh://git@example.org:2222/Owner/my.name.git", "https://example.org"),
        ("ssh://git@ssh.github.com:443/Owner/my.name.git", "https://github.com"),
        ("git@github.com:Owner/my.name.git", "https://github.com"),
        ("example.org:/Owner/my.name", "https://example.org"),
    ],
)
def test_a_remote(remote, site):
    assert of_remote(remote) == RepositoryAddress(site, "Owner", "my.name")
    assert of_remote(remote).url == f"{site}/Owner/my.name"


@pytest.mark.parametrize(
    "remote",
    [
        "",
        "/srv/git/owner/name.git",
        "../owner/name",
        "./a:owner/name",
        "C:/owner/name",
        "file:///owner/name",
        "git://example.org/owner/name",
        "http://user:secret@example.org/owner/name",
        "http://127.0.0.1.example.org/owner/name",
        "https://user:secret@example.org/name",
        "https://user:secret/with-slash@example.org/owner/name",
        "https://user:[secret@example.org/owner/name",
        "user:secret@example.org/owner/name",
        "https://example.org/owner/..",
        "https://github.com/owner/name/pulls",
    ],
)
def test_what_is_no_remote_is_refused_without_its_password(remote):
    with pytest.raises(InputError) as caught:
        of_remote(remote)
    assert "secret" not in str(caught.value) and caught.value.__context__ is None


@pytest.mark.parametrize("ending", ["", "/", "#issuecomment-3", "/?tab=a#b", " \n"])
def test_an_issue(ending):
    address = RepositoryAddress("https://example.org/git", "owner", "issues")
    assert of_issue(f" https://example.org/git/owner/issues/issues/12{ending}") == (address, 12)


@pytest.mark.parametrize(
    "path", ["o/n", "o/n/pull/1", "o/n/issues/0", "o/n/issues/x", "n/issues/1"]
)
def test_what_is_no_issue(path):
    with pytest.raises(InputError, match="URL of an issue"):
        of_issue(f"https://example.org/{path}")
