"""A criterion's needs, such as "os:macos", in the form in which machines offer them."""

import re
from collections.abc import Iterable

_SYSTEMS = {
    "macos": r"mac\s?os(?:\s?x)?|os\s?x|darwin|macs?|macbook",
    "linux": r"linux|ubuntu|debian",
    "windows": r"windows|win32",
    "freebsd": r"freebsd",
    "ios": r"ios|iphone",
    "android": r"android",
}
_ARCHITECTURES = {"arm64": r"arm64|aarch64|apple silicon", "x86_64": r"x86[_-]64|amd64|x64"}
_PLATFORMS = {f"os:{name}": pattern for name, pattern in _SYSTEMS.items()} | {
    f"arch:{name}": pattern for name, pattern in _ARCHITECTURES.items()
}
_ANY = "|".join(_PLATFORMS.values())
_WORKS_ON = re.compile(
    r"\b(?:run|work|build|built|compil|install|start|launch|pass|open|execut|usable)\w*\b"
    rf"(?:[^.;\n]|\.\w){{0,60}}?\b(?:on|under)\s+((?:(?:an?|my|the|both|and|or|{_ANY})\b[\s,/]*)+)",
    re.IGNORECASE,
)
_PERSON = re.compile(r"\b(person|human|manual|eyes|user)\b")


def normalise(need: str) -> str:
    """ "macOS", "os: Darwin" and "os:macos" are one need; a bare word is a program."""
    kind, _, name = (part.strip() for part in need.strip().rpartition(":"))
    kind = kind.lower()
    if kind in ("", "os", "arch", "architecture", "platform"):
        for platform, pattern in _PLATFORMS.items():
            if re.fullmatch(pattern, name, re.IGNORECASE):
                return platform
    if kind in ("person", "human") or (not kind and _PERSON.search(name.lower())):
        return "person"
    if kind in ("program", "tool", "command") or (not kind and re.fullmatch(r"[\w.+-]+", name)):
        return f"program:{name}"
    return f"{kind}:{name.lower()}" if kind else name.lower()


def needs_of(text: str, declared: Iterable[str] = ()) -> tuple[str, ...]:
    """The declared needs, and every platform on which the text claims that something works."""
    claimed = " ".join(_WORKS_ON.findall(text)).lower()
    implied = [need for need, names in _PLATFORMS.items() if re.search(rf"\b({names})\b", claimed)]
    return tuple(dict.fromkeys([*(normalise(each) for each in declared if each.strip()), *implied]))
