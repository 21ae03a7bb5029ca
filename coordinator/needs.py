"""A criterion's needs, such as "os:macos", in the form in which machines offer them."""

import re
import unicodedata
from collections.abc import Sequence

from events.errors import InputError

# Only names, since these are the same in any language. Case tells "Mac" from "MAC address".
_PLATFORMS = {
    "os:macos": r"mac\s?os(?:\s?x)?|os\s?x|darwin|macbook|(?-i:Macs?)|(?<=on a )mac|苹果电脑",
    "os:linux": r"linux|ubuntu|debian|リナックス",
    "os:windows": r"(?-i:Windows|WINDOWS)\d*|(?<=on )windows|win(?:32|64|1[01])|ウィンドウズ",
    "os:freebsd": r"freebsd",
    "os:openbsd": r"openbsd",
    "os:ios": r"ios|iphone",
    "os:android": r"android|安卓|アンドロイド",
    "arch:arm64": r"arm64|aarch64|apple silicon",
    "arch:x86_64": r"x86[_-]64|amd64|x64",
    "arch:riscv64": r"riscv64|risc-v",
}
_PERSON = re.compile(r"\b(person|human|manual|eyes|user)\b")


def normalise(need: str) -> str:
    """A need in its standard form: "macOS" and "os: Darwin" both become "os:macos".

    Any other bare word is taken for a program.
    """
    kind, _, name = (part.strip() for part in need.strip().rpartition(":"))
    kind = kind.lower()
    if kind in ("", "os", "arch", "architecture", "platform"):
        for platform, pattern in _PLATFORMS.items():
            if re.fullmatch(pattern, name.title(), re.IGNORECASE):
                return platform
    if kind in ("person", "human") or (not kind and _PERSON.search(name.lower())):
        return "person"
    if kind in ("program", "tool", "command") or (not kind and re.fullmatch(r"[\w.+-]+", name)):
        return f"program:{name}"
    return f"{kind}:{name.lower()}" if kind else name.lower()


def is_platform(need: str) -> bool:
    return need.startswith(("os:", "arch:"))


def platforms_named(text: str) -> tuple[str, ...]:
    """Every system and architecture that the text names, whatever it says about them."""
    text = unicodedata.normalize("NFKC", text)  # Japanese text may have full-width letters.
    return tuple(
        platform
        for platform, names in _PLATFORMS.items()
        # Chinese and Japanese put no space around a name, so only ASCII can extend one.
        if re.search(rf"(?<!\w)(?:{names})(?!\w)", text, re.IGNORECASE | re.ASCII)
    )


def by_machine(needs: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """Split needs that no one machine can meet. A key is the platform that sets a part apart."""
    kinds = [[need for need in needs if need.startswith(kind)] for kind in ("os:", "arch:")]
    if len(kinds[0]) > 1 and kinds[1]:
        raise InputError(
            f"It is unclear which of {', '.join(kinds[0])} goes with {', '.join(kinds[1])}. "
            "Give one criterion for each system."
        )
    rivals = [need for kind in kinds if len(kind) > 1 for need in kind]
    common = tuple(need for need in needs if need not in rivals)
    return {need: (need, *common) for need in rivals} or {"": common}
