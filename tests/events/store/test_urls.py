import pytest

from events.errors import InputError
from events.store.connection import address_of, connect, connect_sync


@pytest.mark.parametrize(
    ("url", "address"),
    [
        ("redis://user:secret@localhost:1/2", "redis://localhost:1/2"),
        ("redis://:se/c?r#e@t@localhost", "redis://localhost"),
        ("unix://:secret@/a/socket", "unix:///a/socket"),
        (":secret@localhost", "localhost"),
        (
            "rediss+sentinel://:secret@[::1]:1,localhost/main/2?sentinel_password=se@cret",
            "rediss+sentinel://[::1]:1,localhost/main/2",
        ),
    ],
)
def test_an_address_shows_no_password(url, address):
    assert address_of(url) == address


@pytest.mark.parametrize("client", [connect, connect_sync])
@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("redis://:secret/x@localhost", "a host or a port is malformed"),
        ("redis://:[secret]@localhost", "a host or a port is malformed"),
        ("redis+sentinel://:secret#x@localhost/main", "a host or a port is malformed"),
        ("redis+sentinel://:secret@localhost:1,localhost:x/main", "a host or a port is malformed"),
        ("redis+sentinel://:secret@localhost,/main", "a Sentinel's host is missing"),
        ("redis+sentinel://:secret@localhost", "followed by /NAME or /NAME/DB"),
        ("redis+sentinel://:secret@localhost/main/first", "followed by /NAME or /NAME/DB"),
        ("redis+sentinel://localhost/main?sentinel_pasword=secret", "an option after the"),
        ("sentinel://:secret@localhost/main", "schemes"),
    ],
)
def test_a_malformed_url_is_explained_without_its_password(client, url, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        client(url, retries=0)

    assert "secret" not in str(refusal.value)
