import pytest

from events.errors import InputError
from events.store.objects import ObjectStore, StoreUrl
from ops.settings import load
from ops.settings.credentials import command_environment, secrets_of
from ops.settings.explaining import explain
from ops.stack.host import host_of

WITH_LOGIN = "s3://KEY-ID:a/secret+key@bucket/team/?endpoint=https://s3.example.com&region=eu"


def test_a_login_may_be_pasted_as_it_is():
    url = StoreUrl.parse(WITH_LOGIN)

    assert url.address == "s3://bucket/team"
    assert url.options == {
        "endpoint": "https://s3.example.com",
        "region": "eu",
        "access_key_id": "KEY-ID",
        "secret_access_key": "a/secret+key",
    }


@pytest.mark.parametrize(
    "url",
    [
        *("bucket", "s3://", "https://bucket", "file://relative", "s3:///a", "s3://KEY:hunter2/b"),
        *("s3://b&secret_access_key=hunter2?region=eu", "s3://b?endpoint=host:9000"),
        "s3://KEY:hunter2%0A@b",
    ],
)
def test_a_bad_url_is_named_and_not_quoted(url):
    with pytest.raises(InputError, match="PERENNIAL_STORE_URL") as refusal:
        StoreUrl.parse(url)

    assert "hunter2" not in str(refusal.value)


def test_a_folder_that_cannot_be_a_store_is_named(tmp_path):
    (tmp_path / "file").touch()

    with pytest.raises(InputError, match=r"The store at file://.*cannot be used"):
        ObjectStore(StoreUrl.parse(f"file://{tmp_path}/file")).put("a", b"")


@pytest.mark.parametrize("url", [WITH_LOGIN, "az://box?account_name=me&account_key=a/secret+key"])
def test_a_secret_in_the_url_is_masked_and_never_shown(tmp_path, url):
    config = load(tmp_path, environment={"PERENNIAL_STORE_URL": url, "HOME": str(tmp_path)})

    assert "a/secret+key" in secrets_of(config, "redis://")
    assert "secret+key" not in repr(explain(config))


def test_not_even_pass_env_gives_a_command_the_stores_credentials(tmp_path):
    (token := tmp_path / "token").touch()
    variables = {
        "AWS_SECRET_ACCESS_KEY": "x",
        "AWS_WEB_IDENTITY_TOKEN_FILE": str(token),
        "MINE": "y",
    }
    (trusted := tmp_path / "certificates").touch()
    variables["AWS_CA_BUNDLE"] = str(trusted)
    flags = {"store_url": "s3://bucket", "pass_env": "*"}
    config = load(tmp_path, flags, variables | {"HOME": str(tmp_path)})

    assert command_environment(config).keys() & variables == {"MINE"}
    assert token in host_of(config).hidden and trusted not in host_of(config).hidden
