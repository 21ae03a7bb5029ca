"""What a criterion needs of a judge's machine."""

import pytest

from coordinator import needs


@pytest.mark.parametrize(
    ("text", "declared", "expected"),
    [
        ("Builds and runs on macOS", [], ("os:macos",)),
        ("app.py starts on Windows or an arm64 Mac", [], ("os:macos", "os:windows", "arch:arm64")),
        ("The README has a section on Windows", [], ()),
        (
            "It resizes its windows",
            ["OS: Darwin", "aarch64", "Docker"],
            ("os:macos", "arch:arm64", "program:Docker"),
        ),
    ],
)
def test_needs_are_put_in_the_words_that_machines_use(text, declared, expected):
    assert needs.needs_of(text, declared) == expected
