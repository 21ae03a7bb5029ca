"""The pure parts: which rule wins, and what is masked."""

from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from subagent_worker.sandbox import AccessPolicy, credential_paths, mask
from subagent_worker.sandbox.supervisor.masking import Masker


@pytest.mark.parametrize(
    ("path", "read", "write"),
    [
        ("/usr/bin", True, False),
        ("/state/log", False, False),
        ("/stateless", True, False),
        ("/state/work/a", True, True),
        ("/state/work/hooks/a", True, False),
        ("/state/work/.env", False, False),
    ],
)
def test_the_most_specific_rule_wins_and_then_the_strictest(path, read, write):
    work = Path("/state/work")
    policy = AccessPolicy((work, work / ".env"), (work / "hooks",), (Path("/state"), work / ".env"))
    assert (policy.may_read(Path(path)), policy.may_write(Path(path))) == (read, write)


def test_a_symlink_in_a_writable_folder_widens_no_access(tmp_path):
    work, state = tmp_path / "work", tmp_path / "state"
    work.mkdir()
    (work / "out").symlink_to(tmp_path / "person")
    (work / "hooks").symlink_to(state / "log")
    policy = AccessPolicy((work, work / "out"), (work / "hooks",), (state,)).resolved()
    assert policy == AccessPolicy((work,), (), (state,))


def test_npm_settings_without_a_token_stay_readable(tmp_path):
    (tmp_path / ".npmrc").write_text("fund=false\n")
    assert tmp_path / ".npmrc" not in credential_paths(tmp_path)


def test_overlapping_secrets_are_masked_whole_and_placeholders_are_left():
    secrets = ("abcdef", "abcdefgh", "ghijkl", "x", "")
    assert mask("x abcdefghijkl abcdef", secrets) == "x [masked] [masked]"


@settings(deadline=None)
@given(
    st.lists(st.text("ab", min_size=6, max_size=8), max_size=3),
    st.text("ab", min_size=30, max_size=80),
    st.lists(st.integers(0, 80)),
)
def test_no_secret_survives_however_the_stream_is_cut(secrets, text, cuts):
    text = text[:15] + "".join(secrets) + text[15:]
    masker = Masker(secrets)
    chunks = (text[a:b].encode() for a, b in pairwise([0, *sorted(cuts), len(text)]))
    stored = b"".join(map(masker.feed, chunks)) + masker.feed(b"", last=True)
    assert not any(secret.encode() in stored for secret in secrets)


def test_only_a_possible_secret_is_held_back():
    masker = Masker(["secret"])
    assert [masker.feed(chunk) for chunk in (b"a sec", b"ond sec", b"ret")] == [
        b"a ",
        b"second ",
        b"[masked]",
    ]
