"""Checks a diff against the brief's boundaries (its constraints) that name whole files.

"Do not change tests/" is enforced here. "Do not change the API of app.py" is left to the model.
"""

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from pathlib import PurePosixPath

from msgspec import Struct
from pathspec import GitIgnoreSpec

from events.documents import Brief

_CHANGE = r"(?:touch|modif|chang|edit|alter|rewrit|writ)\w*(?: (?:to|in|into))?"
# The file statuses that each verb forbids.
_FORBIDDEN_BY_VERB = {
    _CHANGE: ("added", "modified", "deleted"),
    r"(?:add|creat)\w*": ("added",),
    r"(?:delet|remov|mov|renam)\w*": ("deleted",),
}
_VERBS = (
    rf"(?:make )?(?:any )?(?P<verbs>(?:(?:{'|'.join(_FORBIDDEN_BY_VERB)})(?:,? or |,? and |, )?)+)"
)
_NOT = r"(?:do not|don['’]t|never(?! \w+s\b)|must not|should not|may not|no|without|avoid)"  # noqa: RUF001
_FORBIDS = [
    rf"\b{_NOT} {_VERBS} (?P<paths>.+)",
    r"\b(?:leave|keep) (?P<paths>.+?) (?:alone|untouched|unchanged|as (?:it )?is|as they are)\b",
    r"\b(?:stay|keep) (?:out of|away from) (?P<paths>.+)",
    rf"^(?:nothing|no files?) (?P<paths>.+?) (?:may|must|should) (?:be )?{_CHANGE}$",
    r"^(?P<paths>.+?) (?:(?:is|are) (?:off[- ]limits|read-only)|(?:must|should) (?:not change"
    r"|not be (?:modified|changed|edited|touched)|(?:stay|remain) (?:unchanged|untouched)))\b",
]
_CONFINES = [
    rf"\bonly {_CHANGE} (?P<paths>.+)",
    rf"\b{_CHANGE} only (?P<paths>.+)",
    r"^(?:keep |all )?changes (?:\w+ ){0,2}(?:within|(?:limited|confined) to) (?P<paths>.+)",
]
# A goal may just describe the program ("It only writes *.csv"), so only an imperative counts.
_EDIT = r"(?:touch|modify|chang|edit|alter)(?:e|ing)?"
_IMPERATIVE = re.compile(
    rf"(?:^|[,:(]\s*|\b(?:and|but|by|please|you(?: \w+)?) )(?:only {_EDIT}|{_EDIT} only)\b",
    re.IGNORECASE,
)
_FILLER = frozenset(
    "the a any anything file files in under inside within folder folders directory directories "  # noqa: SIM905
    "dir and or nor of for to new existing at all else other than from , please".split()
)
_EXCEPT = frozenset(("outside", "except", "but", "besides", "apart", "other"))
_CLAUSE_ENDS = re.compile(r"[;:(]|\s[-—]\s|\b(?:because|since|which|as|while|when)\b")


class Rule(Struct, frozen=True):
    source: str
    inside: tuple[str, ...]  # If empty, the rule covers every file.
    outside: tuple[str, ...]
    statuses: frozenset[str]

    def forbids(self, path: str, status: str) -> bool:
        covered = not self.inside or matches(path, self.inside)
        return covered and not matches(path, self.outside) and status in self.statuses


def breaches(brief: Brief, changes: Mapping[str, str], files: Collection[str]) -> list[str]:
    """One message for each boundary that `changes`, a map from path to status, violates."""
    folders = {path.partition("/")[0] for path in files}
    rules = [rule for text in brief.boundaries for rule in _rules(text, folders)]
    rules += _rules(brief.goal, folders, orders_only=True)
    lines = []
    for rule in rules:
        if crossed := [path for path, status in changes.items() if rule.forbids(path, status)]:
            lines.append(f"The boundary “{rule.source}” is crossed by: {', '.join(crossed[:20])}")
    return lines


def matches(path: str, patterns: Collection[str]) -> bool:
    """Whether the path is, or is inside, a file, folder or glob in `patterns`.

    Patterns are anchored at the top. One without a slash also matches a file name anywhere.
    """
    path = path.replace("\n", " ")  # In pathspec, `**` does not match across a newline.
    return any(
        PurePosixPath(path).is_relative_to(pattern)  # A real name may hold brackets: app/[id]/.
        or _anchored(pattern).match_file(path)
        or ("/" not in pattern and _anchored(pattern).match_file(posixpath.basename(path)))
        for pattern in patterns
    )


@lru_cache(maxsize=1024)
def _anchored(pattern: str) -> GitIgnoreSpec:
    """Compile a pattern in which, unlike in git, `*` also matches across folders."""
    glob = pattern.removeprefix("./").removesuffix("/**").rstrip("/").replace("\\", "\\\\")
    glob = re.sub(r"(?<![^/])\*", "**/*", glob)  # src/*.py matches src/a/b.py.
    nested = re.sub(r"(?<=[^/*])\*", "*/**/*", glob)  # test_*.py matches test_a/b.py.
    try:
        return GitIgnoreSpec.from_lines(["*"] if glob in ("", ".") else [f"/{glob}", f"/{nested}"])
    except re.error:  # A backwards range, such as [z-a], matches nothing.
        return GitIgnoreSpec([])


def _rules(text: str, known: Collection[str], *, orders_only: bool = False) -> Iterator[Rule]:
    for sentence in re.split(r"(?<=[.!;])\s+|\n", text):
        sentence = sentence.strip(" -*").rstrip(".!;")
        describes = orders_only and not _IMPERATIVE.search(sentence)
        for pattern in _FORBIDS if describes else _FORBIDS + _CONFINES:
            found = re.search(pattern, sentence, re.IGNORECASE)
            if not (found and (named := _paths(found["paths"], known))):
                continue
            inside, outside = named if pattern in _FORBIDS else ((), named[0])
            verbs = found.groupdict().get("verbs", "change")
            statuses = {
                status
                for verb, ruled_out in _FORBIDDEN_BY_VERB.items()
                if re.search(rf"\b{verb}", verbs, re.IGNORECASE)
                for status in ruled_out
            }
            if "existing" in found["paths"].lower():
                statuses.discard("added")
            yield Rule(sentence, inside, outside, frozenset(statuses))
            break


def _paths(phrase: str, known: Collection[str]) -> tuple[tuple[str, ...], tuple[str, ...]] | None:
    """The paths that a phrase includes and excludes; None unless it names whole files."""
    inside: list[str] = []
    outside: list[str] = []
    target, open_clause = inside, True
    for word in re.findall(r"`[^`]+`|,|[^\s,]+", _CLAUSE_ENDS.split(phrase)[0]):
        bare = word.strip("`\"'“”")
        if word.lower() in _EXCEPT:
            target, open_clause = outside, False
        elif bare in known or re.fullmatch(r"[^'’]*(/[^'’]*|\*[^'’]*|\.[A-Za-z]\w*)", bare):  # noqa: RUF001
            target.append(bare)
            open_clause = False
        elif word.lower() in _FILLER:
            open_clause = word.lower() in (",", "and")
        elif open_clause and (inside or outside):
            break  # "Leave docs/ alone, and keep it short."
        else:
            return None
    in_project = not any(path.startswith(("/", "~")) for path in outside)
    return (tuple(inside), tuple(outside)) if (inside or outside) and in_project else None
