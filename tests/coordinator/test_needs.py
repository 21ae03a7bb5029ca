"""What a criterion needs of a judge's machine."""

import pytest

from coordinator import goals
from events.errors import InputError


@pytest.mark.parametrize(
    ("text", "declared", "expected"),
    [
        ("Builds and runs on macOS", [], [("os:macos",)]),
        ("在 macOS 终端直接运行", [], [("os:macos",)]),
        ("Windowsで起動する", [], [("os:windows",)]),
        ("ｍａｃＯＳで動く", [], [("os:macos",)]),
        ("Das Linux-Paket läuft auf ARM64", [], [("os:linux", "arch:arm64")]),
        ("It runs on windows", [], [("os:windows",)]),
        ("It prints the MAC address, in all its windows, for all scenarios", [], [()]),
        ("It starts on Linux and macOS", [], [("os:macos",), ("os:linux",)]),
        (
            "It builds on a Mac, for arm64 and x86_64",
            ["make"],
            [
                ("arch:arm64", "program:make", "os:macos"),
                ("arch:x86_64", "program:make", "os:macos"),
            ],
        ),
        (
            "It resizes its windows",
            ["OS: Darwin", "aarch64", "Docker"],
            [("os:macos", "arch:arm64", "program:Docker")],
        ),
    ],
)
def test_a_planned_criterion_needs_each_platform_that_it_names(text, declared, expected):
    assert [each.needs for each in goals.of_plan(text, None, declared, None)] == expected


def test_a_waiver_lifts_what_the_text_names_and_not_what_is_declared():
    (waived,) = goals.of_plan("Parses Windows paths", None, ["os:linux"], "They are only strings")
    assert (waived.needs, waived.any_machine) == (("os:linux",), "They are only strings")


def test_the_persons_own_words_only_mention_a_platform():
    criterion = goals.of_text("Remove the code that only runs on Windows")
    assert (criterion.needs, criterion.mentions) == ((), ("os:windows",))


def test_several_systems_with_an_architecture_are_not_guessed_apart():
    with pytest.raises(InputError, match="one criterion for each system"):
        goals.of_plan("It runs on Linux x86_64 and macOS", None, [], None)
